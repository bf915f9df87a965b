"""The routes. All are read-only."""

from importlib.resources import files
from pathlib import Path

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from pydantic_core import to_json
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from forebay_control.board.board import Board
from forebay_control.board.detail import past
from forebay_control.board.history import History
from forebay_control.board.station import KINDS, Station
from forebay_control.feeds.forecasts import as_csv, as_pi_xml
from forebay_control.feeds.metrics import Metrics
from forebay_control.feeds.schemas import schemas
from forebay_control.web.access import Access

_STATIC = Path(__file__).parent / "static"
_FORMATS = {"csv": (as_csv, "text/csv"), "xml": (as_pi_xml, "application/xml")}


def application(board: Board, history: History, password: str | None) -> Starlette:
    registry = CollectorRegistry()
    registry.register(Metrics(board))
    charts = StaticFiles(directory=str(files("plotly") / "package_data"))

    def named(request: Request) -> Station:
        if station := board.station(request.path_params["id"]):
            return station
        raise HTTPException(404, "No such station has been heard from.")

    def one_station(request: Request) -> Response:
        station = named(request)
        steps, lead = _count(request, "steps"), _count(request, "lead")
        return _json(
            {
                "overview": board.overview([station]),
                "past": past(history, station, board.now(), steps, lead),
                **{kind: getattr(station, kind) for kind in KINDS},
            }
        )

    def forecasts(request: Request) -> Response:
        write, media_type = _FORMATS[request.url.path.rpartition(".")[2]]
        stations = [named(request)] if "id" in request.path_params else board.stations()
        return Response(write(stations, board.now()), media_type=media_type)

    def schema(request: Request) -> Response:
        if found := schemas().get(request.path_params["kind"]):
            return _json(found)
        raise HTTPException(404, f"The kinds of message are {', '.join(schemas())}.")

    async def plotly(request: Request) -> Response:
        return await charts.get_response("plotly.min.js", request.scope)

    def metrics(_: Request) -> Response:
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    routes = [
        Route("/", lambda _: FileResponse(_STATIC / "index.html")),
        Route("/api/stations", lambda _: _json(board.overview())),
        Route("/api/stations/{id}", one_station),
        *(Route(f"/api/stations/{{id}}/forecast.{name}", forecasts) for name in _FORMATS),
        *(Route(f"/api/forecasts.{name}", forecasts) for name in _FORMATS),
        Route("/api/schemas/{kind}.json", schema),
        Route("/metrics", metrics),
        Route("/plotly.min.js", plotly),
        Mount("/static", StaticFiles(directory=_STATIC)),
    ]
    middleware = [Middleware(Access, password), Middleware(GZipMiddleware, compresslevel=1)]
    return Starlette(routes=routes, middleware=middleware)


def _json(value: object) -> Response:
    return Response(to_json(value, inf_nan_mode="null"), media_type="application/json")


def _count(request: Request, name: str) -> int | None:
    if not (text := request.query_params.get(name)):
        return None
    if not (text.isdecimal() and len(text) <= 6 and int(text)):
        raise HTTPException(400, f"{name} must be a whole number from 1 to 999999.")
    return int(text)
