"""A typed JSON decoder for flat events, which is the quickest way to their numbers."""

from collections.abc import Iterable, Set
from typing import Annotated, Any

from msgspec import Meta, defstruct, json, to_builtins

from headrace.features.decoding import MAX_NAME_LENGTH, decode_fields
from headrace.features.schema import MAX_EVENT_BYTES
from headrace.learners.model import MAX_MAGNITUDE

_MAX_COLUMNS = 1_000
"""A wider stream is likely to be sparse, and would pay for the columns that an event lacks."""
_Number = Annotated[float, Meta(ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE)]
_Scalar = str | int | float | bool | None


class FlatReader:
    """Has the JSON decoder itself check and sort the numbers.

    >>> reader = FlatReader(["b", "a"], {"b", "a"}, target="y")
    >>> reader.read(b'{"y": "up", "b": 2, "a": 0.5}')
    ({'a': 0.5, 'b': 2.0}, {}, 'up')
    >>> reader.read(b'{"y": "up", "b": "2"}')
    ({}, {'b': '2'}, 'up')
    """

    def __init__(self, columns: Iterable[str], numbers: Set[str], target: str) -> None:
        self._target = target
        self._others = [name for name in columns if name not in numbers]
        self._decode = _decoder(sorted(numbers), [*self._others, target])

    def read(self, value: bytes) -> tuple[dict[str, float], dict[str, Any], Any]:
        """Give sound numbers, other fields and the label. If in any doubt, no number is sound."""
        if self._decode and len(value) <= MAX_EVENT_BYTES:
            try:
                numbers = to_builtins(self._decode(value))
            except ValueError:
                pass
            else:
                others = {name: numbers.pop(name) for name in self._others} if self._others else {}
                return numbers, others, numbers.pop(self._target)
        fields = decode_fields(value)
        return {}, fields, fields.pop(self._target, None)


def _decoder(numbers: list[str], others: list[str]) -> Any:
    names = {f"field{at}": name for at, name in enumerate([*numbers, *others])}
    if len(names) > _MAX_COLUMNS or max(map(len, names.values())) > MAX_NAME_LENGTH:
        return None
    fields: list[Any] = [
        (field, _Number) if at < len(numbers) else (field, _Scalar, None)
        for at, field in enumerate(names)
    ]
    try:
        event = defstruct("Event", fields, rename=names, forbid_unknown_fields=True, gc=False)
    except ValueError:
        return None  # A name has a quote or a backslash.
    return json.Decoder(event).decode
