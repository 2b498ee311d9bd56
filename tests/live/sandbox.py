"""Where the real CLIs run: loopback as the only network, a scratch home, and no real keys."""

import ctypes
import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from tests.driving import ROOT

PR_SET_CHILD_SUBREAPER = 36
HOST = "shimpipe-rig"
HOME = Path("/home/dev")
PROJECT = HOME / "project"
SCRATCH = HOME / "scratch"
KEY = "not-a-real-key"

CODEX_CONFIG = """\
model = "gpt-6.2-sol"
model_provider = "rig"
check_for_update_on_startup = false
approval_policy = "never"
sandbox_mode = "danger-full-access"
[analytics]
enabled = false
[model_providers.rig]
name = "rig"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "OPENAI_API_KEY"
request_max_retries = 0
stream_max_retries = 0
"""


def isolate():
    """Starts this program again in network, mount and host-name namespaces of its own."""
    if is_isolated():
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        return
    if sys.platform != "linux" or os.geteuid() or not all(map(shutil.which, ("unshare", "ip"))):
        sys.exit("this needs root on Linux, with unshare and ip: see docs/maintaining.md")
    if not os.environ.get("AGENT_CLIS"):
        sys.exit("set AGENT_CLIS to the folder with the agent CLIs: see docs/maintaining.md")
    for path in machine_folders():
        if path.is_relative_to("/home"):
            sys.exit(f"the scratch home would hide {path}: move it out of /home")
    enter = f'ip link set lo up && hostname {HOST} && mount -t tmpfs none /home && exec "$@"'
    again = [sys.executable, *sys.orig_argv[1:]]
    os.execvp("unshare", ["unshare", "-nmu", "sh", "-c", enter, "sh", *again])


def is_isolated():
    return socket.gethostname() == HOST and os.path.ismount("/home")


def clis():
    return Path(os.environ["AGENT_CLIS"]).resolve()


def machine_folders():
    return [ROOT, clis(), Path(sys.prefix).resolve(), Path(sys.base_prefix).resolve()]


def strays():
    """What the CLIs have left running. It stays our descendant, since we adopt orphans."""
    found = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def end_strays():
    for process in strays():
        with suppress(psutil.NoSuchProcess):
            process.kill()


def prepare_home(url, release=""):
    """Writes each CLI's settings afresh, and gives the environment to run them in.

    `release` is the folder of an older one, such as codex-0.63.0.
    """
    if not is_isolated():
        raise RuntimeError("call isolate() first")
    programs = clis() / release / "node_modules/.bin"
    if not programs.is_dir():
        sys.exit(f"{programs} is missing: see docs/maintaining.md")
    subprocess.run(["rm", "-rf", HOME], check=True)
    PROJECT.mkdir(parents=True)
    SCRATCH.mkdir()
    subprocess.run(["git", "init", "-q", "-b", "main", PROJECT], check=True)
    options = {"baseURL": f"{url}/v1", "apiKey": KEY}
    settings = {
        ".codex/config.toml": CODEX_CONFIG.format(url=url),
        ".gemini/settings.json": json.dumps(
            {
                "security": {"auth": {"selectedType": "gemini-api-key"}},
                "privacy": {"usageStatisticsEnabled": False},
                "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            }
        ),
        ".config/opencode/opencode.json": json.dumps(
            {
                "autoupdate": False,
                "share": "disabled",
                "snapshot": False,
                "provider": {"anthropic": {"options": options}, "openai": {"options": options}},
            }
        ),
    }
    for name, text in settings.items():
        (HOME / name).parent.mkdir(parents=True)
        (HOME / name).write_text(text)
    return {
        "PATH": f"{programs}:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "RIG": str(Path(__file__).resolve().parent),
        "HOME": str(HOME),
        "USER": "dev",
        "LANG": "C.UTF-8",
        "TZ": "UTC",
        "SHELL": "/bin/sh",
        "TMPDIR": str(SCRATCH),
        "CLAUDE_CODE_TMPDIR": str(SCRATCH),
        "XDG_RUNTIME_DIR": str(SCRATCH),
        "OPENAI_API_KEY": KEY,
        "ANTHROPIC_API_KEY": KEY,
        "ANTHROPIC_BASE_URL": url,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_MAX_RETRIES": "0",
        "ENABLE_PROMPT_CACHING_1H": "1",
        "GEMINI_API_KEY": KEY,
        "GOOGLE_GEMINI_BASE_URL": url,
        "GEMINI_CLI_TRUST_WORKSPACE": "true",
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
        "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
        "npm_config_offline": "true",
        "COPILOT_OFFLINE": "true",
        "COPILOT_AUTO_UPDATE": "false",
        "COPILOT_PROVIDER_TYPE": "anthropic",
        "COPILOT_PROVIDER_BASE_URL": url,
        "COPILOT_PROVIDER_API_KEY": KEY,
    }
