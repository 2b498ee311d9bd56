"""Writes docs/schema.json from the wire types: python -m tests.schema"""

import json

import msgspec

from shimpipe import wire
from tests.driving import ROOT

PATH = ROOT / "docs/schema.json"
KINDS = (wire.Annotation, wire.Stamp, wire.Summary, wire.UsageEvent, wire.BudgetEvent)
SOMETIMES_ABSENT = ("main_tokens", "thread_total")


def as_written(node):
    """msgspec describes what it would accept. We write every field, and decimals as numbers."""
    if isinstance(node, list):
        return [as_written(one) for one in node]
    if not isinstance(node, dict):
        return node
    if node.get("format") == "decimal":
        return {"type": "number"}
    node = {key: as_written(value) for key, value in node.items() if key != "default"}
    if "properties" in node:
        node["required"] = [name for name in node["properties"] if name not in SOMETIMES_ABSENT]
    if "description" in node:
        node["description"] = " ".join(node["description"].partition("\n\n")[0].split())
    return node


def generated():
    references, definitions = msgspec.json.schema_components(KINDS)
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "What shimpipe writes",
        "anyOf": list(references),
        "$defs": as_written(definitions),
    }


if __name__ == "__main__":
    PATH.write_text(json.dumps(generated(), indent=1) + "\n")
