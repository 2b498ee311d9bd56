"""The lines of a rollout: those that can be passed over, and the fields read from the rest."""

from msgspec import UNSET, Raw, Struct, UnsetType, field

from shimpipe.agents.codex.usage import Usage
from shimpipe.agents.decoding import Name

HEAD = rb'\{"timestamp":"[^"]*+",(?:"ordinal":\d++,|)"type":"'
BULK = (
    rb'(?:world_state|compacted|event_msg","payload":\{"type":"(?:agent_reasoning|exec_|'
    rb'item_completed","thread_id":"[^"]*+","turn_id":"[^"]*+","item":\{"type":"(?!SubA|Collab))'
)
QUIET_RECENT = HEAD + BULK + rb"|response_item)"
# Older releases name a subagent only in the output of the call that started it.
QUIET_OLDER = HEAD + BULK + rb'|response_item(?!.{0,160}?(?:"spawn_agent"|agent_id\\")))'


class Info(Struct, gc=False):
    total_token_usage: Usage | None = None
    last_token_usage: Usage | None = None


class Settings(Struct, gc=False):
    model: Name | None = None
    service_tier: Name | UnsetType | None = UNSET


class Item(Struct, gc=False):
    agent_thread_id: Name | None = None
    receiver_thread_ids: tuple[Name, ...] = ()


class Payload(Settings, gc=False):
    type: str = ""
    id: Name | None = None
    session_id: Name | None = None
    thread_id: Name | None = None
    turn_id: Name | None = None
    response_id: Name | None = None
    forked_from_id: Name | None = None
    parent_thread_id: Name | None = None
    new_thread_id: Name | None = None
    cwd: Name | None = None
    model_context_window: int | None = None
    comp_hash: Name | None = None
    source: Raw = Raw()
    history_base: Raw = Raw(b"null")
    usage: Usage | None = None
    info: Info | None = None
    thread_settings: Settings | None = None
    item: Item | None = None
    last_agent_message: Raw = Raw()
    error: Raw = Raw(b"null")


class Line(Struct, gc=False):
    type: str = ""
    timestamp: str | None = None
    payload: Payload = field(default_factory=Payload)
