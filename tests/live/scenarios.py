"""What the real CLIs are made to do. A name that ends in @VERSION runs on that older release."""

import fnmatch
import sys

from tests.live.mixed_scenarios import MIXED
from tests.live.steps import (
    CLAUDE,
    CLAUDE_SUBAGENT,
    CLAUDE_TOOLS,
    CODEX,
    COPILOT,
    COPILOT_SUBAGENT,
    FAIL,
    FIRST_THREAD,
    FLASH,
    GEMINI,
    HANG,
    OPENCODE,
    OPENCODE_SUBAGENT,
    SAY,
    SHELL,
    SONNET,
    WORK,
    app_server,
    codex_subagent,
    prompt_of,
    resumes,
    run,
)

PLAIN = {
    "codex/fresh": [run(f"{CODEX} one", WORK)],
    "codex/resume": resumes(CODEX, f"{CODEX} resume --last"),
    "codex/resume-without-baseline": [
        run(f"{CODEX} one", WORK, unmetered=True),
        run(f"{CODEX} resume --last two", WORK, hidden=True),
        run(f"{CODEX} resume --last three", [SAY]),
    ],
    "codex/fork": [
        run(f"{CODEX} one", WORK),
        run(f"{CODEX} fork {FIRST_THREAD} two", WORK, hidden=True),
    ],
    "codex/model-switch": [
        run(f"{CODEX} one", WORK),
        run(f"{CODEX} -m gpt-6-luna resume --last two", WORK),
    ],
    "codex/failed-turn": [
        run(f"{CODEX} one", [SAY]),
        run(f"{CODEX} resume --last two", [SHELL, FAIL], hidden=True),
        run(f"{CODEX} resume --last three", [SAY], hidden=True),
    ],
    "codex/context-overflow": [
        run(f"{CODEX} one", WORK),
        run(f"{CODEX} resume --last two", [SHELL, {"fail": "overflow"}], hidden=True),
        run(f"{CODEX} resume --last three", [SHELL, SHELL, SHELL, SAY], hidden=True),
    ],
    "codex/killed": [run(f"{CODEX} one", [SHELL, SHELL, HANG], kill_after=2, hidden=True)],
    "codex/subagent": [
        run(f"{CODEX} one", codex_subagent(model="gpt-6-luna", fork_turns="none"), hidden=True)
    ],
    "codex/compaction": [
        run(f"{CODEX} -c model_auto_compact_token_limit=50000 one", [prompt_of(60_000), SAY])
    ],
    "codex/fast": [run(f"{CODEX} -c service_tier=fast one", WORK)],
    "codex/long-context": [
        run(f"{CODEX} one", [prompt_of(150_000), prompt_of(200_000), prompt_of(300_000), SAY])
    ],
    "codex/resume@0.130.0": resumes(f"{CODEX} -m gpt-5.4", f"{CODEX} -m gpt-5.4 resume --last"),
    "codex/resume@0.63.0": resumes(
        f"{CODEX} -m gpt-5.1", f"{CODEX} -m gpt-5.1 resume --last", needs_records=True
    ),
    "codex/app-server": [
        run(app_server("start", "one", "two"), [*WORK, SAY]),
        run(app_server(FIRST_THREAD, "three"), WORK),
    ],
    "claude/fresh": [run(f"{CLAUDE} one", WORK)],
    "claude/resume": resumes(SONNET, f"{SONNET} --continue"),
    "claude/fork": [run(f"{SONNET} one", WORK), run(f"{SONNET} -c --fork-session two", WORK)],
    "claude/subagent": [run(f"{SONNET} one", CLAUDE_SUBAGENT)],
    "claude/partial-messages": [run(f"{SONNET} --include-partial-messages one", WORK)],
    "claude/failed-turn": [run(f"{SONNET} one", [SHELL, *[FAIL] * 8])],
    "claude/killed": [
        run(f"{SONNET} one", [SAY]),
        run(f"{SONNET} -c two", [SHELL, SHELL, HANG], kill_after=2, hidden=True),
        run(f"{SONNET} -c three", [SAY]),
    ],
    "claude/compaction": [run(f"{SONNET} one", WORK), run(f"{SONNET} -c /compact", [SAY])],
    "claude/fast": [
        run(f"{CLAUDE} --model claude-opus-5-5 --settings '{{\"fastMode\":true}}' one", WORK)
    ],
    "claude/json": [
        run(f"claude -p --output-format json {CLAUDE_TOOLS} one", WORK),
        run(f"claude -p --output-format json --verbose {CLAUDE_TOOLS} -c two", WORK),
    ],
    "claude/resume@2.1.280": resumes(SONNET, f"{SONNET} --continue"),
    "claude/resume-without-baseline@2.1.280": [
        run(f"{SONNET} one", WORK, unmetered=True),
        run(f"{SONNET} -c two", WORK, hidden=True),
    ],
    "claude/fork@2.1.280": [
        run(f"{SONNET} one", WORK),
        run(f"{SONNET} -c --fork-session two", WORK, hidden=True),
    ],
    "claude/resume@2.1.200": resumes(SONNET, f"{SONNET} --continue"),
    "gemini/resume": resumes(f"{FLASH} -p", f"{FLASH} -r latest -p"),
    "gemini/routed": [run(f"{GEMINI} -p one", WORK)],
    "gemini/json": [run("gemini -y -o json -p one", WORK)],
    "gemini/failed-turn": [run(f"{FLASH} -p one", [SHELL, FAIL])],
    "opencode/resume": resumes(f"{OPENCODE} --title t", f"{OPENCODE} -c"),
    "opencode/subagent": [run(f"{OPENCODE} --title t one", OPENCODE_SUBAGENT, hidden=True)],
    "copilot/resume": resumes(f"{COPILOT} -p", f"{COPILOT} --continue -p", hidden=True),
    "copilot/subagent": [run(f"{COPILOT} -p one", COPILOT_SUBAGENT, hidden=True)],
}


def chosen(pattern):
    every = PLAIN | MIXED
    names = fnmatch.filter(every, pattern) or sys.exit(f"no scenario matches {pattern}")
    return {name: every[name] for name in names}
