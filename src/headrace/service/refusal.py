"""Answers in JSON, errors included."""

from typing import Any

from msgspec import json
from starlette.responses import Response

from headrace.stream.runtime.health import Trouble

_encode = json.Encoder().encode


class RefusalError(Exception):
    def __init__(self, status: int, message: str, **details: Any) -> None:
        super().__init__(message)
        self.status, self.details = status, details


class TroubleError(RefusalError):
    def __init__(self, trouble: Trouble) -> None:
        super().__init__(503, trouble.reason, trouble=[trouble])


def answer(value: Any, status: int = 200) -> Response:
    return Response(_encode(value), status, media_type="application/json")


def refuse(status: int, message: object, **details: Any) -> Response:
    response = answer({"error": str(message)} | details, status)
    if status in (429, 503):
        response.headers["Retry-After"] = "1"
    if status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    if status == 405:
        response.headers["Allow"] = "POST"
    return response


def refusal_for(error: Exception) -> Response:
    """Any trouble that is not the request's own fault may pass, and so is a 503."""
    if isinstance(error, RefusalError):
        return refuse(error.status, error, **error.details)
    return refuse(503, error)
