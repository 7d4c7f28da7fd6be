"""The whole application, and the routes that only read."""

from importlib.metadata import version
from typing import Annotated, Any

from fastapi import FastAPI, Query, Request, Response
from fastapi.responses import HTMLResponse
from fastapi_offline import FastAPIOffline
from msgspec.structs import asdict
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from headrace.errors import HeadraceError
from headrace.service import openapi, prometheus
from headrace.service.auth import AuthMiddleware
from headrace.service.dashboard.page import render_page
from headrace.service.dashboard.view import stream_view
from headrace.service.host import Host
from headrace.service.inspector import Inspector
from headrace.service.peers import SHARD_HEADER
from headrace.service.refusal import RefusalError, answer, refusal_for, refuse
from headrace.service.routing import Router
from headrace.service.verbs import Verbs
from headrace.stream.processor.report import report, unsure
from headrace.stream.runtime.health import Trouble

_NO_FRAMING = {"X-Frame-Options": "DENY", "Content-Security-Policy": "frame-ancestors 'none'"}


def create_app(host: Host, token: str | None) -> ASGIApp:
    app = FastAPIOffline(
        title="headrace",
        version=version("headrace"),
        redoc_url=None,
        static_url="/docs/static",
        swagger_ui_parameters={"validatorUrl": None},
        exception_handlers=dict.fromkeys([RefusalError, HeadraceError, HTTPException], _on_error),
    )
    router = Router(host, token)
    metrics = prometheus.Prometheus(host, router.reads)
    _add_views(app, router, host)
    _add_inspection(app, Inspector(router))
    _add_operations(app, host, metrics)
    openapi.publish(app, router.streams(), needs_token=bool(token))
    return AuthMiddleware(Verbs(app, router, metrics), token)


def _add_views(app: FastAPI, router: Router, host: Host) -> None:
    page = render_page()

    @app.get("/", include_in_schema=False)
    async def dashboard_page() -> Response:
        return HTMLResponse(page, headers=_NO_FRAMING)

    @app.get("/streams", summary="List the streams.")
    async def streams() -> Response:
        trouble = [*filter(None, map(host.trouble, host.shards))]
        return answer({"streams": router.streams()} | _if_any(trouble))

    @app.get("/streams/{stream}", summary="Report a stream's counts and scores.")
    async def stream_report(stream: str, request: Request) -> Response:
        only = request.headers.get(SHARD_HEADER)
        pace = await router.pace(stream, only)
        return answer(await router.look(stream, "", report, only) | _if_any(pace.trouble))

    @app.get("/streams/{stream}/unsure", summary="List the messages most worth labelling.")
    async def unsure_messages(stream: str, request: Request) -> Response:
        only = request.headers.get(SHARD_HEADER)
        return answer(
            await router.look(stream, "/unsure", lambda states: {"unsure": unsure(states)}, only)
        )

    @app.get("/streams/{stream}/dashboard", include_in_schema=False)
    async def dashboard(stream: str, request: Request) -> Response:
        only = request.headers.get(SHARD_HEADER)
        view = await router.look(stream, "/dashboard", stream_view, only)
        live = asdict(await router.pace(stream, only)) | {"writable": host.writable}
        return answer(view | {"live": live})

    # Workers ask each other for these two, to put a stream's shards together.
    @app.get("/streams/{stream}/pace", include_in_schema=False)
    async def pace(stream: str, request: Request) -> Response:
        return answer(await router.pace(stream, request.headers.get(SHARD_HEADER)))

    @app.get("/streams/{stream}/state", include_in_schema=False)
    async def state(stream: str, request: Request) -> Response:
        dumped = await router.dump(stream, request.headers.get(SHARD_HEADER, ""))
        return Response(dumped, media_type="application/vnd.msgpack")


def _add_inspection(app: FastAPI, inspector: Inspector) -> None:
    @app.get("/streams/{stream}/inspect", summary="Examine what a stream's models have learned.")
    async def inspect(stream: str, model: Annotated[tuple[str, ...], Query()] = ()) -> Response:
        return answer(await inspector.inspect(stream, model))

    @app.get("/streams/{stream}/exhibits", include_in_schema=False)
    async def exhibits(stream: str) -> Response:
        return answer(await inspector.exhibits(stream))


def _add_operations(app: FastAPI, host: Host, metrics: prometheus.Prometheus) -> None:
    @app.get("/healthz", summary="Is the process alive?")
    async def healthz() -> Response:
        return answer({"status": "ok"})

    @app.get("/readyz", summary="Is this worker recovered, and in touch with the log?")
    async def readyz() -> Response:
        problem = host.not_ready()
        return refuse(503, problem) if problem else answer({"status": "ready"})

    @app.get("/metrics", summary="Prometheus metrics.", response_class=Response)
    async def exposition() -> Response:
        return Response(await metrics.exposition(), media_type=prometheus.CONTENT_TYPE)


def _if_any(trouble: list[Trouble]) -> dict[str, Any]:
    return {"trouble": trouble} if trouble else {}


async def _on_error(_: Request, error: Any) -> Response:
    if isinstance(error, HTTPException):
        response = refuse(error.status_code, error.detail)
        response.headers.update(error.headers or {})
        return response
    return refusal_for(error)
