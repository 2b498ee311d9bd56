"""Imports run one way, the core does no I/O, and the filter loads nothing heavy."""

import ast
import subprocess
import sys

import pytest

from tests.driving import GOLDEN, ROOT

LAYERS = (
    "errors money tokens counts facts",
    "pricing wire usage agents accounting amounts dates budget gate summary annotation splice "
    "annotator frames router scanner meter",
    "places terminal options pump child display price_files price_refresh price_views ledger "
    "records session report",
    "commands library cli startup __main__ __init__",
)
LAYER_OF = {name: number for number, names in enumerate(LAYERS) for name in names.split()}
PURE_LAYERS = 2
IO_MODULES = {"sqlite3", "subprocess", "socket", "urllib", "pathlib", "signal", "psutil", "rich"}
HEAVY = {"orjson", "rich", "psutil", "psycopg", "backports.zstd", "urllib.request", "subprocess"}
HEAVY |= {"hashlib", "dataclasses", "concurrent", "zoneinfo", "csv", "shimpipe.pricing.checks"}
SOURCES = sorted((ROOT / "shimpipe").rglob("*.py"))


def part_of(path):
    return path.relative_to(ROOT / "shimpipe").parts[0].removesuffix(".py")


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def loaded_by(program, *arguments):
    """The modules that it adds to those of our dependency msgspec."""
    code = f"import sys, msgspec\nbefore = set(sys.modules)\n{program}\n"
    code += "print(*set(sys.modules) - before, file=sys.stderr)"
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, check=True)
    return set(done.stderr.decode().splitlines()[-1].split())


def test_imports_run_downwards():
    upwards = [
        (path.name, name)
        for path in SOURCES
        for name in imported(path)
        if name[0] == "shimpipe" and LAYER_OF.get(name[1], 0) > LAYER_OF[part_of(path)]
    ]
    assert upwards == []


def test_the_lower_layers_do_no_io_but_for_reading_the_pinned_table():
    pure = [path for path in SOURCES if LAYER_OF[part_of(path)] < PURE_LAYERS]
    assert [path.name for path in pure for name in imported(path) if name[0] in IO_MODULES] == []
    opening = [
        path.name
        for path in pure
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("open", "print")
    ]
    assert opening == ["table.py"]


@pytest.mark.parametrize("case", sorted(GOLDEN.glob("*/resume")), ids=lambda p: p.parent.name)
def test_the_filter_loads_no_heavy_module(case, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(case / "home"))
    program = "from shimpipe.cli import main; main(sys.argv[1:])"
    loaded = loaded_by(program, "--state", tmp_path / "ledger", case / "1.jsonl")
    assert f"shimpipe.agents.{case.parent.name}.records" in loaded
    assert loaded & HEAVY == set()


def test_importing_the_package_loads_nothing_else():
    assert loaded_by("import shimpipe") == {"shimpipe"}
