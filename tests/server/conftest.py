import threading
from contextlib import contextmanager

import httpx
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import uvicorn

from countlimits import tables
from countlimits.cli.serve import UVICORN_SETTINGS, open_listener
from countlimits.server import create_app


@contextmanager
def serve_app(app):
    """Yield a client of the application, which runs under uvicorn on a free loopback port."""
    with open_listener("127.0.0.1", 0) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        server = uvicorn.Server(uvicorn.Config(app, **UVICORN_SETTINGS, log_config=None))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            with httpx.Client(base_url=url, trust_env=False, timeout=30) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture(scope="session")
def table_directory(tmp_path_factory):
    table_directory = tmp_path_factory.mktemp("served")
    for name in ("grid", "unserved"):
        tables.sweep(
            table_directory / f"{name}.parquet", n_obs=range(5), background=[0, 0.5], level=0.9
        )
    methods = ["cls", "kbn"]
    tables.sweep(table_directory / "methods.parquet", n_obs=range(3), level=0.9, method=methods)
    foreign = {"energy (keV)": [1.0, 2.0], "limit": [0.5, float("inf")], "note": ["<b> +1", None]}
    pq.write_table(pa.table(foreign), table_directory / "foreign.parquet")
    return table_directory


@pytest.fixture(scope="package")
def client(table_directory):
    user_tables = [
        tables.load(table_directory / f"{name}.parquet") for name in ("grid", "methods", "foreign")
    ]
    with serve_app(create_app(user_tables)) as client:
        yield client


@pytest.fixture
def post_arrow(client):
    """Return a function that posts columns as an Arrow stream."""

    def post(path, columns, batch_rows=None, modify_body=bytes, headers=(), **options):
        table, sink = pa.table(columns), pa.BufferOutputStream()
        with pa.ipc.new_stream(
            sink, table.schema, options=pa.ipc.IpcWriteOptions(**options)
        ) as writer:
            writer.write_table(table, batch_rows)
        headers = {"Content-Type": "application/vnd.apache.arrow.stream", **dict(headers)}
        return client.post(path, content=modify_body(bytes(sink.getvalue())), headers=headers)

    return post
