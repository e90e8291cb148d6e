import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from countlimits import tables
from countlimits.tables.building import manifest

VERSION_0_1_FILES = Path(__file__).with_name("version-0.1")
SPEC = 'title = "{}"\n[axes]\nn_obs = "0:3"\nlevel = 0.9\n[values]\nupper = "poisson.upper_limit"\n'


def read_files(directory="tables"):
    return {path.name: path.read_bytes() for path in Path(directory).iterdir() if path.is_file()}


@pytest.fixture
def build(run_command):
    def build(title="First", status=0):
        Path("mine.toml").write_text(SPEC.format(title))
        return run_command("build mine.toml 5.2", status)

    return build


def test_build_writes_the_named_tables_with_index_and_handbook(build):
    build()
    suffixes = ("parquet", "csv", "tex", "html")
    expected = {f"{name}.{suffix}" for name in ("mine", "5.2") for suffix in suffixes}
    assert read_files().keys() == {*expected, "index.html", "handbook.tex", manifest.MANIFEST_NAME}
    assert tables.load("tables/mine.parquet").lookup(n_obs=0).upper == pytest.approx(np.log(10))
    assert all(b"First" in read_files()[name] for name in ("index.html", "handbook.tex"))


def test_rebuild_replaces_earlier_output_and_keeps_other_files(build):
    build()
    Path("tables/notes.txt").write_text("mine")
    build("Second")
    assert b"Second" in read_files()["mine.tex"]
    assert read_files()["notes.txt"] == b"mine"


def test_output_of_an_earlier_build_of_other_tables_is_remembered(build, run_command):
    build()
    run_command("build 5.1")
    build("Second")
    assert b"Second" in read_files()["mine.tex"]


@pytest.mark.parametrize(
    "name", ["mine.tex", "index.html", "handbook.tex", "5.2.csv", "5.2.parquet"]
)
@pytest.mark.parametrize("is_edited_output", [False, True])
def test_user_file_prevents_all_writes(build, name, is_edited_output):
    if is_edited_output:
        build()
    Path("tables").mkdir(exist_ok=True)
    with Path("tables", name).open("ab") as stream:
        stream.write(b"% my own text\n")
    before = read_files()
    assert f"would replace {name} in tables" in build("Second", status=2)
    assert read_files() == before


def test_directory_with_an_output_name_prevents_all_writes(build):
    Path("tables/mine.tex").mkdir(parents=True)
    assert "mine.tex" in build(status=2)
    assert not read_files()


def test_interrupted_build_can_be_repeated(build, monkeypatch):
    def open_or_interrupt(path):
        if path.name == "mine.tex":
            raise KeyboardInterrupt
        return open_atomic(path)

    build()
    open_atomic = manifest.open_atomic
    with monkeypatch.context() as patch:
        patch.setattr(manifest, "open_atomic", open_or_interrupt)
        build("Second", status=130)
    build("Third")
    assert b"Third" in read_files()["mine.html"]


def scale_version_0_1_values(factor):
    rows = pq.read_table("tables/5.2.parquet")
    name = rows.column_names[-1]
    scaled = pa.array(rows[name].to_numpy() * factor)
    rows = rows.set_column(rows.num_columns - 1, name, scaled)
    with pq.ParquetWriter("tables/5.2.parquet", rows.schema, store_schema=False) as writer:
        writer.write_table(rows)
        writer.add_key_value_metadata(rows.schema.metadata)
    tables.load("tables/5.2.parquet").write("tables/5.2.csv")


@pytest.mark.parametrize("factor", [None, 1 + 1e-14], ids=["same machine", "other machine"])
def test_output_of_version_0_1_is_replaced(build, factor):
    shutil.copytree(VERSION_0_1_FILES, "tables")
    if factor:
        scale_version_0_1_values(factor)
    build()
    assert Path("tables/5.2.tex").read_text("utf-8") == tables.load("5.2").to_latex()


def test_edited_output_of_version_0_1_is_kept(build):
    shutil.copytree(VERSION_0_1_FILES, "tables")
    scale_version_0_1_values(1.000001)
    Path("tables/5.2.tex").write_bytes(read_files()["5.2.tex"].replace(b"caption", b"caption*"))
    assert "5.2.parquet, 5.2.csv, 5.2.tex" in build(status=2)


@pytest.mark.parametrize("name", ["handbook", "index", "../outside", "5.2"])
def test_invalid_table_name_writes_nothing(run_command, name):
    Path("mine.toml").write_text(f'name = "{name}"\n{SPEC}')
    assert name in run_command("build mine.toml 5.2", status=2)
    assert list(Path().iterdir()) == [Path("mine.toml")]


def test_input_is_never_an_output(build, run_command):
    build()
    assert "is the input" in run_command("build tables/mine.parquet", status=2)


def test_build_succeeds_over_the_committed_tables(run_command):
    """The README's first command runs in a checkout."""
    shutil.copytree(Path(__file__).parents[3] / "tables", "tables")
    assert f"Wrote {len(tables.names())} tables" in run_command("build")
