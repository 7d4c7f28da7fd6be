"""Decoding JSON to flat fields, named by dotted path."""

import json
from typing import Any

import msgspec

from headrace.errors import EventError
from headrace.features.schema import MAX_COLUMNS, MAX_EVENT_BYTES

MAX_DEPTH = 16
MAX_NAME_LENGTH = 1_000
_TOO_DEEP = f"the JSON is nested more than {MAX_DEPTH} deep"
_decode_json = msgspec.json.Decoder().decode


def decode_fields(value: bytes) -> dict[str, Any]:
    """Read a JSON object, and name what is nested in it by dotted path.

    >>> decode_fields(b'{"user": {"age": 31, "tags": ["new"]}, "score": NaN}')
    {'user.age': 31, 'user.tags.0': 'new', 'score': None}
    """
    fields = decode_object(value)
    if may_be_nested(value):
        flat: dict[str, Any] = {}
        _flatten(fields, flat, prefix="", depth=1)
        fields = flat
        if sum(map(len, flat)) > MAX_EVENT_BYTES:
            raise EventError(f"the fields' paths are over {MAX_EVENT_BYTES:,} characters in all")
    if len(fields) > MAX_COLUMNS:
        raise EventError(f"the record has more than {MAX_COLUMNS:,} fields")
    return fields


def decode_object(value: bytes) -> dict[str, Any]:
    if len(value) > MAX_EVENT_BYTES:
        raise EventError(f"the record is larger than {MAX_EVENT_BYTES:,} bytes")
    try:
        fields = _decode_json(nan_to_null(value))
    except RecursionError:
        raise EventError(_TOO_DEEP) from None
    except ValueError as error:
        raise EventError(f"the record is not valid JSON: {error}") from None
    if not isinstance(fields, dict):
        raise EventError("the record is not a JSON object")
    return fields


def may_be_nested(value: bytes) -> bool:
    return value.rfind(b"{") > 0 or value.find(b"[") >= 0


def nan_to_null(value: bytes) -> bytes:
    """Python and pandas write a missing number as NaN, which JSON does not allow."""
    if value.find(b"NaN") < 0:
        return value
    parsed = json.loads(value, parse_constant=lambda name: None if name == "NaN" else float(name))
    return json.dumps(parsed, allow_nan=False).encode()


def _flatten(nested: Any, flat: dict[str, Any], prefix: str, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise EventError(_TOO_DEEP)
    for key, value in nested.items() if isinstance(nested, dict) else enumerate(nested):
        path = f"{prefix}{key}"
        if len(path) > MAX_NAME_LENGTH:
            raise EventError(f"a field's path is longer than {MAX_NAME_LENGTH:,} characters")
        if isinstance(value, dict | list):
            _flatten(value, flat, f"{path}.", depth + 1)
        elif path in flat:
            raise EventError(f"two fields have the path {path!r}")
        elif len(flat) > MAX_COLUMNS:
            return
        else:
            flat[path] = value
