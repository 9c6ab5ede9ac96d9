"""`boostrank bench` on movie-search, with the queries about one film as a group.

Usage: python benchmarks/movie_search.py [any option of `boostrank bench`]
"""

import sys
import tempfile
from pathlib import Path

from common import movie_rows

from boostrank.cli.main import main

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "movie-search.parquet")
        movie_rows().drop(columns=["query", "doc_id"]).to_parquet(path)
        sys.exit(main(["bench", str(path), "--groups=film", *sys.argv[1:]]))
