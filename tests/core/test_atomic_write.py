"""A file is written whole or not at all."""

import pytest

from boostrank.core.atomic_write import replacing, write_atomically


def test_a_failed_write_keeps_the_old_file(tmp_path):
    write_atomically(tmp_path / "file", "old")
    with pytest.raises(KeyError), replacing(tmp_path / "file") as draft:
        draft.write_text("half")
        raise KeyError
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
