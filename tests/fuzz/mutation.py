"""Damage that leaves JSON readable, so that it reaches the code behind the decoders."""

import json
from copy import deepcopy

NESTED = "nested beyond any stack"
NO_COUNTS = (-1, 1.5, "many", True, [], {}, 10**13, 2**64, 10**400, 1e308, float("nan"), NESTED)
ODDITIES = (
    *NO_COUNTS,
    *(None, 0, 1, 10**12, 2**63 - 1, 1e5, 1e-320, [None], [{}], {"": {}}),
    *(
        "",
        "?",
        ":",
        "../..",
        "*",
        "\0",
        "\ud800",
        "x" * 3000,
        "NaN",
        "12",
        "null",
        "1e999999",
        "-0",
    ),
    *("0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59Z", "1970-01-01", "8000-01-01"),
    "ffffffff-ffff-7fff-ffff-ffffffffffff",
)


def places(value):
    """Every (container, key) below a value."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def encoded(value):
    text = json.dumps(value, separators=(",", ":")).encode()
    return text.replace(json.dumps(NESTED).encode(), b"[" * 2000 + b"]" * 2000)


def mutated(data, random, others):
    """One line is moved, dropped, cut, taken from `others`, or has one value changed."""
    lines = data.split(b"\n")
    index, choice = random.randrange(len(lines)), random.randrange(12)
    if choice == 0:
        lines.insert(random.randrange(len(lines)), lines[index])
    elif choice == 1:
        del lines[index]
    elif choice == 2:
        lines[index] = lines[index][: random.randrange(len(lines[index]) + 1)]
    elif choice == 3:
        lines.insert(index, random.choice(random.choice(others).split(b"\n")))
    else:
        lines[index] = _with_one_change(lines[index], random)
    return b"\n".join(lines)


def _with_one_change(line, random):
    try:
        value = json.loads(line)
        found = list(places(value))
    except (ValueError, RecursionError):
        return line
    if not found:
        return line
    numbers = [(holder, key) for holder, key in found if type(holder[key]) is int]
    holder, key = random.choice(random.choice((found, numbers or found)))
    choice = random.randrange(6)
    if choice == 0:
        del holder[key]
    elif choice == 1:
        source, name = random.choice(found)
        holder[key] = deepcopy(source[name])
    elif choice == 2 and isinstance(holder, dict):
        holder[random.choice([one for one in ODDITIES if isinstance(one, str)])] = holder.pop(key)
    else:
        holder[key] = random.choice(ODDITIES)
    return encoded(value)
