"""A loopback stand-in for the model APIs that keeps its own bill.

The real agent CLIs run against it. Every answered request is one row of `bill`: the truth
that shimpipe's figures are compared with. A request whose client has gone is not billed.

A request that offers tools takes the next scripted step; any other request
(a title, a summary, model routing) is a side request and gets plain text.

A step is a dict:
    say     text to answer with (the default)
    shell   a command for the CLI's own shell tool
    tool    a tool's name, with `args` (and `namespace`, for Codex)
    fail    an HTTP status to answer with, or "overflow" (Responses API); nothing is billed
    delay   seconds to wait before answering
    when    take this step only if this text is in the request's last message
    usage   counts that replace the seeded random ones
"""

import json
import random
import re
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.live.apis import APIS, gemini_content, new_id
from tests.live.list_price import list_price

ROUTING_ANSWER = json.dumps({"complexity_reasoning": "hard", "complexity_score": 90})
OVERFLOW = {
    "type": "response.failed",
    "response": {
        "status": "failed",
        "error": {"code": "context_length_exceeded", "message": "too long"},
    },
}
SHELL_TOOLS = {
    "exec_command": lambda command: {"cmd": command},
    "shell_command": lambda command: {"command": command},
    "shell": lambda command: {"command": ["sh", "-c", command]},
    "Bash": lambda command: {"command": command},
    "bash": lambda command: {"command": command, "description": "run"},
    "run_shell_command": lambda command: {"command": command},
}


def tool_names(node):
    """Every `name` under a request's tool list, whatever the API's nesting."""
    if isinstance(node, list):
        return set().union(*map(tool_names, node))
    if not isinstance(node, dict):
        return set()
    nested = [node.get(key) for key in ("function", "functionDeclarations", "tools")]
    return ({node["name"]} if "name" in node else set()) | tool_names(nested)


def offered_tools(body):
    inline = [
        item for item in body.get("input") or [] if isinstance(item, dict) and "tools" in item
    ]
    return tool_names([body.get("tools"), [item["tools"] for item in inline]])


def tool_call(step, offered):
    if "tool" in step:
        return step["tool"], step.get("args", {})
    if "shell" in step:
        name = next((name for name in SHELL_TOOLS if name in offered), "exec_command")
        return name, SHELL_TOOLS[name](step["shell"])
    return None


def server_sent(events):
    return "".join(
        (f"event: {name}\n" if name else "")
        + f"data: {data if isinstance(data, str) else json.dumps(data)}\n\n"
        for name, data in events
    ).encode()


class ModelServer(ThreadingHTTPServer):
    """Serves on a free loopback port; set `steps`, run a CLI, read `bill`."""

    daemon_threads = True

    def __init__(self, seed=0):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.steps = []
        self.bill = []
        self.last_request = b""
        self.random = random.Random(seed)
        self.lock = threading.Lock()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, request, client_address):
        """A CLI that is stopped mid-request drops its connection; that is expected."""
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)

    def next_step(self, body):
        messages = body.get("input") or body.get("messages") or body.get("contents") or []
        spoken = [m for m in messages if m.get("role") not in ("system", "developer")]
        last = json.dumps(spoken[-1:])
        with self.lock:
            matching = [step for step in self.steps if "when" in step and step["when"] in last]
            waiting = matching or [step for step in self.steps if "when" not in step]
            if waiting:
                self.steps.remove(waiting[0])
        return waiting[0] if waiting else {}

    def counts(self, model, asks_for_1h):
        pick = self.random.randint
        with self.lock:
            read, write, reasoning = pick(2000, 20000), pick(500, 5000), pick(20, 400)
            fresh, answer = pick(10, 3000), pick(30, 900)
        write = write if model.startswith(("claude", "gpt-6")) else 0
        return {
            "input_tokens": read + write + fresh,
            "cache_read_input_tokens": read,
            "cache_write_input_tokens": write,
            "cache_write_1h_input_tokens": write // 3 if asks_for_1h else 0,
            "output_tokens": reasoning + answer,
            "reasoning_output_tokens": reasoning,
        }


class Handler(BaseHTTPRequestHandler):
    def log_message(self, format, *args):
        pass

    def reply(self, status, content_type, payload):
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(payload)))
        self.send_header("request-id", new_id("req"))
        self.end_headers()
        self.wfile.write(payload)

    def refuse(self, status):
        error = {"type": "invalid_request_error", "code": status, "message": "refused by the rig"}
        self.reply(
            status, "application/json", json.dumps({"type": "error", "error": error}).encode()
        )

    def do_GET(self):
        self.refuse(404)

    def do_POST(self):
        path = self.path.split("?")[0]
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        api = next((api for pattern, api in APIS.items() if re.search(pattern, path)), None)
        if api is None:
            self.refuse(404)
            return
        body, self.server.last_request = json.loads(raw), raw
        offered = offered_tools(body)
        wants_json = "responseJsonSchema" in body.get("generationConfig", {})
        step = {"say": ROUTING_ANSWER if wants_json else "Done."}
        step |= self.server.next_step(body) if offered else {}
        time.sleep(step.get("delay", 0))
        if step.get("fail") == "overflow":
            self.reply(200, "text/event-stream", server_sent([("response.failed", OVERFLOW)]))
        elif "fail" in step:
            self.refuse(step["fail"])
        elif api is not gemini_content and not body.get("stream"):
            self.refuse(400)
        else:
            model = body.get("model") or path.rsplit("/", 1)[1].split(":")[0]
            row = {
                "model": model,
                "service_tier": body.get("service_tier") or body.get("speed"),
                "side_request": not offered,
                **self.server.counts(model, b'"ttl":"1h"' in raw),
                **step.get("usage", {}),
            }
            self.answer(path, row, list(api(row, step, tool_call(step, offered))))

    def answer(self, path, row, events):
        usd = list_price(row)
        if path.endswith(":generateContent"):
            self.reply(200, "application/json", json.dumps(events[0][1]).encode())
        else:
            self.reply(200, "text/event-stream", server_sent(events))
        self.server.bill.append({**row, "usd": usd})
