"""How an input travels in a topic: flat JSON, with what else it needs in record headers."""

from headrace.stream.core.records import Input, Op
from headrace.stream.log.protocol import Message, Place
from headrace.stream.schema import MAX_EVENT_BYTES

_SENDABLE: dict[bytes | None, Op] = {b"event": "event", b"label": "label", b"broken": "broken"}
_MAX_HEADER = 2_000


def to_message(input: Input, key: bytes | None = None) -> Message:
    headers = [("headrace.origin", input.origin.encode(errors="replace"))]
    if input.op != "event":
        headers.append(("headrace.op", input.op.encode()))
    if input.id:
        headers.append(("headrace.id", input.id.encode()))
    if input.ref:
        headers.append(("headrace.ref", input.ref.encode()))
    if input.schema:
        headers.append(("headrace.schema", input.schema))
    return Message(input.value, key, headers)


def to_input(message: Message, op: Op, place: Place, offset: int) -> Input:
    """`op` is what a record of this topic is, unless it says otherwise."""
    # One byte past the limit is enough for the step to reject it, and spares the journal.
    value = message.value and message.value[: MAX_EVENT_BYTES + 1]
    headers = dict(message.headers or ())
    if not (origin := headers.get("headrace.origin")):
        return Input(op, value, f"{place}@{offset}")
    if len(headers) == 1:
        return Input(op, value, _text(origin) or "", replayed=True)
    return Input(
        op=_SENDABLE.get(headers.get("headrace.op"), op),
        value=value,
        origin=_text(origin) or "",
        id=_text(headers.get("headrace.id")),
        replayed=True,
        ref=_text(headers.get("headrace.ref")),
        schema=headers.get("headrace.schema"),
    )


def _text(header: bytes | None) -> str | None:
    return header[:_MAX_HEADER].decode(errors="replace") if header else None
