"""What each kind of text column does to `Ranker()`, on synthetic queries.

Each model trains on the earlier queries and is tested on 1,000 later ones.
"""

import argparse

import numpy as np
import pandas as pd
from common import print_row

import boostrank as br

KINDS = ("row id", "query-level", "drifting 40", "drifting 300", "rare", "noise 30", "many", "few")
ENCODINGS = ("drop", "categories", "auto")
QUERY_SIZE = 20
N_TEST_QUERIES = 1000
QUERIES_PER_REGIME = 100


def text_and_effect(
    kind: str, qid: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray | float]:
    """Return each row's value, and what that adds to its relevance."""
    n_rows = len(qid)
    if kind == "row id":
        return np.arange(n_rows), 0.0
    if kind == "query-level":
        return rng.integers(200, size=qid.max() + 1)[qid], 0.0
    if kind == "rare":
        return rng.zipf(1.2, n_rows) % 5000, 0.0
    if kind == "noise 30":
        return rng.integers(30, size=n_rows), 0.0
    if kind.startswith("drifting"):
        n_values = int(kind.split()[1])
        values = rng.integers(n_values, size=n_rows)
        regime = qid // QUERIES_PER_REGIME
        return values, rng.normal(size=(regime.max() + 1, n_values))[regime, values]
    n_values = 500 if kind == "many" else 6
    values = rng.integers(n_values, size=n_rows)
    return values, rng.normal(size=n_values)[values]


def make_rows(kind: str, n_queries: int, seed: int) -> pd.DataFrame:
    """Return eight numeric features, a text column, ``qid`` and grades from 0 to 3."""
    rng = np.random.default_rng(seed)
    qid = np.repeat(np.arange(n_queries), QUERY_SIZE)
    X = rng.normal(size=(len(qid), 8))
    noise = rng.normal(size=len(qid))
    values, effect = text_and_effect(kind, qid, rng)
    relevance = 0.6 * X[:, 0] + 0.4 * X[:, 1] * X[:, 2] + 0.3 * X[:, 3] + 0.6 * effect + noise
    labels = np.digitize(relevance, [0.5, 1.3, 2.1])
    text = [f"v{value}" for value in values]
    return pd.DataFrame(X).add_prefix("x").assign(text=text, qid=qid, label=labels)


def measure(kind: str, n_queries: int, n_seeds: int) -> list[str]:
    """Return the score without the column, each encoding's gain, and what "auto" chose."""
    points = np.zeros(len(ENCODINGS))
    chosen = set()
    for seed in range(n_seeds):
        rows = make_rows(kind, n_queries + N_TEST_QUERIES, seed)
        train = rows[rows["qid"] < n_queries]
        test = rows[rows["qid"] >= n_queries]
        for index, encoding in enumerate(ENCODINGS):
            model = br.Ranker(text_encoding=encoding, qid_column="qid", n_jobs=1, random_state=seed)
            model.fit(train.drop(columns="label"), train["label"])
            points[index] += 100 * model.score(test, test["label"]) / n_seeds
            if encoding == "auto":
                chosen.add(model.text_encodings_["text"])
    gains = [f"{gain:+.2f}" for gain in points[1:] - points[0]]
    return [f"{points[0]:.2f}", *gains, " or ".join(sorted(chosen))]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--queries", nargs="+", type=int, default=[150, 2000])
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    print_row(
        "Column", "Queries", "Without it", "As categories", "By default", "Choice", header=True
    )
    for kind in KINDS:
        for n_queries in args.queries:
            print_row(kind, str(n_queries), *measure(kind, n_queries, args.seeds))
