"""The ways that CLIs and clouds wrap a model's name. Nothing here guesses at a similar model."""

import re
from collections.abc import Iterator

# An alias that ends in this stands for every dated snapshot of that name.
ANY_DATE = "-{date}"
SNAPSHOT_DATE = r"-20\d\d(-?)(?:0[1-9]|1[0-2])\1(?:0[1-9]|[12]\d|3[01])\Z"
BEDROCK_ID = r"(?:([a-z-]+)\.)?anthropic\.(.+?)(?:-v\d(?::\d)?)?"
VERTEX_PATH = r"(?:projects/[^/]+/locations/([^/]+)/)?(?:publishers/[^/]+/)?models/(.+)"
LONGEST_NAME = 2048  # Bedrock's limit for an ARN
# Words with which a CLI picks a model; which one they pick changes.
SELECTORS = (
    "auto",
    "default",
    "opus",
    "opusplan",
    "sonnet",
    "haiku",
    "fable",
    "pro",
    "flash",
    "flash-lite",
)

# Providers that serve several vendors' models, valued at the vendor's list price.
HOSTS = (
    *("", "codex", "claude", "gemini", "opencode", "copilot", "github-copilot", "github_copilot"),
    *("bedrock", "amazon-bedrock", "vertex", "vertex_ai", "google-vertex"),
    *("google-vertex-anthropic", "azure"),
)


def spellings(name: str) -> Iterator[tuple[str, str]]:
    """A lower-case name and each unwrapping of it, most exact first, with the region implied.

    Lazy, so that a plain name compiles no pattern.
    """
    region = ""
    yield name, region
    name = name.removesuffix("[1m]")
    yield name, region
    if path := re.fullmatch(VERTEX_PATH, name):
        region, name = path[1] or "", path[2]
    elif bedrock := re.fullmatch(BEDROCK_ID, name):
        region, name = bedrock[1] or "", bedrock[2]
    yield name, region
    name = re.sub(r"(?:-v\d)?@(?=\d{8}\Z)", "-", name.removesuffix("@default"))
    yield name, region
    yield re.sub(SNAPSHOT_DATE, ANY_DATE, name), region
