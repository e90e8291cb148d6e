import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import numpy as np
import pyarrow as pa
import pytest

from countlimits import poisson, tables
from countlimits.server import endpoints, handler, scheduler
from countlimits.server.endpoints import FunctionEndpoint, TableEndpoint
from countlimits.server.formats import ARROW, JSON

SENSITIVITY = "/tables/feldman-cousins-sensitivity/lookup"


def get_error(response, status=413):
    assert response.status_code == status, response.text[:200]
    return response.json()["error"]


@contextmanager
def start_upload(client, length, media_type):
    """Yield a connection whose request declares a body and has sent none of it."""
    with socket.create_connection(("127.0.0.1", client.base_url.port), 30) as connection:
        connection.sendall(
            b"POST /poisson/interval HTTP/1.1\r\nHost: localhost\r\n"
            + f"Content-Type: {media_type}\r\nContent-Length: {length}\r\n\r\n".encode()
        )
        yield connection


def test_largest_batches_are_answered(client, post_arrow):
    counts = np.arange(ARROW.max_results) % 1000
    response = post_arrow("/poisson/interval", {"n_obs": counts})
    found = pa.ipc.open_stream(response.content).read_all()
    np.testing.assert_array_equal(found["upper"], poisson.interval(counts).upper)
    counts = counts[: JSON.max_results]
    fields = client.post("/poisson/interval", json={"n_obs": counts.tolist()}).json()
    assert fields["lower"] == poisson.interval(counts).lower.tolist()


@pytest.mark.parametrize("format", [JSON, ARROW], ids=lambda format: format.name)
def test_oversized_body_is_rejected_unread(client, format):
    with start_upload(client, format.max_body_bytes + 1, format.media_type) as connection:
        assert connection.recv(4096).startswith(b"HTTP/1.1 413")


def test_chunked_body_is_limited(client):
    def post(*pieces):
        headers = {"Content-Type": JSON.media_type}
        return client.post("/poisson/interval", content=iter(pieces), headers=headers)

    assert post(b'{"n_obs"', b": 3}").json()["n_obs"] == 3
    assert "8 MiB" in get_error(post(*[b" " * 2**20] * 9))


def test_request_body_timeout(client, monkeypatch):
    monkeypatch.setattr(handler, "MAX_TRANSFER_SECONDS", 0.01)
    with start_upload(client, 10**6, JSON.media_type) as connection:
        assert connection.recv(4096).startswith(b"HTTP/1.1 408")


def test_stalled_uploads_delay_no_request(client, post_arrow):
    with ExitStack() as stack:
        for _ in range(50):
            stack.enter_context(start_upload(client, 10**7, ARROW.media_type)).sendall(b"x" * 999)
        assert client.get("/poisson/interval?n_obs=1").status_code == 200
        assert post_arrow("/poisson/interval", {"n_obs": np.ones(10**5)}).status_code == 200


def test_memory_limit_rejects_only_large_transfers(client, post_arrow, monkeypatch):
    monkeypatch.setattr(scheduler, "MAX_BUFFERED_BYTES", 200_000)
    response = post_arrow("/poisson/interval", {"n_obs": np.ones(30_000)})
    assert "transfers" in get_error(response, 503)
    assert response.headers["retry-after"] == "5"
    broadcast = {"n_obs": [[1]] * 200, "background": [0] * 200}
    assert "transfers" in get_error(client.post("/poisson/interval", json=broadcast), 503)
    # The rejected requests released their bytes, or this one's 160 kB would not fit.
    assert post_arrow("/poisson/upper_limit?sigma=1", {"n_obs": np.ones(10_000)}).status_code == 200
    monkeypatch.setattr(scheduler, "MAX_BUFFERED_BYTES", 0)
    assert client.post("/poisson/interval", json={"n_obs": [1, 2]}).status_code == 200


def test_results_are_counted_after_broadcasting(client, post_arrow):
    for column, row in (([[0]] * 1000, [0] * 1000), ([[[]]] * 1000, [[]] * 1000)):
        response = client.post("/poisson/interval", json={"n_obs": column, "background": row})
        assert "background (1000," in get_error(response)
    rows = np.zeros(ARROW.max_results + 1, np.uint8)
    assert "2,000,000 rows" in get_error(post_arrow("/poisson/interval", {"n_obs": rows}))
    assert "batches" in get_error(
        post_arrow("/poisson/interval", {"n_obs": rows[:10_001]}, batch_rows=1)
    )
    assert "4096" in get_error(client.get("/poisson/interval?n_obs=" + "0" * 5000), 414)


@pytest.mark.parametrize(
    ("path", "name", "small", "large"),
    [
        ("/poisson/mean_upper_limit?level=0.9", "background", 3, 1e12),
        ("/onoff/interval?n_off=1e4&ratio=1000", "n_on", 3, 1e7),
        (f"{SENSITIVITY}?level=0.9", "background", 3.21, 1e7),
    ],
)
def test_cost_limit_depends_on_values(client, path, name, small, large):
    assert client.post(path, json={name: [small] * 1000}).status_code == 200
    assert name in get_error(client.post(path, json={name: [large] * 1000}))
    assert client.post(path, json={name: [None] * 1000}).status_code == 200


def test_costly_method_takes_fewer_rows(post_arrow):
    signals = {"signal": np.full(10**6, 2.5)}
    assert "signal" in get_error(post_arrow("/poisson/coverage?method=feldman-cousins", signals))


def test_stored_rows_bypass_the_cost_limit(post_arrow):
    backgrounds = np.full(500_000, 3.0)
    path = f"{SENSITIVITY}?level=0.9"
    assert post_arrow(path, {"background": backgrounds}).status_code == 200
    assert "could take" in get_error(post_arrow(path, {"background": backgrounds + 0.01}))


def test_table_on_disk_is_not_read_on_the_event_loop(table_directory, monkeypatch):
    table = tables.load(table_directory / "grid.parquet")
    in_memory = TableEndpoint(table)
    monkeypatch.setattr(endpoints, "MAX_IN_MEMORY_VALUES", 0)
    on_disk = TableEndpoint(table)
    assert in_memory.is_fast({})
    assert not on_disk.is_fast({})
    assert on_disk.estimate_search_cost(1) > in_memory.estimate_search_cost(1)


def test_small_requests_bypass_slow_jobs(client, monkeypatch):
    entered, finish = threading.Semaphore(0), threading.Event()
    evaluate = FunctionEndpoint.evaluate

    def block_until_finished(self, parameters):
        if np.size(parameters.get("background")) > 1:
            entered.release()
            assert finish.wait(30)
        return evaluate(self, parameters)

    def post_slow_job():
        return client.post("/poisson/mean_upper_limit?level=0.9", json={"background": [1e7] * 9})

    monkeypatch.setattr(FunctionEndpoint, "evaluate", block_until_finished)
    monkeypatch.setattr(scheduler, "MAX_WAITING_JOBS", 0)
    with ThreadPoolExecutor(scheduler.MAX_RUNNING_JOBS) as pool:
        running = [pool.submit(post_slow_job) for _ in range(scheduler.MAX_RUNNING_JOBS)]
        try:
            assert all(entered.acquire(timeout=30) for _ in running)
            for path in (
                "/",
                "/poisson/interval?n_obs=1",
                "/onoff/interval?n_on=1&n_off=1&ratio=1",
            ):
                assert client.get(path).status_code == 200
            assert client.post("/poisson/interval", json={"n_obs": [1] * 5000}).status_code == 200
            assert "waiting" in get_error(post_slow_job(), 503)
        finally:
            finish.set()
        assert [job.result().status_code for job in running] == [200] * scheduler.MAX_RUNNING_JOBS
    assert post_slow_job().status_code == 200


def test_concurrent_clients_get_their_own_results(client, post_arrow):
    def look_up_count(n):
        response = post_arrow("/tables/A.5/lookup?sigma=1", {"n_obs": np.full(1 + 300 * n, n)})
        return set(pa.ipc.open_stream(response.content).read_all()["upper_exact"].to_pylist())

    with ThreadPoolExecutor(64) as pool:
        found = list(pool.map(look_up_count, range(64)))
    assert found == [{poisson.upper_limit(n, sigma=1, method="classical")} for n in range(64)]


def test_optional_arguments_count_towards_the_cost(post_arrow):
    path, columns = "/poisson/upper_limit?level=0.9&background=2", {"n_obs": np.full(200_000, 3)}
    assert post_arrow(path, columns).status_code == 200
    assert "could take" in get_error(post_arrow(f"{path}&background_error=1", columns))


def test_shared_string_views_count_towards_the_body_limit(post_arrow):
    text = pa.array(["x" * 2**20], pa.string_view())
    views = pa.py_buffer(text.buffers()[1].to_pybytes() * 100)
    repeated = pa.Array.from_buffers(pa.string_view(), 100, [None, views, text.buffers()[2]])
    assert "64 MiB" in get_error(post_arrow("/tables/foreign/lookup", {"note": repeated}))
