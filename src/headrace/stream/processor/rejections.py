"""Rejecting a bad input, with its reason."""

from collections.abc import Callable
from typing import Any, TypeVar

from msgspec import DecodeError, json

from headrace.errors import EventError
from headrace.stream.processor import ids, publishing
from headrace.stream.processor.records import Input, Outcome
from headrace.stream.processor.state import State

T = TypeVar("T")


def or_rejected(
    take: Callable[[State, Input, T], Outcome], state: State, input: Input, content: T
) -> Outcome:
    try:
        return take(state, input, content)
    except EventError as error:
        whole = (input.value or b"").decode(errors="backslashreplace")
        return reject(state, input, whole, error)


def reject(state: State, input: Input, text: str, reason: object) -> Outcome:
    id = ids.id_in(state, input, text)
    output = publishing.rejection(state, text, input.origin, str(reason), id)
    return Outcome("rejected", [output], reason=str(reason))


def decode(value: bytes, struct: type[Any]) -> Any:
    try:
        return json.decode(value, type=struct)
    except (DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise EventError(f"the record's headrace headers do not fit it: {error}") from None
