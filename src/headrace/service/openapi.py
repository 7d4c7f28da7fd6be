"""The OpenAPI document. FastAPI does not serve the four verbs, so it has to be told of them."""

from typing import Any

from fastapi import FastAPI
from msgspec import Struct, json

from headrace.service.bodies import ONE_OR_MANY, Verb
from headrace.service.verbs import MAX_REASONS
from headrace.stream.processor.records import Prediction, Status
from headrace.stream.runtime.health import Trouble


class Receipt(Struct):
    """What became of a write. In a batch, a rejected body has this shape, with an `error`."""

    status: Status
    id: str | None = None
    prediction: Prediction | None = None
    note: str | None = None
    error: str | None = None


class Error(Struct):
    error: str
    trouble: list[Trouble] = []


_SUMMARIES: dict[Verb, str] = {
    "predict": "Predict. With an id, the event is kept for a later label.",
    "learn": "Learn an example. With an id, a retry is learned once.",
    "label": "Label an event by its id, or correct its label.",
    "forget": "Take an example back, from the models that can.",
}
_REFUSALS = {
    400: "The body is not JSON.",
    401: "The token is missing or wrong.",
    403: "The request comes from another origin, or the stream is read-only.",
    404: "There is no such stream.",
    413: "The body is too large.",
    422: "The body has the wrong shape, or its event was rejected.",
    429: "Too many writes are waiting.",
    503: "The stream is stopped, recovering or too slow.",
}
_TYPES = (*ONE_OR_MANY.values(), Prediction, Receipt, Error)
_SCHEMAS, _COMPONENTS = json.schema_components(_TYPES, ref_template="#/components/schemas/{name}")
*_BODIES, _PREDICTION, _RECEIPT, _ERROR = _SCHEMAS
_EXPLAIN = {
    "name": "explain",
    "in": "query",
    "description": "List this many of the words or features that weighed most.",
    "schema": {"type": "integer", "minimum": 0, "maximum": MAX_REASONS},
}


def _describe(verb: Verb, streams: list[str]) -> dict[str, Any]:
    one = _PREDICTION if verb == "predict" else _RECEIPT
    answers = {"anyOf": [one, {"type": "array", "items": {"anyOf": [one, _RECEIPT]}}]}
    responses = {str(code): _json(_ERROR, about) for code, about in _REFUSALS.items()}
    responses["200"] = _json(answers, "Done, and durable. A batch gets an answer for each body.")
    responses["202"] = _json(_RECEIPT, "The label is durable, and waits for its event.")
    stream = {"name": "stream", "in": "path", "required": True}
    return {
        "summary": _SUMMARIES[verb],
        "operationId": verb,
        "parameters": [
            stream | {"schema": {"type": "string", "examples": streams}},
            *([_EXPLAIN] if verb == "predict" else []),
        ],
        "requestBody": {"required": True}
        | _json(dict(zip(ONE_OR_MANY, _BODIES, strict=True))[verb], "One body, or a list of them."),
        "responses": responses,
    }


def publish(app: FastAPI, streams: list[str], needs_token: bool) -> None:
    """Finish the document, once every route is there."""
    document = app.openapi()
    verbs = {
        f"/streams/{{stream}}/{verb}": {"post": _describe(verb, streams)} for verb in _SUMMARIES
    }
    document["paths"] = verbs | document["paths"]
    components = document.setdefault("components", {})
    components.setdefault("schemas", {}).update(_COMPONENTS)
    if needs_token:
        components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"token": []}]


def _json(schema: dict[str, Any], description: str) -> dict[str, Any]:
    return {"description": description, "content": {"application/json": {"schema": schema}}}
