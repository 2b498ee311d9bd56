"""Stands in for `codex` or `claude`: prints that CLI's stream and writes its records.

Usage: fake_agent.py codex|claude ARGUMENTS. $AGENT_PLAN is JSON with the fields of `Plan`.
What happens to it is appended to $AGENT_LOG, a line each: its process id and a word.
"""

import json
import os
import signal
import subprocess
import sys
import time
import uuid
from pathlib import Path
from types import SimpleNamespace

INPUT, OUTPUT, MODEL = 1000, 100, "acme/coder"
PATIENCE_SECONDS = 120  # so that a failed test leaves nothing behind for long


class Plan(SimpleNamespace):
    requests = 2
    subagent_requests = 0
    model = MODEL
    records = True
    hangs = False  # after its requests, until a signal or until the file $AGENT_LOG.go exists
    stubborn = False  # survives SIGINT and SIGTERM
    tools = False  # leaves a shell tool in a session of its own, and a daemon
    status = 0


def log(word, pid=None):
    append(os.environ["AGENT_LOG"], f"{pid or os.getpid()} {word}")


def append(path, line):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with open(path, "a") as file:
        file.write(line + "\n")


def compact(**fields):
    return json.dumps(fields, separators=(",", ":"))


def emit(**fields):
    os.write(1, compact(**fields).encode() + b"\n")


def stamp():
    now = time.time()
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(now)) + f".{int(now % 1 * 1000):03}Z"


def uuid7():
    moment = f"{time.time_ns() // 10**6:012x}"
    return f"{moment[:8]}-{moment[8:]}-7{str(uuid.uuid4())[15:]}"


class Codex:
    def __init__(self, plan, arguments, parent=None):
        self.plan, self.parent = plan, parent
        self.memory = Path(os.environ["AGENT_LOG"] + ".thread")
        # In this order: a turn that is older than its thread is a copy of the parent's.
        self.id, self.turn, self.done = uuid7(), uuid7(), 0
        if "resume" in arguments or "fork" in arguments:
            earlier, self.done = json.loads(self.memory.read_text())
            self.id = earlier if "resume" in arguments else self.id
        name = f"rollout-2027-01-02T00-00-00-{self.id}.jsonl"
        self.path = Path.home() / ".codex/sessions" / time.strftime("%Y/%m/%d") / name
        if not self.path.exists():
            root = parent or self.id
            self.record("session_meta", id=self.id, session_id=root, parent_thread_id=parent)
        self.record("event_msg", type="task_started", turn_id=self.turn)
        if not parent:
            emit(type="thread.started", thread_id=self.id)
            emit(type="turn.started")

    def record(self, kind, **payload):
        if self.plan.records:
            append(self.path, compact(timestamp=stamp(), type=kind, payload=payload))

    def usage(self, requests):
        return {"input_tokens": INPUT * requests, "output_tokens": OUTPUT * requests}

    def request(self):
        self.done += 1
        if not self.parent:
            self.memory.write_text(json.dumps([self.id, self.done]))
        ids = {"turn_id": self.turn, "response_id": uuid7()}
        self.record("token_usage_record", **ids, model=self.plan.model, usage=self.usage(1))
        info = {"total_token_usage": self.usage(self.done), "last_token_usage": self.usage(1)}
        self.record("event_msg", type="token_count", info=info)

    def subagent(self):
        child = Codex(self.plan, [], parent=self.id)
        item = {"type": "collab_tool_call", "receiver_thread_ids": [child.id]}
        emit(type="item.completed", item=item)
        return child

    def finish(self):
        self.record("event_msg", type="task_complete", turn_id=self.turn)
        emit(type="turn.completed", usage=self.usage(self.done))

    def interrupted(self):
        self.record("event_msg", type="turn_aborted", turn_id=self.turn)


class Claude:
    def __init__(self, plan, arguments):
        self.plan, self.id, self.done = plan, str(uuid.uuid4()), 0
        self.path = Path.home() / ".claude/projects/project" / f"{self.id}.jsonl"
        self.record("user", {"role": "user", "content": "hello"})
        emit(type="system", subtype="init", session_id=self.id, model=plan.model)

    def record(self, kind, message):
        if self.plan.records:
            line = compact(type=kind, sessionId=self.id, timestamp=stamp(), message=message)
            append(self.path, line)

    def request(self):
        self.done += 1
        message = {"id": uuid7(), "model": self.plan.model}
        usage = {"input_tokens": INPUT, "output_tokens": OUTPUT}
        self.record("assistant", {**message, "usage": usage})
        streamed = {**message, "usage": {**usage, "output_tokens": 1}}
        emit(type="assistant", message=streamed, session_id=self.id)

    def finish(self):
        used, made = INPUT * self.done, OUTPUT * self.done
        emit(
            type="result",
            session_id=self.id,
            uuid=uuid7(),
            usage={"input_tokens": used, "output_tokens": made},
            modelUsage={self.plan.model: {"inputTokens": used, "outputTokens": made}},
        )

    def interrupted(self):
        self.finish()
        os._exit(0)


def leave_tools():
    deaf = f"trap '' INT TERM; echo $$; exec sleep {PATIENCE_SECONDS}"
    for command in (["sh", "-c", deaf], ["sh", "-c", 'sh -c "$0" &', deaf]):
        quiet = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        tool = subprocess.Popen(command, start_new_session=True, **quiet)
        log("tool", int(tool.stdout.readline()))


def main(name, *arguments):
    plan = Plan(**json.loads(os.environ.get("AGENT_PLAN", "{}")))
    stops = {signal.SIGINT, signal.SIGTERM}

    def on_signal(number, frame):
        log(signal.Signals(number).name)
        if not plan.stubborn:
            agent.interrupted()
            signal.signal(number, signal.SIG_DFL)
            os.kill(os.getpid(), number)

    # Signals wait until the plan's requests are made, so that tests know how many there were.
    signal.pthread_sigmask(signal.SIG_BLOCK, stops)
    for number in stops:
        signal.signal(number, on_signal)
    log("started")
    if plan.tools:
        leave_tools()
    agent = {"codex": Codex, "claude": Claude}[name](plan, arguments)
    for _ in range(plan.requests):
        agent.request()
    child = agent.subagent() if plan.subagent_requests else None
    for _ in range(plan.subagent_requests):
        child.request()
    if plan.hangs:
        log("waiting")
        signal.pthread_sigmask(signal.SIG_UNBLOCK, stops)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not os.path.exists(os.environ["AGENT_LOG"] + ".go") and time.monotonic() < deadline:
            time.sleep(0.01)
        signal.pthread_sigmask(signal.SIG_BLOCK, stops)
    agent.finish()
    log("finished")
    os._exit(plan.status)


if __name__ == "__main__":
    main(*sys.argv[1:])
