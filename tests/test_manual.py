"""The README and the docs stay true."""

import json
import os
import re
import shlex
import shutil
import subprocess

import pytest

from tests.driving import COMMAND, GOLDEN, ROOT, shimpipe
from tests.manual import block, blocks

PAGES = {
    path: path.read_text(encoding="utf-8") for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
}
MANUAL = "\n".join(PAGES.values())
COMMANDS = ["", "run", "check", "report"]
COMMANDS += [f"prices {one}" for one in ("list", "show", "cost", "export", "refresh")]
COMMANDS += [f"ledger {one}" for one in ("path", "export", "import", "forget")]
OPTION = r"(?<![\w-])--[a-z][\w-]*"


def shell(script):
    function = f'shimpipe() {{ {shlex.join(COMMAND)} "$@"; }}\n'
    command = ["bash", "-eo", "pipefail", "-c", function + script]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)


def elided(value, shown):
    """`value` with an ellipsis wherever `shown` has one."""
    if isinstance(shown, dict):
        return {key: elided(one, shown.get(key)) for key, one in value.items()}
    if isinstance(shown, list):
        return [elided(*pair) for pair in zip(value, shown, strict=True)]
    return "…" if shown == "…" else value


def test_the_first_command_of_the_readme_prints_what_is_shown():
    command = blocks("README.md", "sh")[0].text.rpartition(" && ")[2]
    assert shell(command.replace(".venv/bin/", "")).stderr == block("README.md", "text").text


def test_ci_runs_the_test_command_of_the_readme():
    assert blocks("README.md", "sh")[1].text.strip() in (ROOT / ".ci/run").read_text()


def test_the_uses_in_the_readme_run(tmp_path, monkeypatch):
    (tmp_path / "codex").write_text(f"#!/bin/sh\ncat '{GOLDEN}/codex/fresh/1.jsonl'\n")
    (tmp_path / "codex").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("CODEX_HOME", str(GOLDEN / "codex/fresh/home/.codex"))
    done = shell(f"cd '{tmp_path}'\n" + block("README.md", "sh", "Use").text)
    assert done.stderr.count("estimated API value $0.0371") == 2
    assert b'"shimpipe"' in (tmp_path / "events.jsonl").read_bytes()


@pytest.mark.skipif(not shutil.which("jq"), reason="needs jq")
def test_the_jq_example_gives_the_total():
    ((command, shown),) = block("docs/output.md", "console").transcript()
    assert float(shell(command).stdout) == pytest.approx(float(shown))


def test_the_annotation_shown_is_the_real_one():
    case, shown = GOLDEN / "codex/resume", json.loads(block("docs/output.md", "json").text)
    ran = shimpipe(case / "2.jsonl", env={"CODEX_HOME": str(case / "home/.codex")})
    assert elided(json.loads(ran.stdout.splitlines()[-1])["shimpipe"], shown) == shown


def test_the_manual_has_every_option_and_its_tables_no_other():
    helps = "".join(shimpipe(*name.split(), "--help").stdout.decode() for name in COMMANDS)
    offered = set(re.findall(rf"^ +(?:-\w, )?({OPTION})", helps, re.MULTILINE))
    assert offered - set(re.findall(OPTION, MANUAL)) <= {"--help", "--version"}
    cells = " ".join(re.findall(r"^\| (`--[^|]*)", MANUAL, re.MULTILINE))
    assert set(re.findall(OPTION, cells)) - offered == set()


def test_the_notes_in_the_manual_are_those_that_are_written():
    tables = "".join(re.findall(r"\| Note \| Meaning \|\n((?:\|.*\n)+)", MANUAL))
    documented = set(re.findall(r"`(\w+)`", "".join(re.findall(r"(?m)^\|[^|]*", tables))))
    source = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("shimpipe/**/*.py"))
    assert {note for note in documented if f'"{note}"' not in source} == set()
    golden = "".join(path.read_text() for path in GOLDEN.glob("*/*/expected.txt"))
    lists = re.findall(r'"notes":\[(.*?)\]', golden) + re.findall(
        r'notes\b[^\n(]*\((".*?)\)', source
    )
    assert set(re.findall(r'"(\w+)"', "".join(lists))) - documented == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        path = (page.parent / target).resolve() if target else page
        assert path.exists(), target
        headings = re.findall(r"^#+ (.+)", PAGES.get(path, ""), re.MULTILINE)
        slugs = [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings]
        assert not anchor or anchor in slugs, f"{target}#{anchor}"
