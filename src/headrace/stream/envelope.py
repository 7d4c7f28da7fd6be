"""How an input travels in a topic: flat JSON, with what else it needs in record headers."""

from msgspec import json

from headrace.features.schema import MAX_EVENT_BYTES
from headrace.features.values import MAX_ID_LENGTH
from headrace.stream.log.protocol import UNDECODABLE, Message, TopicPartition
from headrace.stream.processor.records import BrokenRow, Input, Op

_SENDABLE: dict[bytes, Op] = {b"event": "event", b"label": "label", b"broken": "broken"}
_ORIGIN = "headrace.origin"
_MAX_ORIGIN = 2_000
_MAX_ID_BYTES = 4 * MAX_ID_LENGTH


def to_message(input: Input, key: bytes | None = None) -> Message:
    headers = [(_ORIGIN, input.origin.encode("utf-8", "replace"))]
    if input.op != "event":
        headers.append(("headrace.op", input.op.encode()))
    if input.id:
        headers.append(("headrace.id", input.id.encode()))
    if input.ref:
        headers.append(("headrace.ref", input.ref.encode()))
    if input.schema:
        headers.append(("headrace.schema", input.schema))
    return Message(input.value, key, headers)


def to_input(message: Message, op: Op, tp: TopicPartition, offset: int) -> Input:
    """`op` is what a record of this topic is, unless it says otherwise."""
    # One byte past the limit is enough for the step to reject it, and spares the journal.
    value = message.value and message.value[: MAX_EVENT_BYTES + 1]
    match message.headers:
        case [("headrace.origin", origin)] if origin:
            return Input(op, value, origin[:_MAX_ORIGIN].decode("utf-8", "replace"), None, True)
    headers = dict(message.headers or ())
    if reason := headers.get(UNDECODABLE):
        why = reason[:_MAX_ORIGIN].decode("utf-8", "replace")
        return _broken(f"{tp}@{offset}", f"the record cannot be decoded: {why}")
    if not (origin := headers.get(_ORIGIN, b"")):
        return Input(op, value, f"{tp}@{offset}")
    source = origin[:_MAX_ORIGIN].decode("utf-8", "replace")
    if (named := headers.get("headrace.op")) and named not in _SENDABLE:
        return _broken(source, "the header headrace.op is neither `event` nor `label`")
    try:
        id, ref = _id(headers.get("headrace.id")), _id(headers.get("headrace.ref"))
    except ValueError:
        return _broken(source, f"the id is not UTF-8, or is over {MAX_ID_LENGTH:,} characters long")
    op = _SENDABLE[named] if named else op
    return Input(op, value, source, id, True, ref, headers.get("headrace.schema"))


def _id(header: bytes | None) -> str | None:
    """Never truncate or repair an id: two of them could become one."""
    if header and len(header) > _MAX_ID_BYTES:
        raise ValueError("too long")
    return header.decode() if header else None


def _broken(origin: str, reason: str) -> Input:
    return Input("broken", json.encode(BrokenRow("", reason)), origin)
