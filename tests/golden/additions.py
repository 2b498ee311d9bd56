"""Takes what shimpipe added back out of its output, without the product's own code."""

import json
import re

ADDED = re.compile(r'(^\{"type":"shimpipe\.usage")?,"shimpipe":', re.MULTILINE)


def take_apart(output):
    """The other bytes, and each annotation's line number and text."""
    text = output.decode(errors="surrogateescape")
    rest, added, at = [], [], 0
    while found := ADDED.search(text, at):
        _, end = json.JSONDecoder().raw_decode(text, found.end())
        rest.append(text[at : found.start()])
        added.append((text.count("\n", 0, end) + 1, text[found.end() : end]))
        at = end + len("}\n") if found[1] else end
    return "".join([*rest, text[at:]]).encode(errors="surrogateescape"), added
