"""Load the query service on 127.0.0.1 with wrk: python -m benchmarks.server [SECONDS].

The baseline is an empty route of a bare Starlette application, under the same uvicorn settings.
A machine's speed drifts, so the two alternate in runs of one second, and each pair gives a ratio.
SECONDS is the length of every other load.
"""

import json
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from urllib.request import urlopen

import numpy as np
import pyarrow as pa

BATCH_SIZE = 100_000
PAIR_COUNT = 15
ARROW_MEDIA_TYPE = "application/vnd.apache.arrow.stream"
SERVICE_ARGUMENTS = ("-m", "countlimits", "serve", "--port", "0")
BASELINE_ARGUMENTS = ("-c", "from benchmarks.server import serve_empty_route; serve_empty_route()")
LOOKUP_PATH = "/tables/A.5/lookup?n_obs=7&sigma=2"
SINGLE_REQUEST_PATHS = {
    "single lookup": LOOKUP_PATH,
    "single lookup, off the grid": "/tables/A.5/lookup?n_obs=700&sigma=2",
    "single upper limit": "/poisson/upper_limit?n_obs=8&background=9.8&level=0.99",
}

_LUA_REPORT = """
function done(summary, latency)
  local e = summary.errors
  print(summary.requests / summary.duration * 1e6, latency:percentile(99) / 1e3,
        e.connect + e.read + e.write + e.status + e.timeout)
end
"""
_LUA_POST = """
wrk.method, wrk.headers["Content-Type"] = "POST", "%s"
wrk.body = io.open("body", "rb"):read("*a")
"""


class Server(NamedTuple):
    port: int
    pid: int

    def get_resident_megabytes(self):
        return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(self.pid)])) / 1024


class LoadResult(NamedTuple):
    rate: float
    """Requests a second."""
    p99_milliseconds: float
    """The 99th percentile of the latency, in milliseconds."""
    error_count: float


def serve_empty_route():
    import uvicorn
    from starlette.applications import Starlette
    from starlette.responses import Response
    from starlette.routing import Route

    from countlimits.cli.serve import UVICORN_SETTINGS, open_listener

    async def empty(request):
        return Response()

    listener = open_listener("127.0.0.1", 0)
    print(f"Serving http://127.0.0.1:{listener.getsockname()[1]}/", flush=True)
    uvicorn.Server(uvicorn.Config(Starlette(routes=[Route("/", empty)]), **UVICORN_SETTINGS)).run(
        [listener]
    )


@contextmanager
def start_server(arguments):
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE, text=True) as child:
        try:
            port = child.stdout.readline().split(":")[2].partition("/")[0]
            server = Server(int(port), child.pid)
            urlopen(f"http://127.0.0.1:{port}/").close()
            yield server
        finally:
            child.terminate()


@contextmanager
def start_load(server, path, seconds, connections, body=None, media_type=ARROW_MEDIA_TYPE):
    """Start wrk, and yield a function that waits for its `LoadResult`."""
    with TemporaryDirectory() as directory:
        Path(directory, "body").write_bytes(body or b"")
        Path(directory, "job.lua").write_text(
            _LUA_REPORT + (_LUA_POST % media_type if body else "")
        )
        command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "10s"]
        command += ["-s", "job.lua", f"http://127.0.0.1:{server.port}{path}"]
        with subprocess.Popen(command, cwd=directory, stdout=subprocess.PIPE, text=True) as wrk:
            yield lambda: LoadResult(*map(float, wrk.communicate()[0].splitlines()[-1].split()))


def run_load(*arguments):
    with start_load(*arguments) as result:
        return result()


def encode_arrow_stream(**columns):
    table, sink = pa.table(columns), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


def generate_batches():
    """The name, path and body of each batch."""
    rng = np.random.default_rng()
    n_obs, sigma = rng.integers(0, 101, BATCH_SIZE), rng.integers(1, 4, BATCH_SIZE)
    yield (
        "Arrow batch of 1e5 lookups",
        "/tables/A.5/lookup",
        encode_arrow_stream(n_obs=n_obs, sigma=sigma),
    )
    body = encode_arrow_stream(n_obs=n_obs, background=rng.uniform(0, 50, BATCH_SIZE))
    yield "Arrow batch of 1e5 upper limits", "/poisson/upper_limit?level=0.9", body


def main(seconds=2):
    if not shutil.which("wrk"):
        sys.exit("This needs wrk on the PATH.")
    print("| server | measured | target |\n|---|---|---|")
    with start_server(SERVICE_ARGUMENTS) as service, start_server(BASELINE_ARGUMENTS) as empty:
        error_count = 0
        for name, path in SINGLE_REQUEST_PATHS.items():
            pairs = [
                (run_load(service, path, 1, 64), run_load(empty, "/", 1, 64))
                for _ in range(PAIR_COUNT)
            ]
            error_count += sum(result.error_count for result, _ in pairs)
            rate = np.median([result.rate for result, _ in pairs])
            low, median, high = np.percentile([a.rate / b.rate for a, b in pairs], (25, 50, 75))
            ratio_text = f"{median:.0%} of the empty route's (quartiles {low:.0%} and {high:.0%})"
            target = "70%" if path == LOOKUP_PATH else ""
            print(f"| {name} | {rate:,.0f} a second, {ratio_text} | {target} |")

        for name, path, body in generate_batches():
            rate = run_load(service, path, seconds, 1, body).rate * BATCH_SIZE
            error_count += run_load(service, path, seconds, 64, body).error_count
            target = "5 million" if "lookup" in path else ""
            print(f"| {name} | {rate / 1e6:.1f} million a second, on one connection | {target} |")

        megabytes = []
        _, path, body = next(generate_batches())
        for _ in range(4):
            error_count += run_load(service, LOOKUP_PATH, seconds, 64).error_count
            error_count += run_load(service, path, seconds, 64, body).error_count
            megabytes.append(f"{service.get_resident_megabytes():.0f}")
        print(f"| errors at 64 connections | {error_count:.0f} | 0 |")
        print(f"| memory after each round of both | {', '.join(megabytes)} MB | flat |")

        backgrounds = np.random.default_rng().uniform(0, 50, 250_000)
        slow_body = encode_arrow_stream(background=np.full(200, 1e7))
        json_body = json.dumps({"n_obs": 8, "background": backgrounds.tolist()}).encode()
        for name, path, body, media_type in (
            (
                "long computations",
                "/poisson/mean_upper_limit?level=0.9",
                slow_body,
                ARROW_MEDIA_TYPE,
            ),
            ("the largest JSON batches", "/poisson/interval", json_body, "application/json"),
        ):
            with start_load(
                service, path, seconds, 2, body, media_type
            ) as wait_for_background_load:
                p99_milliseconds = run_load(service, LOOKUP_PATH, seconds, 1).p99_milliseconds
                assert not wait_for_background_load().error_count
            print(f"| single lookups beside {name} | 99% within {p99_milliseconds:.1f} ms | |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
