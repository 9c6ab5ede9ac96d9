import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file

QUERIES_PER_PART = 16  # The `data` fixture has five such parts.


@pytest.fixture
def write_parts(data):
    """Return a function that writes some fifths of the queries to a LETOR file."""

    def write(parts, path):
        rows = data.take(np.isin(data.qid // QUERIES_PER_PART, parts))
        path.parent.mkdir(parents=True, exist_ok=True)
        dump_svmlight_file(rows.X, rows.y, str(path), query_id=rows.qid, zero_based=False)

    return write


@pytest.fixture
def file(write_parts, tmp_path):
    """A LETOR file of all the queries."""
    write_parts(range(5), tmp_path / "all.txt")
    return tmp_path / "all.txt"
