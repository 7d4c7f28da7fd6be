"""JSON responses, and the errors that become them."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct, json
from starlette.exceptions import HTTPException
from starlette.responses import Response

from headrace.stream.processor.records import Prediction, Status
from headrace.stream.runtime.health import Trouble

_RETRY = {"Retry-After": "1"}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 405: {"Allow": "POST"}, 429: _RETRY, 503: _RETRY}


class Receipt(Struct, omit_defaults=True):
    """What became of a write. Any rejected body also gets one, with an `error`."""

    status: Status
    id: str | None = None
    prediction: Prediction | None = None
    note: str | None = None
    error: str | None = None


Answer = Prediction | Receipt


class Error(Struct, omit_defaults=True):
    error: str
    trouble: Sequence[Trouble] = ()


class HttpError(HTTPException):
    def __init__(self, status: int, message: str, *trouble: Trouble) -> None:
        super().__init__(status, message, _HEADERS.get(status))
        self.trouble = trouble


def json_response(
    value: Any, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    return Response(json.encode(value), status, headers, "application/json")


def error_response(error: Exception) -> Response:
    """A failure that is not the request's own fault may pass, and so is a 503."""
    if not isinstance(error, HTTPException):
        error = HttpError(503, str(error))
    body = Error(error.detail, error.trouble if isinstance(error, HttpError) else ())
    return json_response(body, error.status_code, error.headers)
