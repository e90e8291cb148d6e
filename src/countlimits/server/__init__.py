"""The functions and tables over HTTP, with a calculator and the reference site.

`create_app` returns an ASGI application, which `countlimits serve` runs under uvicorn.
"""

from countlimits._core.optional_dependencies import import_optional

for _module in ("starlette", "orjson"):
    import_optional(_module, "server")

from countlimits.server.app import LOOPBACK_HOSTS, create_app  # noqa: E402

__all__ = ["LOOPBACK_HOSTS", "create_app"]
