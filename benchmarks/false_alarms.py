"""How often `compare` calls two equally good systems different, on synthetic data."""

import argparse

import numpy as np
import pandas as pd
from common import print_row

import boostrank as br

N_TERMS = 40
PROPENSITIES = 1 / np.arange(1, 11)
N_QUERIES = 1000
METRICS = ["ndcg@10", "mrr", "hit_rate@1"]


def alarms(lists_per_term: int, seed: int) -> list[bool]:
    """Return the verdicts of the t-test without groups, and of both tests with them."""
    data = br.make_ranking(N_TERMS, random_state=seed)
    log = br.simulate_clicks(
        data.y, data.X[:, 7], qid=data.qid, model="position", sessions=lists_per_term
    )
    rng = np.random.default_rng(seed + 1000)
    systems = {name: (data.y + 2 * rng.standard_normal(len(data.y)))[log["row"]] for name in "ab"}
    clicks = {"qid": log["session"], "position": log["position"], "propensities": PROPENSITIES}
    results = [
        br.compare(systems, log["click"], **clicks),
        br.compare(systems, log["click"], groups=log["qid"], **clicks),
        br.compare(systems, log["click"], groups=log["qid"], test="randomization", **clicks),
    ]
    return [result.table.at["b", "significant"] for result in results]


def review_alarms(n_segments: int, seed: int) -> list[bool]:
    """Return whether any test finds a difference, before and after correction, and `is_worse`."""
    rng = np.random.default_rng(seed)
    qid = np.repeat(np.arange(N_QUERIES), 10)
    y = rng.choice(3, len(qid), p=[0.7, 0.2, 0.1])
    shared = y + rng.standard_normal(len(y))  # Two models of the same data agree on most queries.
    systems = {name: shared + 0.3 * rng.standard_normal(len(y)) for name in "ab"}
    popularity = 1 / np.arange(1, n_segments + 1)
    segments = rng.choice(n_segments, N_QUERIES, p=popularity / popularity.sum())[qid]
    result = br.compare(systems, y, qid=qid, metric=METRICS, segments=segments, n_jobs=1)
    tests = pd.concat([result.table, result.by_segment])
    return [(tests["p_value"] < 0.05).any(), tests["significant"].any(), result.is_worse("b")]


def print_reviews(n_reviews: int) -> None:
    print_row("Segments", "Uncorrected", "Corrected", "`is_worse`", header=True)
    for n_segments in (3, 20, 100):
        rates = np.mean([review_alarms(n_segments, seed) for seed in range(n_reviews)], axis=0)
        print_row(n_segments, *(f"{rate:.1%}" for rate in rates))


def print_logs(n_logs: int) -> None:
    print_row(
        "Lists per term",
        "Without `groups=`",
        "t-test with it",
        "Randomization test with it",
        header=True,
    )
    for lists_per_term in (20, 200):
        rates = np.mean([alarms(lists_per_term, seed) for seed in range(n_logs)], axis=0)
        print_row(lists_per_term, *(f"{rate:.1%}" for rate in rates))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--logs", type=int, default=1000, help="click logs, with and without groups"
    )
    parser.add_argument("--reviews", type=int, default=400, help="comparisons by segment")
    args = parser.parse_args()
    if args.logs:
        print_logs(args.logs)
    if args.reviews:
        print_reviews(args.reviews)
