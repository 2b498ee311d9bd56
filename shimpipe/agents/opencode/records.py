"""opencode's database. Subagents are child sessions; a fork copies messages under new ids."""

from collections.abc import Callable, Iterable
from typing import Any

from msgspec import Struct

from shimpipe.agents.decoding import NOT_JSON, Name, decoder, moment
from shimpipe.agents.opencode.usage import Step, step_request
from shimpipe.agents.reader import request_key
from shimpipe.facts import AnyFact, RecordedTurn, Request, scoped

Query = Callable[[str, dict[str, object]], Iterable[tuple[Any, ...]]]

# A row is written a little after the time that it bears.
OVERLAP_MS = 10_000
SESSIONS = """
WITH RECURSIVE tree(id, root, directory, created) AS (
    SELECT id, id, directory, time_created FROM session WHERE {roots}
    UNION SELECT child.id, root, tree.directory, child.time_created
    FROM tree JOIN session child ON child.parent_id = tree.id)
"""
STEPS = """
SELECT part.id, root, tree.id = root, directory, part.time_created, part.time_updated,
    CAST(part.data AS BLOB), CAST(message.data AS BLOB),
    (SELECT id FROM message earlier WHERE earlier.session_id = tree.id
        AND (earlier.time_created, earlier.id) < (message.time_created, message.id)
        ORDER BY earlier.time_created DESC, earlier.id DESC LIMIT 1)
FROM tree CROSS JOIN part ON part.session_id = tree.id
    CROSS JOIN message ON message.id = part.message_id
WHERE part.time_updated >= :since AND instr(substr(part.data, 1, 400), '"step-finish"')
    AND message.time_created >= created
"""
PROMPTS = """
SELECT message.id, root, directory, message.time_created
FROM tree CROSS JOIN message ON message.session_id = tree.id
WHERE tree.id = root AND message.time_created >= max(created, :since)
    AND json_valid(message.data) AND json_extract(message.data, '$.role') = 'user'
"""


class Message(Struct):
    modelID: Name | None = None
    parentID: str | None = None


def read(query: Query, thread_id: str | None, since: int) -> tuple[list[AnyFact], int]:
    """The facts of one session, or of all, that changed after `since`; and the next `since`."""
    sessions = SESSIONS.format(roots="parent_id IS NULL" if thread_id is None else "id = :id")
    values: dict[str, object] = {"id": thread_id, "since": since - OVERLAP_MS}
    facts: list[AnyFact] = []
    for name, root, project, created in query(sessions + PROMPTS, values):
        thread, at = scoped("opencode", str(root)), moment(created)
        key = scoped(thread, f"turn:{name}")
        facts.append(RecordedTurn(key, thread, at, str(project), id=str(name), last=at))
    for row in query(sessions + STEPS, values):
        name, root, main, project, created, updated, part, message, earlier = row
        thread = scoped("opencode", str(root))
        key, at = request_key(thread, str(name)), moment(created)
        request = Request(key, thread, at, unreadable=True)
        try:
            step, owner = decoder(Step).decode(part), decoder(Message).decode(message)
        except NOT_JSON:
            step, owner = Step("step-finish"), Message()
        if step.type != "step-finish":
            continue
        if step.tokens is not None:
            request = step_request(key, thread, at, step.tokens, step.cost)
        request.model, request.main, request.project = owner.modelID, bool(main), str(project)
        request.opens_turn = request.main and earlier == owner.parentID
        facts.append(request)
        since = max(since, moment(updated) // 1000)
    return facts, since
