import io
from math import inf, nan

import openpyxl
import pyarrow as pa
import pytest

from countlimits.rendering import ColumnInfo
from tests.rendering.sheets import write_dataset


def test_numbers_are_numbers_and_text_is_text():
    data = {
        "=id": ["007", "=1+1", "http://example.org"],
        "gaia": [4295806720000000001, 1, None],
        "n": [3, None, -1],
        "limit": [2.302585092994, nan, -inf],
        "single": pa.array([0.1, 1, 2], pa.float32()),
        "detected": [True, False, None],
    }
    infos = {"limit": ColumnInfo("ct", "=Upper limit", digits=4)}
    options = {"headers": {"n": r"\(n_1\)"}, "decimals": 2, "notes": "=A1"}
    content = write_dataset(data, "excel", infos, options=options, caption="Sources")
    workbook = openpyxl.load_workbook(io.BytesIO(content))
    assert list(workbook["Data"].values) == [
        ("=id", "gaia", "n₁", "limit", "single", "detected"),
        ("007", "4295806720000000001", 3, 2.302585092994, 0.1, True),
        ("=1+1", "1", None, None, 1, False),
        ("http://example.org", None, -1, "-inf", 2, None),
    ]
    assert workbook["Data"]["D2"].number_format == "0.00"
    cells = [cell for worksheet in workbook for row in worksheet.rows for cell in row]
    assert not any(cell.data_type == "f" or cell.hyperlink for cell in cells)
    notes = list(workbook["Notes"].values)
    assert [row[0] for row in notes[:2]] == ["Sources", "=A1"]
    assert ("limit", "ct", "=Upper limit") in notes


@pytest.mark.parametrize(
    ("data", "message"),
    [({"x": pa.nulls(1_048_576)}, "1,048,575 rows"), ({"x": ["a" * 32_768]}, "32,767 characters")],
)
def test_data_past_excels_limits_raises(data, message):
    with pytest.raises(ValueError, match=message):
        write_dataset(data, "excel")
