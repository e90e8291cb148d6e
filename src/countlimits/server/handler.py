"""Answers a request to an endpoint, within the limits on its size and cost.

Work that takes microseconds is done on the event loop. Other work runs on threads, where the
kernels release the GIL.
"""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from math import inf, prod
from typing import NamedTuple

import numpy as np
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from countlimits.server import formats
from countlimits.server.endpoints import MAX_INLINE_SECONDS, Endpoint, Fields, TableEndpoint
from countlimits.server.formats import FORMATS, JSON, Format
from countlimits.server.scheduler import MAX_SMALL_BYTES, Scheduler

__all__ = ["EndpointHandler", "FastPathMiddleware"]

MAX_COST_SECONDS = 10.0
"""The most work in one request, as estimated before any of it is done."""

MAX_TRANSFER_SECONDS = 60.0

_RESPONSE_CHUNK_BYTES = 2**20


class FastPathMiddleware:
    """Answers a valid GET request that takes microseconds, and passes on any other.

    Starlette's router and exception middleware would double the time of such a request. They still
    give every error, and `EndpointHandler` would give the same response as this.
    """

    def __init__(self, app: ASGIApp, endpoints: Iterable[Endpoint]) -> None:
        self._app = app
        self._endpoints = {endpoint.path: endpoint for endpoint in endpoints}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Send the results, or else call the application."""
        if scope.get("method") == "GET" and (
            endpoint := self._endpoints.get(scope["path"].removeprefix(scope.get("root_path", "")))
        ):
            content = None
            try:
                parameters = formats.parse_query(endpoint, scope["query_string"])
                response_format = formats.negotiate_format(_get_accept_header(scope))
                if endpoint.is_fast(parameters):
                    content = response_format.encode(*endpoint.evaluate(parameters))
            except ValueError, KeyError, HTTPException:
                pass  # The application raises it again, inside its error handlers.
            if content is not None:
                await send(_create_start_message(content, response_format))
                await send({"type": "http.response.body", "body": content})
                return
        await self._app(scope, receive, send)


class EndpointHandler:
    """An ASGI application for some endpoints, keyed by the path parameter `name`."""

    def __init__(self, endpoints: Mapping[str, Endpoint], scheduler: Scheduler) -> None:
        self._endpoints = endpoints
        self._scheduler = scheduler

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Parse the request, compute its results, and send them."""
        endpoint = self._endpoints.get(scope["path_params"]["name"])
        if endpoint is None:
            raise HTTPException(404)
        parameters = formats.parse_query(endpoint, scope["query_string"])
        request = Request(scope, receive)
        body_format = _get_body_format(request) if request.method == "POST" else None
        response_format = formats.negotiate_format(
            _get_accept_header(scope), (body_format or JSON).media_type
        )
        with self._scheduler.track_memory() as reserve_bytes:
            body = await _read_body(request, body_format, reserve_bytes) if body_format else b""
            job = _Job(endpoint, parameters, body, body_format, response_format)
            content = await self._run_job(request, job)
            reserve_bytes(len(content))
            await _send_response(content, response_format, send)

    async def _run_job(self, request: Request, job: _Job) -> bytes:
        if len(job.body) > MAX_SMALL_BYTES:  # Even decoding it is too slow for the event loop.
            return await self._scheduler.run(request, lambda: job.compute(job.prepare()), inf)
        seconds = job.prepare()
        if seconds < MAX_INLINE_SECONDS and job.endpoint.is_fast(job.parameters):
            return job.compute(seconds)
        return await self._scheduler.run(request, partial(job.compute, seconds), seconds)


class _Job(NamedTuple):
    """The work for one request."""

    endpoint: Endpoint
    parameters: Fields
    body: bytes
    body_format: Format | None
    response_format: Format

    def prepare(self) -> float:
        """Add the body to the parameters, check the limits, and return the estimated seconds."""
        endpoint, parameters = self.endpoint, self.parameters
        if self.body_format:
            self.body_format.decode(endpoint, self.body, parameters)
        result_count = self._count_results()
        seconds = endpoint.estimate_cost(parameters, result_count)
        # A lookup that is too costly to compute is still cheap if the table has every row.
        if seconds > MAX_COST_SECONDS and not (
            isinstance(endpoint, TableEndpoint)
            and endpoint.estimate_search_cost(result_count) <= MAX_COST_SECONDS
        ):
            raise self._make_cost_limit_error(seconds)
        return seconds

    def compute(self, seconds: float) -> bytes:
        """Return the encoded results of a prepared job with that estimated cost."""
        if seconds <= MAX_COST_SECONDS:
            results, metadata = self.endpoint.evaluate(self.parameters)
        else:
            try:
                results, metadata = self.endpoint.evaluate(self.parameters | {"strict": True})
            except KeyError:
                raise self._make_cost_limit_error(seconds) from None
        scalars = {name: x for name, x in metadata.items() if not isinstance(x, np.ndarray)}
        return self.response_format.encode(results, scalars)

    def _get_shapes(self) -> dict[str, tuple[int, ...]]:
        return self.endpoint.get_shapes(self.parameters)

    def _describe_shapes(self) -> str:
        return ", ".join(f"{name} {shape}" for name, shape in self._get_shapes().items())

    def _count_results(self) -> int:
        """Return the size of the broadcast parameters, if the response can hold as many."""
        shapes, response_format = set(self._get_shapes().values()), self.response_format
        try:
            shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
        except ValueError:
            message = f"The shapes don't broadcast together: {self._describe_shapes()}."
            raise ValueError(message) from None
        result_count = prod(length or 1 for length in shape)  # Empty rows take memory too.
        # A wide table's row counts as one result for each pair of values.
        max_count = response_format.max_results * 2 // max(len(self.endpoint.outputs), 2)
        if result_count > max_count:
            raise response_format.make_size_error(
                f"{self._describe_shapes()} would give {result_count:,} results, "
                f"and the limit in {response_format.name} is {max_count:,}."
            )
        return result_count

    def _make_cost_limit_error(self, seconds: float) -> HTTPException:
        names = ", ".join(self._get_shapes() or self.parameters)
        return HTTPException(
            413,
            f"These values of {names} could take {seconds:,.0f} s to compute, and the limit is "
            f"{MAX_COST_SECONDS:g} s. Split the batch, or use the Python package.",
        )


def _get_accept_header(scope: Scope) -> bytes:
    accept = b""
    for name, value in scope["headers"]:
        if name == b"accept":
            accept = accept + b"," + value if accept else value
    return accept


def _get_body_format(request: Request) -> Format:
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type not in FORMATS:
        raise HTTPException(415, f"Content-Type must be {' or '.join(FORMATS)}.")
    return FORMATS[media_type]


async def _read_body(
    request: Request, body_format: Format, reserve_bytes: Callable[[int], None]
) -> bytes:
    body_format.check_body_length(int(request.headers.get("content-length", 0)))
    chunks, length = [], 0
    try:
        async with asyncio.timeout(MAX_TRANSFER_SECONDS):
            async for chunk in request.stream():
                length += len(chunk)
                body_format.check_body_length(length)
                reserve_bytes(len(chunk))
                chunks.append(chunk)
    except TimeoutError:
        message = f"The body took more than {MAX_TRANSFER_SECONDS:g} s to arrive."
        raise HTTPException(408, message, {"Connection": "close"}) from None
    return b"".join(chunks)


def _create_start_message(content: bytes, response_format: Format) -> Message:
    headers = [*response_format.headers, (b"content-length", b"%d" % len(content))]
    return {"type": "http.response.start", "status": 200, "headers": headers}


async def _send_response(content: bytes, response_format: Format, send: Send) -> None:
    """Send large content in chunks, each of which waits until the client has read the last."""
    if len(content) <= MAX_SMALL_BYTES:
        await send(_create_start_message(content, response_format))
        await send({"type": "http.response.body", "body": content})
        return
    with suppress(TimeoutError):  # The server then closes the connection.
        async with asyncio.timeout(MAX_TRANSFER_SECONDS):
            await send(_create_start_message(content, response_format))
            for start in range(0, len(content), _RESPONSE_CHUNK_BYTES):
                stop = start + _RESPONSE_CHUNK_BYTES
                chunk, has_more = content[start:stop], stop < len(content)
                await send({"type": "http.response.body", "body": chunk, "more_body": has_more})
