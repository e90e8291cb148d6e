import asyncio
import io
import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

import httpx
import pyarrow.parquet as pq
import pytest
from openapi_spec_validator import validate
from starlette.applications import Starlette
from starlette.routing import Mount

from countlimits import registry, tables
from countlimits.server import create_app


def get_first_keys(table_name):
    if table_name not in tables.names():
        return {"foreign": {"limit": 0.5}, "methods": {"n_obs": 0, "method": "kbn"}}.get(table_name)
    return {name: points[0] for name, points in tables.load(table_name).axes.items()}


def test_openapi_document_is_valid_and_every_path_responds(client):
    document = client.get("/openapi.json").json()
    validate(document)
    paths = document["paths"]
    assert {"/" + name.replace(".", "/") for name in registry.FUNCTIONS} < paths.keys()
    assert {f"/tables/{name}/lookup" for name in (*tables.names(), "grid")} < paths.keys()
    for path, operations in paths.items():
        parameters = operations["get"]["parameters"]
        names = [parameter["name"] for parameter in parameters]
        function = registry.FUNCTIONS.get(path[1:].replace("/", "."))
        examples = {arg.name: arg.example for arg in function.arguments} if function else {}
        required = [parameter["name"] for parameter in parameters if parameter["required"]]
        query = {name: examples.get(name) or 1 for name in required}
        query |= {name: 0.9 for name in ("level", "power") if name in names}
        if path.startswith("/tables/"):
            query = get_first_keys(path.split("/")[2]) or query
        assert client.get(path, params=query).status_code == 200, path


def test_table_list(client):
    table_list = client.get("/tables").json()
    assert table_list.keys() == {*tables.names(), "grid", "methods", "foreign"}
    assert (table_list["A.5"]["axes"], table_list["A.5"]["rows"]) == (["n_obs", "sigma"], 303)
    assert table_list["foreign"]["columns"] == ["energy (keV)", "limit", "note"]


def test_reference_site_links_resolve(client):
    def get_links(page):
        return set(re.findall(r'<a href="([^"#:]+)"', client.get(f"/tables/{page}").text))

    assert get_links("") == {f"{name}.html" for name in (*tables.names(), "grid", "methods")}
    for link in get_links("") | get_links("A.5.html") | get_links("grid.html"):
        assert client.get(f"/tables/{link}").status_code == 200
    table = tables.load("A.5")
    assert client.get("/tables/A.5.tex").text == table.to_latex()
    download = io.BytesIO(client.get("/tables/A.5.parquet").content)
    assert pq.read_table(download).to_pydict() == table.to_arrow().to_pydict()


def test_request_cannot_name_a_file(client, table_directory, monkeypatch):
    monkeypatch.chdir(table_directory)
    for name in (
        "unserved",
        "unserved.parquet",
        str(table_directory / "unserved.parquet"),
        "../unserved",
    ):
        escaped = quote(name, safe="")
        for path in (f"/tables/{escaped}/lookup?n_obs=0&background=0", f"/tables/{escaped}"):
            assert client.get(path).status_code == 404
    assert client.get("/", params={"style": "unserved.parquet"}).status_code == 400
    assert client.get("/", params={"template": "unserved.parquet"}).status_code == 400


def test_unknown_path_and_method_errors(client):
    assert "no table 'A.9'" in client.get("/tables/A.9/lookup").json()["error"]
    assert "/poisson/upper_limit?" in client.get("/poisson/upper-limit").json()["error"]
    assert client.delete("/poisson/interval").headers["allow"] == "GET, HEAD, POST"
    assert client.post("/tables").status_code == 405
    assert client.head("/poisson/interval?n_obs=1").status_code == 200


def test_host_header_must_be_loopback(client):
    for host, status in (("localhost:1", 200), ("[::1]:1", 200), ("other.invalid", 400)):
        assert client.get("/tables", headers={"Host": host}).status_code == status


def test_table_names_must_be_unique():
    def generate_table(**name):
        return tables.generate(n_obs=[0, 1], level=0.9, **name)

    with pytest.raises(ValueError, match="needs a name"):
        create_app([generate_table()])
    with pytest.raises(ValueError, match="Two tables are named Mine"):
        create_app([generate_table(name="mine"), generate_table(name="Mine")])


def test_documented_examples_run(client, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    manual = (Path(__file__).parents[2] / "docs" / "server.md").read_text(encoding="utf-8")
    manual = manual.replace("http://127.0.0.1:8000", str(client.base_url).rstrip("/"))
    manual = manual.replace("\\\n  ", "")
    calls = re.findall(r"^curl (?:--json '(.*)' )?'(.*)'\n# (.*)", manual, re.MULTILINE)
    assert len(calls) == manual.count("\ncurl ")
    rounded = {"parse_float": lambda text: round(float(text), 12)}
    for body, url, expected in calls:
        response = client.post(url, json=json.loads(body)) if body else client.get(url)
        assert json.loads(response.text, **rounded) == json.loads(expected, **rounded)
    names = {}
    exec(re.search(r"```py\n(.*?)```", manual, re.DOTALL)[1], names)
    assert names["limits"]["upper"].to_pylist() == pytest.approx([4.605170, 9.339160])


def send_requests(app, *requests):
    """Return the responses to (method, URL, headers) triples, without a socket."""

    async def send_all():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as client:
            return [
                await client.request(verb, url, headers=headers) for verb, url, headers in requests
            ]

    with ThreadPoolExecutor(1) as pool:  # Playwright may have a loop running in this thread.
        return pool.submit(asyncio.run, send_all()).result()


def test_app_can_be_mounted():
    outer = Starlette(routes=[Mount("/limits", create_app(hosts=["*"]))])
    paths = ("gaussian/below?z=0", "tables/A.3/lookup?z=0", "tables/A.9/lookup")
    requests = [("GET", f"http://other.invalid/limits/{path}", {}) for path in paths]
    function, lookup, missing = (response.json() for response in send_requests(outer, *requests))
    assert function["below"] == lookup["probability"] == 0.5
    assert "no table 'A.9'" in missing["error"]


def test_cors_is_off_by_default(client):
    headers = {"Origin": "https://example.invalid", "Access-Control-Request-Method": "POST"}
    for method in ("GET", "OPTIONS"):
        response = client.request(method, "/gaussian/below?z=0", headers=headers)
        assert "access-control-allow-origin" not in response.headers


def test_cors_allows_only_the_listed_origins():
    url, origin = "http://localhost/gaussian/below?z=0", "https://example.invalid"
    preflight = {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "content-type",
    }
    *allowed, other = send_requests(
        create_app(cors_origins=["https://Example.invalid/"]),
        ("GET", url, {"Origin": origin}),
        ("GET", f"{url}x", {"Origin": origin}),
        ("OPTIONS", url, {"Origin": origin, **preflight}),
        ("GET", url, {"Origin": "https://other.invalid"}),
    )
    assert [response.status_code for response in allowed] == [200, 400, 200]
    assert {response.headers["access-control-allow-origin"] for response in allowed} == {origin}
    assert allowed[0].headers["vary"] == "Accept, Origin"
    assert "access-control-allow-origin" not in other.headers


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"cors_origins": ["example.invalid"]}, "not an origin"),
        ({"cors_origins": ["https://example.invalid/page"]}, "not an origin"),
        ({"hosts": ["example.invalid:80"]}, "not a host name"),
        ({"hosts": ["a.*.invalid"]}, "not a host name"),
    ],
)
def test_malformed_hosts_and_origins_raise(keywords, message):
    with pytest.raises(ValueError, match=message):
        create_app(**keywords)


def test_responses_do_not_reveal_file_paths(client, table_directory):
    for path in (
        "",
        "/grid.html",
        "/grid/lookup?n_obs=9&background=0&strict=true",
        "/foreign/lookup?limit=3",
        "/foreign/lookup",
    ):
        assert table_directory.name not in client.get(f"/tables{path}").text


def test_directory_with_a_bundled_name_is_not_served(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tables.sweep("kbn", n_obs=[0, 1], level=0.9, method="jeffreys")
    (response,) = send_requests(create_app(), ("GET", "http://localhost/tables", {}))
    assert response.json()["kbn"]["method"] == "kbn"
