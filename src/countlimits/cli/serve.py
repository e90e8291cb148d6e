"""Serve the functions and tables over HTTP, with a calculator as the front page.

The bundled tables are always served, and so is each TABLE, under its name. Only this machine can
connect unless --host says otherwise. There is no authentication.
"""

import argparse
import socket
from ipaddress import ip_address
from typing import Any

from countlimits._core.optional_dependencies import import_optional
from countlimits.cli import options

__all__ = ["EXAMPLES", "UVICORN_SETTINGS", "add_arguments", "open_listener", "run"]

EXAMPLES = """
countlimits serve
countlimits serve --port 9000 grid.parquet my-table.toml
countlimits serve --cors-origin http://localhost:3000
"""

UVICORN_SETTINGS: dict[str, Any] = {
    "access_log": False,
    "lifespan": "off",
    "log_level": "warning",
    "proxy_headers": False,
    "server_header": False,
    "timeout_graceful_shutdown": 5,
    "ws": "none",
}
"""The keywords for `uvicorn.Config`."""

_MAX_PORT = 65535


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the tables to serve, the address to listen on, and who may connect."""
    options.add_table_argument(parser, nargs="*")
    parser.add_argument(
        "--port", type=int, default=8000, metavar="N", help="0 for any free one (default: 8000)"
    )
    parser.add_argument(
        "--host", default="127.0.0.1", metavar="ADDRESS", help="to listen on (default: %(default)s)"
    )
    parser.add_argument(
        "--allow-host",
        action="append",
        default=[],
        metavar="NAME",
        help="another name that requests may be addressed to, such as a proxy's; repeatable",
    )
    parser.add_argument(
        "--cors-origin",
        action="append",
        default=[],
        metavar="ORIGIN",
        help="let this site's pages read the responses, as in https://example.org; repeatable",
    )


def run(args: argparse.Namespace) -> None:
    """Serve until the process is interrupted."""
    uvicorn = import_optional("uvicorn", "server")
    from countlimits import tables
    from countlimits.server import LOOPBACK_HOSTS, create_app

    user_tables = [tables.load(source) for source in args.table]
    with open_listener(args.host, args.port) as listener:
        address, port = listener.getsockname()[:2]
        host = f"[{address}]" if ":" in address else address
        is_loopback = ip_address(address).is_loopback
        hosts = ["*"]
        if is_loopback or args.allow_host:
            hosts = [*LOOPBACK_HOSTS, host, *args.allow_host]
        app = create_app(user_tables, hosts, cors_origins=args.cors_origin)
        url = f"http://{host}:{port}"
        audience = "this machine only" if is_loopback else "anyone who can reach this machine"
        print(f"Serving {url}/ to {audience}. Ctrl-C stops it.", flush=True)
        for source, table in zip(args.table, user_tables, strict=True):
            print(f"  {source} is at {url}/tables/{table.name}/lookup", flush=True)
        uvicorn.Server(uvicorn.Config(app, **UVICORN_SETTINGS)).run([listener])


def open_listener(host: str, port: int) -> socket.socket:
    """Bind a listening socket, so that a port in use is a ValueError and not uvicorn's exit."""
    if not 0 <= port <= _MAX_PORT:
        raise ValueError(f"--port must be from 0 to {_MAX_PORT}, not {port}.")
    if not host:  # An unset shell variable must not open every interface.
        raise ValueError("--host is empty. Give an address, or leave it out.")
    address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=address_family)
    except OSError as error:
        reason = str(error.strerror).partition(" (while")[0]
        raise ValueError(f"Can't listen on --host {host} --port {port}: {reason}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
