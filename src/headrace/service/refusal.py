"""Answers in JSON, errors included."""

from typing import Any

from msgspec import json
from starlette.responses import Response

_encode = json.Encoder().encode


class RefusalError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def answer(value: Any, status: int = 200) -> Response:
    return Response(_encode(value), status, media_type="application/json")


def refuse(status: int, message: object) -> Response:
    response = answer({"error": str(message)}, status)
    if status in (429, 503):
        response.headers["Retry-After"] = "1"
    if status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    if status == 405:
        response.headers["Allow"] = "POST"
    return response


def refusal_for(error: Exception) -> Response:
    """Any trouble that is not the request's own fault may pass, and so is a 503."""
    return refuse(error.status if isinstance(error, RefusalError) else 503, error)
