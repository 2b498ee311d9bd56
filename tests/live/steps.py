"""The commands and steps that scenarios are made of. A scenario is a list of runs in one home.

A run has a shell `command`, the model server's `steps`, and maybe these marks:
    kill_after      SIGKILL the CLI once this many requests are billed
    unmetered       shimpipe never sees this run
    hidden          the stream lacks some usage, so without records it may be flagged
    lost            the CLI reports a request nowhere, so it may be flagged even with records
    tiered          without records its price is only a range
    ambiguous       saved, it cannot be matched to one turn of the records
    needs_records   the stream cannot even show that its counts are off
"""

CODEX = "codex exec --json"
CLAUDE_TOOLS = "--permission-mode acceptEdits --allowedTools=Bash,Agent"
CLAUDE = f"claude -p --output-format stream-json --verbose {CLAUDE_TOOLS}"
SONNET = f"{CLAUDE} --model claude-sonnet-4-6"
GEMINI = "gemini -y -o stream-json"
FLASH = f"{GEMINI} -m gemini-3.8-flash"
OPENCODE = "opencode run --format json -m anthropic/claude-sonnet-5"
COPILOT = "copilot --output-format json --allow-all-tools --model claude-sonnet-5"
FIRST_THREAD = "$(ls ~/.codex/sessions/*/*/*/ | head -1 | sed 's/.*T..-..-..-//; s/.jsonl//')"

SHELL = {"shell": "echo 'héllo wörld'; seq 3"}
SAY = {"say": "All three checks pass."}
WORK = [SHELL, SAY]
HANG = {"delay": 60}
FAIL = {"fail": 400}


def run(command, steps, **marks):
    return {"command": command, "steps": steps, **marks}


def resumes(first, again, **marks):
    return [
        run(f"{first} one", WORK, **marks),
        run(f"{again} two", [SAY], **marks),
        run(f"{again} three", [SHELL, SHELL, SHELL, SAY], **marks),
    ]


def app_server(*words):
    return "python3 $RIG/app_server_client.py " + " ".join(words)


def prompt_of(tokens):
    return {**SHELL, "usage": {"input_tokens": tokens}}


def codex_subagent(**args):
    spawn = {"task_name": "look", "message": "SUBTASK", **args}
    return [
        {"tool": "spawn_agent", "namespace": "collaboration", "args": spawn},
        {"when": "SUBTASK", "say": "Nothing found.", "delay": 0.5},
        {"tool": "wait_agent", "namespace": "collaboration"},
        SAY,
    ]


def delegating(tool, **args):
    return [
        {"tool": tool, "args": {"prompt": "SUBTASK", "description": "look", **args}},
        {"when": "SUBTASK", "say": "Nothing found."},
        SAY,
    ]


CLAUDE_SUBAGENT = delegating("Agent", subagent_type="general-purpose", model="haiku")
OPENCODE_SUBAGENT = delegating("task", subagent_type="general")
COPILOT_SUBAGENT = delegating("task", name="look", agent_type="general-purpose", mode="sync")
CLAUDE_AWAITED_SUBAGENT = delegating(
    "Agent", subagent_type="general-purpose", run_in_background=False
)
GEMINI_SUBAGENT = [
    {"tool": "invoke_agent", "args": {"agent_name": "generalist", "prompt": "SUBTASK"}},
    {"tool": "complete_task", "args": {"result": "Nothing found."}},
    SAY,
]
