import json
import os
import shutil

import pytest

from tests.agents.metering import append, full_report, metered, reported, with_records
from tests.agents.recordings import Recording

HOMES = {
    "codex/resume": ("CODEX_HOME", ".codex"),
    "claude/resume": ("CLAUDE_CONFIG_DIR", ".claude"),
    "gemini/resume": ("GEMINI_CLI_HOME", ""),
    "opencode/resume": ("XDG_DATA_HOME", ".local/share"),
    "copilot/resume": ("COPILOT_HOME", ".copilot"),
}
each_cli = pytest.mark.parametrize("recording", [*map(Recording, HOMES)], ids=lambda one: one.name)


def bases(result):
    return {one.basis for one in result.annotations}


@each_cli
@pytest.mark.parametrize("folder", ["elsewhere", "a [b], c*?#%41 é"])
def test_a_clis_home_variable_says_where_its_records_are(recording, folder, tmp_path, monkeypatch):
    variable, below = HOMES[recording.name]
    if os.name == "nt":
        folder = folder.replace("*?", "")
    recording.install(tmp_path / folder)
    assert "records" not in bases(with_records(*recording.streams))
    monkeypatch.setenv(variable, str(tmp_path / folder / below))
    result = with_records(*recording.streams)
    assert bases(result) == {"records"}
    assert result.total == reported() == recording.bill()


@each_cli
def test_a_home_variable_takes_the_place_of_the_default(recording, home, tmp_path, monkeypatch):
    recording.install(home)
    monkeypatch.setenv(HOMES[recording.name][0], str(tmp_path / "elsewhere"))
    assert "records" not in bases(with_records(*recording.streams))


def test_a_home_variable_may_list_several_folders(tmp_path, monkeypatch):
    first, second = Recording("claude/fresh"), Recording("claude/fast")
    first.install(tmp_path / "a")
    second.install(tmp_path / "b")
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", f"{tmp_path}/a/.claude, {tmp_path}/b/.claude")
    assert reported() == tuple(map(sum, zip(first.bill(), second.bill(), strict=True)))


def replace_with(make):
    def damage(path):
        path.unlink()
        make(path)

    return damage


DAMAGE = {
    "missing": replace_with(lambda path: None),
    "empty": lambda path: path.write_bytes(b""),
    "binary": lambda path: path.write_bytes(bytes(range(256)) * 20),
    "first line half written": lambda path: path.write_bytes(path.read_bytes()[:60]),
    "a folder": replace_with(os.mkdir),
}
if os.name == "posix":
    DAMAGE["a fifo"] = replace_with(os.mkfifo)
    DAMAGE["a link to itself"] = replace_with(lambda path: path.symlink_to(path))
    if os.geteuid():
        DAMAGE["forbidden"] = lambda path: path.chmod(0)


@each_cli
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_useless_record_falls_back_to_the_stream(recording, damage, home):
    for path in recording.install(home):
        DAMAGE[damage](path)
    result = with_records(*recording.streams, fresh=True)
    assert result.annotations == metered(*recording.streams, fresh=True).annotations
    assert bases(result) <= {"stream", "baseline"}


def test_a_record_that_cannot_be_read_is_listed_in_the_report(home):
    (path,) = Recording("codex/fresh").install(home)
    path.rename(f"{path}.zst")
    assert f"{path.name}.zst" in json.dumps(full_report(), default=str)


LINE_RECORDS = [Recording(name) for name in HOMES if name != "opencode/resume"]


@pytest.mark.parametrize("recording", LINE_RECORDS, ids=lambda one: one.name)
def test_a_half_written_record_never_makes_a_wrong_figure(recording, home):
    (path,) = recording.install(home)
    content = path.read_bytes()
    for length in range(100, len(content), len(content) // 23):
        path.write_bytes(content[:length])
        each = with_records(*recording.streams, fresh=True).each
        for number, counted in enumerate(each):
            if recording.name.startswith("copilot") and counted != recording.bill(number):
                assert counted == "unknown" or counted[0] == "at least", length
            else:
                assert counted == recording.bill(number), length


@pytest.mark.parametrize("recording", LINE_RECORDS, ids=lambda one: one.name)
def test_reports_on_a_record_that_is_being_written_end_at_the_bill(recording, home):
    (path,) = recording.install(home)
    content = path.read_bytes()
    path.write_bytes(b"")
    for start in range(0, len(content), step := len(content) // 11):
        append(path, content[start : start + step])
        total = reported()
    assert total == recording.bill()


def first_thread(recording):
    return metered(recording.streams[0]).annotations[0].thread_id


@each_cli
@pytest.mark.parametrize(
    "pattern",
    [
        *("*", "{start}*", "[0-9a-z]*", "%", "' OR ''='", ".", "..", "{id}\0", "{id}/", "{id}/."),
        *("../../outside/{id}", "../../../outside/{id}", "..\\..\\outside\\{id}", "{outside}/{id}"),
        "x" * 1000,
    ],
    ids=lambda pattern: repr(pattern[:24]),
)
def test_a_thread_id_is_never_a_path_or_a_pattern(recording, pattern, home, monkeypatch):
    files, thread = recording.install(home), first_thread(recording)
    folder = home / (HOMES[recording.name][1] or ".gemini")
    for outside in (home / "outside", folder / "outside"):
        (outside / thread).mkdir(parents=True)
        shutil.copy(files[0], outside / f"{thread}.jsonl")
        shutil.copy(files[0], outside / thread / "events.jsonl")
    name = pattern.format(id=thread, start=thread[:8], outside=home / "outside")
    stream = recording.streams[0].replace(thread.encode(), json.dumps(name)[1:-1].encode())
    looked_at, stat = [], os.stat
    with monkeypatch.context() as patch:
        patch.setattr(os, "stat", lambda path, **more: looked_at.append(path) or stat(path, **more))
        result = with_records(stream, fresh=True)
    assert not [path for path in looked_at if "outside" in str(path) or ".." in str(path)]
    assert "records" not in bases(result)
    assert result.each == metered(stream, fresh=True).each
