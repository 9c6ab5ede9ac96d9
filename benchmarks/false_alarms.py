"""How often `compare` calls two equally good systems different, on synthetic click logs."""

import argparse

import numpy as np
from common import print_row

import boostrank as br

N_TERMS = 40
PROPENSITIES = 1 / np.arange(1, 11)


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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=int, default=1000)
    n_logs = parser.parse_args().logs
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
