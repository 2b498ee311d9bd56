"""Why the pinned table has no price for a model that one of the CLIs offers."""

import re

from shimpipe.pricing.names import SELECTORS

REASONS = {
    "|".join((*SELECTORS, "auto-gemini-.*")): (
        "it selects a model and is not one; name the model that ran"
    ),
    r"arn:.*": "an ARN does not name its model; give it an alias",
    r".*(image|embedding|tts|realtime|-live-|omni|lyria).*": "it is not a text model",
    r"(gemma|gpt-oss).*": "it has open weights, so its price depends on who serves it",
    r"(grok|kimi|mai)-.*|.*-free|big-pickle": "only OpenAI, Anthropic and Google are in the table",
    r"gpt-[\d.]+(-[a-z]+)?-pro": "neither source lists a price for this model's pro mode",
    r"codex-auto-review|gpt-5\.3-codex-spark|gemini-3-flash": (
        "neither source lists an API price under this name"
    ),
}


def why_unpriced(model: str) -> str | None:
    """For a name that has no price. None: there is no more to say than that it is unknown."""
    name = model.strip().lower().removesuffix("[1m]")
    name = name if name.startswith("arn:") else name.rpartition("/")[2]
    return next((why for names, why in REASONS.items() if re.fullmatch(names, name)), None)
