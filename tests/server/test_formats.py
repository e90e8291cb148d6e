import random
from decimal import Decimal

import polars as pl
import pyarrow as pa
import pytest

from countlimits import poisson

JSON = {"Content-Type": "application/json"}
ARROW = "application/vnd.apache.arrow.stream"
INTERVAL = "/poisson/interval"


def read_columns(response):
    assert response.headers["content-type"] == ARROW, response.text
    return pa.ipc.open_stream(response.content).read_all().to_pydict()


def test_query_accepts_percentage_plus_and_any_case(client):
    for level in ("99.73%25", "99.73%"):
        fields = client.get(f"{INTERVAL}?n_obs=1e+2&level={level}&method=KBN&").json()
        assert (fields["n_obs"], fields["level"], fields["method"]) == (100, 0.9973, "kbn")


def test_nan_and_infinities_round_trip(client):
    fields = client.post("/significance/sigma", json={"p": [[0, 0.5], [1, None]]}).json()
    assert fields["sigma"] == [["Infinity", 0], ["-Infinity", None]]
    back = client.post("/significance/p_value", json={"sigma": fields["sigma"]}).json()
    assert back["p_value"] == [[0, 0.5], [1, None]]
    assert client.get("/significance/sigma?p=1").json()["sigma"] == "-Infinity"
    assert client.post("/significance/sigma", json={"p": None}).json()["sigma"] is None


def test_json_arrays_broadcast_with_query(client):
    body = {"n_obs": [[0], [5]], "background": [0, 1, 2]}
    fields = client.post("/poisson/upper_limit?sigma=2", json=body).json()
    assert fields["upper"] == poisson.upper_limit(**body, sigma=2).tolist()
    assert client.post(INTERVAL, json={"n_obs": []}).json()["upper"] == []


def test_byte_order_mark_and_charset_are_ignored(client):
    headers = {"Content-Type": "Application/JSON; charset=utf-8"}
    response = client.post(INTERVAL, content=b'\xef\xbb\xbf{"n_obs": 3}\r\n', headers=headers)
    assert response.json() == client.get(f"{INTERVAL}?n_obs=3").json()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("", "not JSON"),
        ('{"n_obs": [NaN]}', "Missing is null"),
        ("[1]", "must be an object"),
        ('{"n_obs": [1, true]}', "n_obs[1] is true"),
        ('{"n_obs": [[1, "5"]]}', 'n_obs[0, 1] is "5"'),
        ('{"n_obs": {"a": 1}}', "n_obs is an object"),
        ('{"n_obs": [[1], [2, 3]]}', "n_obs must be a rectangular"),
        ('{"n_obs": [[[1, 2]], [[1]], 3]}', "n_obs must be a rectangular"),
        ('{"n_obs": ' + "[" * 500 + "]" * 500 + "}", "n_obs must be a rectangular"),
        ('{"n_obs": [1, 2.5]}', "n_obs[1] is 2.5"),
        ('{"n_obs": [1, 2], "background": [1, 2, 3]}', "n_obs (2,), background (3,)"),
        ('{"n_obs": 1, "method": ["cls"]}', "method takes one value"),
        ('{"n_obs": 1, "sigma": 1}', "sigma is given twice"),
        ('{"counts": 1}', "no parameter 'counts'"),
    ],
    ids=lambda text: text[:40],
)
def test_invalid_json_is_explained(client, body, message):
    response = client.post(f"{INTERVAL}?sigma=2", content=body, headers=JSON)
    assert response.status_code == 400
    assert message in response.json()["error"]


def test_unsupported_content_type(client):
    response = client.post(INTERVAL, data={"n_obs": 1})
    assert response.status_code == 415
    assert "application/json" in response.json()["error"]


@pytest.mark.parametrize("dtype", ["uint8", "int32", "int64", "uint64", "float32", "float64"])
def test_arrow_numeric_types_and_batches(post_arrow, dtype):
    counts = pa.array([255, None, 0], dtype)
    upper = read_columns(post_arrow(INTERVAL, {"n_obs": counts}, batch_rows=2))["upper"]
    assert upper == [poisson.interval(255).upper, None, poisson.interval(0).upper]
    assert read_columns(post_arrow(INTERVAL, {"n_obs": counts[:0]}))["upper"] == []


def test_decimals_become_the_nearest_doubles(post_arrow):
    found = read_columns(
        post_arrow("/gaussian/interval?std=1&sigma=0", {"mean": [Decimal("0.9973")]})
    )
    assert found["upper"] == [0.9973]


def test_data_frames_need_no_conversion(client, post_arrow):
    expected = poisson.interval([3, 4, 9]).upper.tolist()
    frame = pa.table({"n_obs": [3, 4, 0, 9]}).to_pandas().iloc[[0, 1, 3]]
    assert read_columns(post_arrow(INTERVAL, frame))["upper"] == expected
    body = pl.DataFrame({"n_obs": [3, 4, 9]}).write_ipc_stream(None).getvalue()
    response = client.post(INTERVAL, content=body, headers={"Content-Type": ARROW})
    assert pl.read_ipc_stream(response.content)["upper"].to_list() == expected


def test_accept_selects_the_other_format(client, post_arrow):
    upper, arrow = [poisson.interval(3).upper], {"Accept": ARROW}
    assert read_columns(client.get(f"{INTERVAL}?n_obs=3", headers=arrow))["upper"] == upper
    assert read_columns(client.post(INTERVAL, json={"n_obs": [3]}, headers=arrow))["upper"] == upper
    as_json = post_arrow(INTERVAL, {"n_obs": [3]}, headers={"Accept": "application/json"})
    assert as_json.json()["upper"] == upper
    assert client.post(INTERVAL, json={"n_obs": [[3]]}, headers=arrow).status_code == 400


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        ({"n_obs": ["1"]}, {}, "n_obs must be numbers"),
        ({"n_obs": [True]}, {}, "n_obs must be numbers"),
        ({"n_obs": [2**63 - 1]}, {}, "n_obs must be whole"),
        ({"n_obs": [1], "name": ["a"]}, {}, "no parameter 'name'"),
        ({"n_obs": [1], "method": ["cls"]}, {}, "method goes in the URL"),
        (pa.table([[1], [2]], names=["n_obs"] * 2), {}, "n_obs is given twice"),
        ({"n_obs": [1] * 99}, {"compression": "zstd"}, "uncompressed"),
        ({"n_obs": [1] * 99}, {"compression": "lz4"}, "uncompressed"),
        ({"n_obs": [1]}, {"metadata_version": pa.ipc.MetadataVersion.V4}, "Arrow 1.0"),
        ({"n_obs": [1] * 99}, {"modify_body": lambda body: body[:-50]}, "cut short"),
        ({"n_obs": [1]}, {"modify_body": lambda body: b""}, "not an Arrow"),
        ({"n_obs": [1]}, {"modify_body": lambda body: b"ARROW1\0\0" + body}, "stream format"),
    ],
)
def test_invalid_arrow_is_explained(post_arrow, table, settings, message):
    response = post_arrow(INTERVAL, table, **settings)
    assert response.status_code == 400
    assert message in response.json()["error"]


def test_corrupt_stream_is_never_a_server_error(post_arrow):
    rng = random.Random(7)

    def corrupt_bytes(body):
        body = bytearray(body)
        for _ in range(rng.randint(1, 3)):
            body[rng.randrange(len(body))] = rng.choice([0, 1, 127, 255, rng.randrange(256)])
        return bytes(body)

    table = {"n_obs": [1, None, 3], "background": [0.5, 1, 2]}
    statuses = {
        post_arrow(INTERVAL, table, modify_body=corrupt_bytes).status_code for _ in range(600)
    }
    assert {200, 400} <= statuses <= {200, 400, 413}


@pytest.mark.parametrize(
    ("accept", "expected"),
    [
        ("*/*", "application/json"),
        ("text/html", "application/json"),
        ("text/html,application/xml;q=0.9,*/*;q=0.8", "application/json"),
        (f"{ARROW};q=0", "application/json"),
        (f"{ARROW};q=0.5, application/json", "application/json"),
        (f"{ARROW};q=0.5, application/*", "application/json"),
        (f"{ARROW}, application/json", "application/json"),
        (f"{ARROW};q=high, application/json;q=0.1", ARROW),
        (f"application/json; charset=utf-8; Q=0.2, {ARROW.upper()} ;q=0.3", ARROW),
        ("application/json;q=0, */*", ARROW),
        (f"*/*, {ARROW}", ARROW),
    ],
)
def test_accept_weights_select_the_format(client, accept, expected):
    headers = {"Accept": accept}
    for response in (
        client.get(f"{INTERVAL}?n_obs=3", headers=headers),
        client.post(INTERVAL, json={"n_obs": [3]}, headers=headers),
    ):
        assert (response.headers["content-type"], response.headers["vary"]) == (expected, "Accept")


def test_accept_that_excludes_both_formats(client):
    assert client.get(f"{INTERVAL}?n_obs=3", headers={"Accept": "*/*;q=0"}).status_code == 406


def test_only_a_confidence_may_be_a_percentage(client):
    assert client.post(INTERVAL, json={"n_obs": 1, "level": "90%"}).json()["level"] == 0.9
    assert client.get(f"{INTERVAL}?n_obs=1&alpha=5%25").json()["alpha"] == 0.05
    assert client.get(f"{INTERVAL}?n_obs=1&background=5%25").status_code == 400
