"""Two savings on imports, for the command alone: together a twentieth of a short run."""

import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import ModuleType


class OwnModules:
    """Finds our sixty modules without a search. Packages and zipped ones go the usual way."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, _: object = None
    ) -> ModuleSpec | None:
        if not (path and name.startswith("shimpipe.")):
            return None
        file = f"{path[0]}{os.sep}{name.rpartition('.')[2]}.py"
        if not os.path.exists(file):
            return None
        spec = ModuleSpec(name, SourceFileLoader(name, file), origin=file)
        spec.has_location = True
        return spec


def shorten_imports() -> None:
    sys.meta_path.insert(0, OwnModules())
    # argparse has no translations, but would load gettext and look for some.
    untranslated = sys.modules["gettext"] = ModuleType("gettext")
    vars(untranslated).update(gettext=str, ngettext=lambda one, many, n: one if n == 1 else many)
    import argparse  # noqa: F401

    del sys.modules["gettext"]
