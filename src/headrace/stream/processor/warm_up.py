"""A young stream's inputs, kept so that it can learn them again if a column was misread."""

from msgspec import Struct

from headrace.stream.processor.records import Input, Op, Outcome

_MAX_INPUTS, _MAX_BYTES = 400, 2_000_000


class FirstInput(Struct, gc=False):
    events: int
    """The stream's count of events, this one included."""
    op: Op
    value: bytes
    origin: str
    id: str | None


def extended(
    first: list[FirstInput], input: Input, outcome: Outcome, events: int
) -> list[FirstInput] | None:
    """Add an input. Give None once the stream is past learning them again."""
    if input.replayed or input.schema:
        return None  # A replay has inferred its columns from a sample.
    if outcome.status == "rejected" or (outcome.status == "noted" and not first):
        return first
    if outcome.status in ("forgotten", "noted"):
        return None  # They may hold what is now forgotten or ignored.
    first.append(FirstInput(events, input.op, input.value or b"", input.origin, input.id))
    is_full = len(first) > _MAX_INPUTS or sum(len(each.value) for each in first) > _MAX_BYTES
    return None if is_full else first
