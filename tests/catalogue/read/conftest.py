import pytest

from countlimits.catalogue import analyse


@pytest.fixture
def analyse_content(tmp_path):
    """Return a function that saves text or bytes as a file, and analyses that file."""

    def analyse_content(content, name="in.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return analyse(path, **{"n_obs": "counts", "background": "bkg", **options})

    return analyse_content
