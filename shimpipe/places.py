"""Where files live on this machine."""

import os


def home_path(*names: str) -> str:
    return os.path.join(os.path.expanduser("~"), *names)


def xdg_path(variable: str, *default: str) -> str:
    """A relative value is ignored, as the XDG specification asks."""
    folder = os.environ.get(variable, "")
    return folder if os.path.isabs(folder) else home_path(*default)


def state_dir() -> str:
    return os.path.join(xdg_path("XDG_STATE_HOME", ".local", "state"), "shimpipe")


def cache_dir() -> str:
    return os.path.join(xdg_path("XDG_CACHE_HOME", ".cache"), "shimpipe")
