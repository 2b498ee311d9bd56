"""What a recording leaves out: the CLIs' built-in prompts, which are their makers' text, and the
folders of the machine that made it. Counts, ids, keys and the order of lines stay as written.
"""

import json

from tests.live import sandbox

KEPT_ERRORS = ("Codex ran out of room", '{"type": "error"')
PROSE_KEYS = {"tools", "skills", "input_schema", "parameters_schema", "toolDefinitions"}


def abridged(data):
    for folder in sandbox.machine_folders():
        if len(folder.parts) > 2:  # /usr says nothing about a machine
            data = data.replace(bytes(folder), b"/cut")
    return b"\n".join(map(_cut_line, data.split(b"\n")))


def _cut_line(line):
    try:
        whole = json.loads(line)
    except ValueError:
        return line
    if (short := _cut(whole)) == whole:
        return line
    return json.dumps(short, separators=(",", ":"), ensure_ascii=False).encode()


def _cut(node):
    if isinstance(node, dict):
        return {
            key: [] if key in PROSE_KEYS and isinstance(value, list) else _cut(value)
            for key, value in node.items()
        }
    if isinstance(node, list):
        return [_cut(item) for item in node]
    is_prose = isinstance(node, str) and len(node) > 100 and node.count(" ") > 12
    return "[cut]" if is_prose and not node.startswith(KEPT_ERRORS) else node
