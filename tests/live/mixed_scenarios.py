"""Scenarios in which one thread goes through several of the things that break a count."""

from tests.live.steps import (
    CLAUDE,
    CLAUDE_AWAITED_SUBAGENT,
    CLAUDE_SUBAGENT,
    CODEX,
    COPILOT,
    COPILOT_SUBAGENT,
    FAIL,
    FIRST_THREAD,
    FLASH,
    GEMINI,
    GEMINI_SUBAGENT,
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
    run,
)

RESUME = f"{CODEX} resume --last"
FAST = f"{CODEX} -c service_tier=fast"
COMPACTING = f"{CODEX} -c model_auto_compact_token_limit=50000"
OPUS_FAST = f"{CLAUDE} --model claude-opus-5-5 --settings '{{\"fastMode\":true}}'"
ARRAY = SONNET.replace("stream-json", "json")
LUNA_SUBAGENT = codex_subagent(model="gpt-6-luna", fork_turns="none")


def killed(command, steps, **marks):
    return run(command, [*steps, HANG], kill_after=len(steps), hidden=True, **marks)


def killed_in_a_tool(command, **marks):
    return run(
        command, [SHELL, {"shell": "echo start; sleep 9"}], kill_after=2, hidden=True, **marks
    )


def in_subagent(steps, **change):
    return [{**step, **change} if "when" in step else step for step in steps]


# It works in the background, and ends after the main answer.
SLOW_SUBAGENT = in_subagent(CLAUDE_SUBAGENT, delay=1)


def slow_subagent_and_fork(**marks):
    return [
        run(f"{SONNET} one", SLOW_SUBAGENT),
        run(f"{SONNET} -c --fork-session two", SLOW_SUBAGENT, **marks),
        run(f"{SONNET} -c three", WORK),
    ]


MIXED = {
    "codex/fork+subagent": [
        run(f"{CODEX} one", WORK),
        run(f"{CODEX} fork {FIRST_THREAD} two", codex_subagent(), hidden=True),
        run(f"{CODEX} resume {FIRST_THREAD} three", WORK),
    ],
    "codex/killed+resume+fork": [
        killed(f"{CODEX} one", [SHELL, SHELL]),
        run(f"{RESUME} two", WORK, hidden=True),
        run(f"{CODEX} fork {FIRST_THREAD} three", WORK, hidden=True),
    ],
    "codex/failed+fast": [
        run(f"{FAST} one", [SHELL, FAIL], hidden=True),
        run(f"{RESUME} two", WORK, hidden=True),
        run(f"{RESUME} -c service_tier=default three", WORK),
    ],
    "codex/failed-twice": [
        run(f"{CODEX} one", [SAY]),
        run(f"{RESUME} two", [SHELL, FAIL], hidden=True, ambiguous=True),
        run(f"{RESUME} two", [SHELL, FAIL], hidden=True, ambiguous=True),
        run(f"{RESUME} three", [SAY], hidden=True),
    ],
    "codex/compaction+killed": [
        run(f"{COMPACTING} one", [prompt_of(60_000), SAY, SHELL, HANG], kill_after=3, hidden=True),
        run(f"{RESUME} two", WORK, hidden=True),
    ],
    "codex/subagent+long-context": [
        run(
            f"{CODEX} one", in_subagent(LUNA_SUBAGENT, usage={"input_tokens": 300_000}), hidden=True
        ),
        run(f"{RESUME} two", WORK),
    ],
    "codex/unawaited-subagent+resume": [
        run(f"{CODEX} one", [*LUNA_SUBAGENT[:2], {**SAY, "delay": 1.5}], hidden=True),
        run(f"{CODEX} resume {FIRST_THREAD} two", WORK),
    ],
    "codex/killed-in-a-tool+resume": [
        killed_in_a_tool(f"{CODEX} one"),
        run(f"{RESUME} two", WORK, hidden=True),
    ],
    "codex/subagent+killed": [
        killed(f"{CODEX} one", LUNA_SUBAGENT[:-1]),
        run(f"{CODEX} resume {FIRST_THREAD} two", WORK, hidden=True),
    ],
    "codex/overflow+model-switch+fork": [
        run(f"{CODEX} one", [SHELL, {"fail": "overflow"}], hidden=True),
        run(f"{CODEX} -m gpt-6-luna resume --last two", WORK, hidden=True),
        run(f"{CODEX} fork {FIRST_THREAD} three", WORK, hidden=True),
    ],
    "codex/model-switch+compaction": [
        run(f"{CODEX} one", WORK),
        run(f"{CODEX} -m gpt-5.5 resume --last two", [SAY, *WORK]),
        run(f"{CODEX} -m gpt-6-luna resume --last three", [SAY, *WORK]),
    ],
    "codex/model-switch@0.130.0": [
        run(f"{CODEX} -m gpt-5.4 one", WORK),
        run(f"{CODEX} -m gpt-5.5 resume --last two", WORK),
    ],
    "codex/fork+model-switch": [
        run(f"{CODEX} one", WORK),
        run(f"{CODEX} -m gpt-5.5 fork {FIRST_THREAD} two", [SAY, *WORK], hidden=True),
    ],
    "codex/model-switch+killed": [
        run(f"{CODEX} one", WORK),
        killed(f"{CODEX} -m gpt-5.5 resume --last two", [SAY, SHELL]),
        run(f"{CODEX} -m gpt-5.5 resume --last three", [SAY, *WORK], hidden=True),
    ],
    "codex/model-switch+subagent": [
        run(f"{CODEX} one", WORK),
        run(f"{CODEX} -m gpt-5.5 resume --last two", [SAY, *codex_subagent()], hidden=True),
    ],
    "codex/failed+killed@0.130.0": [
        run(f"{CODEX} -m gpt-5.4 one", [SHELL, FAIL], hidden=True),
        killed(f"{CODEX} -m gpt-5.4 resume --last two", [SHELL]),
        run(f"{CODEX} -m gpt-5.4 resume --last three", WORK, hidden=True),
    ],
    "codex/exec+app-server": [
        run(f"{CODEX} one", WORK),
        run(app_server(FIRST_THREAD, "two"), WORK),
        run(f"{CODEX} resume {FIRST_THREAD} three", WORK),
    ],
    "claude/fork+subagent": [
        run(f"{SONNET} one", CLAUDE_SUBAGENT),
        run(f"{SONNET} -c --fork-session two", CLAUDE_SUBAGENT),
        run(f"{SONNET} -c three", WORK),
    ],
    "claude/killed+resume+fork": [
        killed(f"{SONNET} one", [SHELL, SHELL]),
        run(f"{SONNET} -c two", WORK),
        run(f"{SONNET} -c --fork-session three", WORK),
    ],
    "claude/killed+fork": [
        run(f"{SONNET} one", WORK),
        killed(f"{SONNET} -c two", [SHELL]),
        killed(f"{SONNET} -c --fork-session three", [SHELL, SHELL]),
        run(f"{SONNET} -c four", WORK),
    ],
    "claude/failed+fast": [
        run(f"{OPUS_FAST} one", [SHELL, *[FAIL] * 8]),
        run(f"{CLAUDE} --model claude-opus-5-5 -c two", WORK),
        run(f"{OPUS_FAST} -c three", CLAUDE_SUBAGENT),
    ],
    "claude/compaction+killed": [
        run(f"{SONNET} one", WORK),
        run(f"{SONNET} -c /compact", [SAY]),
        killed(f"{SONNET} -c two", [SHELL, SHELL]),
        run(f"{SONNET} -c three", WORK),
    ],
    "claude/subagent+long-context": [
        run(
            f"{SONNET} one",
            in_subagent(CLAUDE_SUBAGENT, usage={"input_tokens": 150_000}),
            tiered=True,
        ),
    ],
    "claude/killed-in-a-tool+resume": [
        killed_in_a_tool(f"{SONNET} one"),
        run(f"{SONNET} -c two", WORK),
    ],
    "claude/subagent+killed": [
        killed(
            f"{SONNET} one",
            CLAUDE_AWAITED_SUBAGENT[:-1],
        ),
        run(f"{SONNET} -c two", WORK),
    ],
    "claude/fast+compaction+fork": [
        run(f"{OPUS_FAST} one", WORK),
        run(f"{OPUS_FAST} -c /compact", [SAY]),
        run(f"{OPUS_FAST} -c --fork-session two", WORK),
    ],
    "claude/json+slow-subagent@2.1.280": [run(f"{ARRAY} one", SLOW_SUBAGENT)],
    "claude/json+slow-subagent@2.1.200": [run(f"{ARRAY} one", SLOW_SUBAGENT)],
    "claude/slow-subagent+fork": slow_subagent_and_fork(),
    "claude/slow-subagent+fork@2.1.280": slow_subagent_and_fork(hidden=True),
    "claude/slow-subagent+fork@2.1.200": slow_subagent_and_fork(),
    "gemini/killed-in-a-tool+resume": [
        killed_in_a_tool(f"{FLASH} -p one"),
        run(f"{FLASH} -r latest -p two", WORK),
    ],
    "gemini/killed+resume": [
        killed(f"{FLASH} -p one", [SHELL, {"shell": "ls"}]),
        run(f"{FLASH} -r latest -p two", WORK),
    ],
    "gemini/routed+long-context+failed": [
        run(f"{GEMINI} -p one", [prompt_of(250_000), SAY], tiered=True),
        run(f"{GEMINI} -r latest -p two", [SHELL, FAIL]),
    ],
    "gemini/subagent+resume": [
        run(
            f"{FLASH} -p one",
            GEMINI_SUBAGENT,
        ),
        run(f"{FLASH} -r latest -p two", WORK),
    ],
    "opencode/killed+fork+subagent": [
        killed(f"{OPENCODE} --title t one", [SHELL, SHELL]),
        run(f"{OPENCODE} -c --fork two", OPENCODE_SUBAGENT, hidden=True),
    ],
    "opencode/killed-in-a-tool+resume": [
        killed_in_a_tool(f"{OPENCODE} --title t one", lost=True),
        run(f"{OPENCODE} -c two", WORK),
    ],
    "opencode/failed+resume": [
        run(f"{OPENCODE} --title t one", [SHELL, FAIL], hidden=True),
        run(f"{OPENCODE} -c two", WORK),
    ],
    "copilot/killed+resume+subagent": [
        killed(f"{COPILOT} -p one", [SHELL, SHELL]),
        run(f"{COPILOT} --continue -p two", COPILOT_SUBAGENT, hidden=True),
    ],
    "copilot/killed-in-a-tool+resume": [
        killed_in_a_tool(f"{COPILOT} -p one"),
        run(f"{COPILOT} --continue -p two", WORK, hidden=True),
    ],
    "copilot/failed+resume": [
        run(f"{COPILOT} -p one", [SHELL, *[FAIL] * 8], hidden=True),
        run(f"{COPILOT} --continue -p two", WORK, hidden=True),
    ],
    "several/in-one-pipe": [
        run(
            f"{CODEX} one; {SONNET} two; {FLASH} -p three; "
            f"{OPENCODE} --title t four; {COPILOT} -p five",
            WORK * 5,
            hidden=True,
        ),
        run(
            f"{SONNET} -c six; {RESUME} seven; {RESUME} eight",
            [*WORK, SHELL, FAIL, *WORK],
            hidden=True,
        ),
    ],
}
