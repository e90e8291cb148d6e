import pytest

from countlimits import tables
from countlimits.tables.lookup import stored


@pytest.fixture(params=["generated", "read whole", "read by row group"])
def make_table(request, tmp_path, monkeypatch):
    """Return a factory of tables with each type of source."""

    def make_table(table=None, **axes):
        table = table or tables.generate(**axes)
        if request.param == "generated":
            return table
        if request.param == "read by row group":
            monkeypatch.setattr(stored, "MAX_IN_MEMORY_VALUES", 0)
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.parquet"
        table.write(path)
        return tables.load(path)

    return make_table
