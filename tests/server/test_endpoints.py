import json
from math import log, sqrt

import numpy as np
import pyarrow as pa
import pytest

from countlimits import cli, combined, poisson, registry, tables

CALLS = [(f, method) for f in registry.FUNCTIONS.values() for method in f.methods or [None]]


def test_textbook_example(client):
    fields = client.get("/poisson/upper_limit?n_obs=8&background=9.8&level=0.99").json()
    assert fields.pop("upper") == pytest.approx(9.339160, abs=1e-6)
    assert fields == {"method": "cls", "n_obs": 8, "background": 9.8, "level": 0.99, "sides": 1}


@pytest.mark.parametrize(("function", "method"), CALLS, ids=[f"{f.name}-{m}" for f, m in CALLS])
def test_every_function_matches_the_library_in_every_format(client, post_arrow, function, method):
    path = "/" + function.name.replace(".", "/")
    numbers = {
        argument.name: argument.example or argument.default or 1
        for argument in function.arguments
        if argument.default is None or not argument.keyword_only
    }
    numbers |= {"alpha": 0.05} if function.sides else {}
    options = {name: choices[-1] for name, choices in function.options.items()}
    options |= {"method": method} if method else {}
    result = np.atleast_1d(function.resolve()(**numbers, **options)).tolist()
    expected = dict(zip(function.outputs, result, strict=True))
    arrays = {name: [value, None] for name, value in numbers.items()}

    single = client.get(path, params=numbers | options).json()
    as_json = client.post(path, json=arrays | options).json()
    query = "&".join(f"{name}={value}" for name, value in options.items())
    as_arrow = pa.ipc.open_stream(post_arrow(f"{path}?{query}", arrays).content).read_all()
    assert as_arrow.to_pydict() == {name: [value, None] for name, value in expected.items()}
    for name, value in expected.items():
        assert (single[name], as_json[name]) == (value, [value, None])
    assert single.get("method") == as_json.get("method") == method
    assert (as_arrow.schema.metadata or {}).get(b"method", b"").decode() == (method or "")
    if function.sides:
        assert single["sides"] == function.get_sides(method)


def test_defaults_are_reported(client):
    fields = client.get("/poisson/interval?n_obs=0").json()
    assert fields.pop("upper") == pytest.approx(1.8410216450)
    expected = {"lower": 0, "method": "cls", "background": 0, "n_obs": 0, "sigma": 1, "sides": 2}
    assert fields == expected


def test_command_line_gives_the_same_json(client, capsys):
    for command, path in (
        ("interval 3 -b 1.5 --level 0.9", "/poisson/interval?n_obs=3&background=1.5&level=0.9"),
        ("lookup A.5 --n-obs nan --sigma 1", "/tables/A.5/lookup?n_obs=nan&sigma=1"),
        ("lookup A.3 --z inf", "/tables/A.3/lookup?z=inf"),
    ):
        assert cli.main([*command.split(), "--json"]) == 0
        assert client.get(path).json() == json.loads(capsys.readouterr().out)


def test_weighted_interval_uses_neighbouring_bins(client):
    bins = {"sum_w": [[4, 0], [1, 9]], "sum_w2": [[8, 0], [1, 9]]}
    for parameters, scale in (({}, 2), ({"axis": 0}, 1), ({"empty_scale": 5}, 5)):
        fields = client.post(
            "/poisson/weighted_interval", json=bins | parameters | {"level": 0.8}
        ).json()
        assert fields["upper"][0][1] == pytest.approx(scale * log(10), rel=1e-12)
    assert "axis" in client.post("/poisson/weighted_interval", json=bins | {"axis": 5}).text


@pytest.mark.parametrize(
    ("part", "query", "value"),
    [
        ("mean", "n_obs=3", 4),
        ("mean", "n_obs=3&prior=jeffreys", 3.5),
        ("mode", "n_obs=3&background=1", 2),
        ("pdf", "n_obs=0&s=1", np.exp(-1)),
        ("cdf", "n_obs=0&background=7&s=1", 1 - np.exp(-1)),
        ("quantile", "n_obs=0&probability=0.9", log(10)),
    ],
)
def test_posterior_routes(client, part, query, value):
    assert client.get(f"/poisson/posterior/{part}?{query}").json()[part] == pytest.approx(value)


@pytest.mark.parametrize("name", tables.names())
def test_every_bundled_table_returns_every_row(post_arrow, name):
    table = tables.load(name)
    rows = table.to_arrow()
    response = post_arrow(f"/tables/{name}/lookup?strict=true", rows.select([*table.spec.axes]))
    found = pa.ipc.open_stream(response.content).read_all()
    assert found.column_names == [*table.spec.values]
    for column in found.column_names:
        np.testing.assert_array_equal(found[column], rows[column])


def test_lookup_computes_off_grid_unless_strict(client):
    assert client.get("/tables/A.5/lookup?sigma=1&n_obs=0").json()["upper"] == 1 + sqrt(0.75)
    path = "/tables/grid/lookup?n_obs=700&background=0.25"
    assert client.get(path).json()["upper"] == poisson.upper_limit(700, 0.25, level=0.9)
    response = client.get(f"{path}&strict=true")
    assert response.status_code == 422
    assert "n_obs=700" in response.json()["error"]


def test_table_without_spec_is_searched_by_any_column(client, post_arrow):
    fields = client.get("/tables/foreign/lookup", params={"energy (keV)": 2}).json()
    assert (fields["limit"], fields["note"], fields["method"]) == ("Infinity", None, None)
    assert client.post("/tables/foreign/lookup", json={"limit": [0.5]}).json()["note"] == ["<b> +1"]
    found = post_arrow("/tables/foreign/lookup", {"energy (keV)": [2, 1]})
    assert pa.ipc.open_stream(found.content).read_all()["note"].to_pylist() == [None, "<b> +1"]
    assert client.get("/tables/foreign/lookup", params={"note": "<b> +1"}).json()["limit"] == 0.5
    assert client.post("/tables/foreign/lookup", json={"note": ["<b> +1"]}).json()["limit"] == [0.5]
    assert client.get("/tables/foreign/lookup?limit=3").status_code == 422


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("/poisson/upper_limit?level=0.9", "Give n_obs"),
        ("/poisson/mean_upper_limit?level=0.9", "Give background"),
        ("/poisson/upper_limit?n_obs=1", "level, alpha and sigma"),
        ("/poisson/upper_limit?n_obs=1&level=0.9&sigma=1", "level and sigma"),
        ("/poisson/upper_limit?n_obs=1&level=90", "level must be"),
        ("/poisson/upper_limit?n_obs=1&level=5%25", "level must be"),
        ("/poisson/interval?n_obs=5.5", "n_obs must be whole"),
        ("/poisson/interval?n_obs=", "n_obs must be a number"),
        ("/poisson/interval?n_obs=%FF", "n_obs must be a number"),
        ("/poisson/interval?n_obs=1,2", "POST an array"),
        ("/poisson/interval?n_obs=1&n_obs=2", "n_obs is given twice"),
        ("/poisson/interval?n_obs=1&backgroud=2", "'backgroud'. Did you mean background?"),
        ("/poisson/interval?n_obs=1&method=fc", "no method 'fc'"),
        ("/poisson/at_most?n=1&mean=1&log=maybe", "no log 'maybe'"),
        ("/poisson/p_value?n_obs=1&background=1&level=0.9", "no parameter 'level'"),
        ("/onoff/interval?n_on=1e12&n_off=1&ratio=1", "n_on must be"),
        ("/onoff/interval?n_on=1&n_off=-1&ratio=inf", "n_off must be"),
        ("/tables/A.5/lookup?sigma=1", "Give n_obs"),
        ("/tables/A.5/lookup?n_obs=-1&sigma=1", "n_obs must be"),
        ("/tables/A.5/lookup?n_obs=1&sigma=1&z=1", "no parameter 'z'"),
    ],
)
def test_invalid_parameter_is_named(client, path, message):
    response = client.get(path)
    assert response.status_code == 400
    assert message in response.json()["error"]


@pytest.mark.parametrize(("method", "sides"), [("cls", 1), ("KBN", 2), ("bayes", 1)])
def test_lookup_on_a_method_axis(client, method, sides):
    fields = client.get(f"/tables/methods/lookup?n_obs=2&method={method}").json()
    assert fields["upper"] == poisson.upper_limit(2, level=0.9, method=method)
    assert (fields["method"], fields["sides"]) == (method.lower(), sides)


def test_method_axis_takes_arrays_and_rejects_other_names(client, post_arrow):
    path, methods = "/tables/methods/lookup?n_obs=2", ["kbn", "CLs", "profile"]
    expected = [poisson.upper_limit(2, level=0.9, method=method) for method in methods]
    assert client.post(path, json={"method": methods}).json()["upper"] == expected
    for dtype in (pa.string(), pa.large_string(), pa.string_view()):
        response = post_arrow(path, {"method": pa.array(methods, dtype)})
        assert pa.ipc.open_stream(response.content).read_all()["upper"].to_pylist() == expected
    assert client.get(f"{path}&method=bayes&strict=true").status_code == 422
    for response in (
        client.get(path),
        client.get(f"{path}&method=best"),
        client.post(path, json={"method": ["cls", 1]}),
        post_arrow(path, {"method": ["cls", None]}),
        post_arrow(path, {"method": [1]}),
    ):
        assert response.status_code == 400
        assert "method" in response.json()["error"]


def test_errors_are_reported_only_if_given(client):
    query = "n_obs=3&background=1.2&background_error=0.4&efficiency=0.85&efficiency_error=0.05"
    fields = client.get(f"/poisson/upper_limit?{query}&level=0.9").json()
    assert (fields["upper"], fields["efficiency"]) == (pytest.approx(6.617179), 0.85)
    assert "efficiency" not in client.get("/poisson/upper_limit?n_obs=3&level=0.9").json()


def test_reductions_take_bins_along_the_last_axis(client):
    model = {"n_obs": [51, 48], "background": [50, 52], "background_error": [3, 7]}
    body = model | {"signal": [[12, 11], [6, 14], [1, 9]], "level": [0.95, 0.95, 0.9]}
    limits = client.post("/combined/upper_limit", json=body).json()["upper"]
    assert limits == combined.upper_limit(**body).tolist()
    assert limits[0] == pytest.approx(1.045142, abs=1e-6)
    strata = {"counts": [0, 2, 7], "exposures": [1000, 800, 300], "weights": [5, 3, 2]}
    rate = client.post("/rates/standardised_interval?level=0.95&method=dobson", json=strata).json()
    assert rate["upper"] == pytest.approx(0.01038029, abs=1e-8)


def test_reduction_cost_counts_every_bin_of_every_result(client):
    body = {"n_obs": [1000] * 300, "background": 1000, "background_error": 100, "signal": 1}
    response = client.post("/combined/upper_limit", json=body | {"level": [0.9] * 300})
    assert response.status_code == 413
