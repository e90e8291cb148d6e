"""The ASGI application: its routes, middleware and error responses.

Every path parameter is a key of a dictionary that is built at start-up, so none can name a file.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from functools import partial
from typing import Any

import orjson
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from countlimits.server import openapi
from countlimits.server.calculator import Calculator
from countlimits.server.endpoints import Endpoint, TableEndpoint, create_function_endpoints
from countlimits.server.formats import JSON, check_query_length
from countlimits.server.handler import EndpointHandler, FastPathMiddleware
from countlimits.server.reference_site import ReferenceSite
from countlimits.server.scheduler import Scheduler, run_in_thread
from countlimits.tables import Table
from countlimits.tables.spec import load_bundled_spec, names

__all__ = ["LOOPBACK_HOSTS", "create_app"]

LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "[::1]")
"""The names by which a machine addresses itself."""

_ENDPOINT_METHODS = ("GET", "POST")
_ERROR_STATUSES = {ValueError: 400, KeyError: 422, ClientDisconnect: 400}
_MAX_ERROR_LENGTH = 1000  # a message may quote the client's input
_MAX_COMPARED_PATH_LENGTH = 100  # difflib takes quadratic time
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'unsafe-inline'; "
    "style-src 'unsafe-inline'; img-src data:; connect-src 'self'; form-action 'self'",
    "X-Content-Type-Options": "nosniff",
}


def create_app(
    tables: Iterable[Table] = (),
    hosts: Sequence[str] = LOOPBACK_HOSTS,
    *,
    cors_origins: Sequence[str] = (),
) -> ASGIApp:
    """Create the service, for any ASGI server that runs on asyncio.

    Parameters
    ----------
    tables : iterable of Table, optional
        Tables to serve beside the bundled ones. One with a bundled table's name replaces it.
    hosts : sequence of str, optional
        The names that a request's Host header may have, such as "limits.example.org" or
        "*.example.org", or "*" for any. The check keeps a web page from reading the tables by
        resolving a name of its own to this machine. The default is the loopback names.
    cors_origins : sequence of str, optional
        The origins whose web pages may read the responses, such as "https://example.org", or "*"
        for any. By default there are none.

    Returns
    -------
    ASGIApp
        The application, with a route for each function that is registered at this time.

    Raises
    ------
    ValueError
        If a table has no name, two tables have the same name, or a host or origin is malformed.
    """
    hosts, cors_origins = _validate_hosts(hosts), _normalize_origins(cors_origins)
    served_tables = _merge_with_bundled(tables)
    scheduler = Scheduler()
    lookups = {table.name: TableEndpoint(table) for table in served_tables}
    families = create_function_endpoints()
    endpoints: list[Endpoint] = [
        *(endpoint for functions in families.values() for endpoint in functions.values()),
        *lookups.values(),
    ]
    table_list = {name: lookup.describe() for name, lookup in lookups.items()}
    send_site_file = partial(_send_site_file, ReferenceSite(served_tables))
    handlers: dict[str, Mapping[str, Endpoint]] = {"/tables/{name}/lookup": lookups}
    handlers |= {f"/{name}/{{name:path}}": functions for name, functions in families.items()}
    routes = [
        *(
            Route(path, EndpointHandler(named_endpoints, scheduler), methods=_ENDPOINT_METHODS)
            for path, named_endpoints in handlers.items()
        ),
        Route("/", partial(_send_calculator, scheduler)),
        Route("/openapi.json", partial(_send_json, openapi.build_document(endpoints))),
        Route("/tables", partial(_send_json, table_list)),
        Route("/tables/", send_site_file),
        Route("/tables/{file_name}", send_site_file),
    ]
    error_handlers: dict[Any, Any] = {
        404: partial(_handle_not_found, [endpoint.path for endpoint in endpoints]),
        HTTPException: _handle_http_error,
        **{kind: partial(_handle_error, status) for kind, status in _ERROR_STATUSES.items()},
    }
    starlette_app = Starlette(routes=routes, exception_handlers=error_handlers)
    starlette_app.router.redirect_slashes = False  # Behind a proxy, the host would be wrong.
    app: ASGIApp = FastPathMiddleware(starlette_app, endpoints)
    if cors_origins:
        app = CORSMiddleware(
            app,
            allow_origins=cors_origins,
            allow_methods=_ENDPOINT_METHODS,
            allow_private_network=True,
            expose_headers=["Retry-After"],
        )
    return TrustedHostMiddleware(app, hosts, www_redirect=False)


def _validate_hosts(hosts: Sequence[str]) -> list[str]:
    hosts = [hosts] if isinstance(hosts, str) else list(hosts)
    for host in hosts:
        if not re.fullmatch(r"\*|(\*\.)?[\w.-]+|\[[\da-fA-F:.]+\]", host):
            raise ValueError(
                f"{host!r} is not a host name. Give it without a scheme or a port, "
                "as in limits.example.org."
            )
    return hosts


def _normalize_origins(origins: Sequence[str]) -> list[str]:
    """Return the origins as a browser sends them."""
    origins = [origins] if isinstance(origins, str) else origins
    normalized = [origin.lower().removesuffix("/") for origin in origins]
    for origin in normalized:
        if not re.fullmatch(r"\*|[a-z][a-z\d+.-]*://[^/*\s]+", origin):
            raise ValueError(
                f"{origin!r} is not an origin. Give a scheme and a host with no path, "
                "as in https://example.org or http://localhost:3000."
            )
    return normalized


def _merge_with_bundled(tables: Iterable[Table]) -> list[Table]:
    user_tables: dict[str, Table] = {}
    for table in tables:
        if not table.name:
            raise ValueError("A table needs a name to be served: pass name= to generate.")
        if user_tables.setdefault(table.name.lower(), table) is not table:
            raise ValueError(f"Two tables are named {table.name}. Each needs a name of its own.")
    # `tables.load` would prefer a directory of that name, which nobody asked to serve.
    bundled_tables = {name.lower(): Table(load_bundled_spec(name)) for name in names()}
    return list((bundled_tables | user_tables).values())


async def _send_calculator(scheduler: Scheduler, request: Request) -> Response:
    check_query_length(request.scope["query_string"])
    calculator = Calculator(request.query_params)
    page, is_valid = await scheduler.run(
        request, calculator.render_page, calculator.estimate_cost()
    )
    return HTMLResponse(page, 200 if is_valid else 400, _PAGE_HEADERS)


async def _send_site_file(site: ReferenceSite, request: Request) -> Response:
    file_name = request.path_params.get("file_name", "index.html")
    if file_name not in site:
        raise HTTPException(404)
    content, media_type = await run_in_thread(partial(site.get_file, file_name))
    return Response(content, 200, _PAGE_HEADERS, media_type)


async def _send_json(document: Mapping[str, Any], request: Request) -> Response:
    return Response(orjson.dumps(document), media_type=JSON.media_type)


def _create_error_response(
    status: int, message: str, headers: Mapping[str, str] | None = None
) -> Response:
    content = orjson.dumps({"error": message[:_MAX_ERROR_LENGTH]})
    return Response(content, status, headers, JSON.media_type)


async def _handle_error(status: int, request: Request, error: Exception) -> Response:
    message = error.args[0] if isinstance(error, KeyError) else error  # KeyError adds quotes
    return _create_error_response(status, str(message))


async def _handle_http_error(request: Request, error: HTTPException) -> Response:
    return _create_error_response(error.status_code, error.detail, error.headers)


async def _handle_not_found(paths: Sequence[str], request: Request, error: Exception) -> Response:
    path = request.scope["path"].removeprefix(request.scope.get("root_path", ""))
    if match := re.fullmatch(r"/tables/(.*)/lookup", path):
        return _create_error_response(404, f"There is no table {match[1]!r}. /tables lists them.")
    matches = get_close_matches(path[:_MAX_COMPARED_PATH_LENGTH], paths, n=1, cutoff=0.8)
    advice = f"Did you mean {matches[0]}? " if matches else ""
    message = f"There is nothing at {path}. {advice}/openapi.json lists every path."
    return _create_error_response(404, message)
