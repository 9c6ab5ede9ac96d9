"""`Ranker()` beside carefully run peers, and `auto` beside the built-ins, on seven real sets.

docs/quality.md describes the protocol.
"""

import inspect
from collections.abc import Sequence
from functools import partial

import careful_peers
from common import print_row
from quality_runs import SetResults, System, argument_parser, ours, print_leads, print_seconds
from real_sets import real_set

DEFAULT = "`Ranker()`"
TIMED_PEER = "LightGBM `lambdarank`"
BUILT_INS = {
    "lightgbm": ("lambdarank", "rank_xendcg", "regression"),
    "xgboost": ("rank:ndcg",),
}


def beside_peers(sets: Sequence[str], seeds: Sequence[int]) -> None:
    code = inspect.getsource(careful_peers)
    systems = {DEFAULT: ours()}
    for peer in careful_peers.PEERS:
        systems[peer] = System(partial(careful_peers.run_peer, peer), (peer, code))
    results = {name: SetResults(name, systems, seeds) for name in sets}

    print("\nTest NDCG@10 x 100, and its standard deviation over the seeds.\n")
    print_row("", *results, header=True)
    rows = [each.compared(DEFAULT, TIMED_PEER) for each in results.values()]
    print_row(DEFAULT, *(f"{100 * row['mean']:.2f} ± {100 * row['seed_std']:.2f}" for row in rows))
    pairs = {f"over {peer}": (DEFAULT, peer) for peer in careful_peers.PEERS}
    print_leads(f"The lead of {DEFAULT}", results, pairs)
    print_seconds(results, [DEFAULT, TIMED_PEER])


def with_text(sets: Sequence[str], seeds: Sequence[int]) -> None:
    systems = {"with": ours(), "without": ours(with_text=False)}
    results = {name: SetResults(name, systems, seeds) for name in sets if real_set(name).text}
    if results:
        print_leads("The gain from text columns", results, {DEFAULT: ("with", "without")})


def with_equal_trees(sets: Sequence[str], seeds: Sequence[int]) -> None:
    systems = {"lightgbm": ours(), "xgboost": ours(backend="xgboost")}
    pairs = {}
    for host, objectives in BUILT_INS.items():
        for objective in objectives:
            name = f"{host}:{objective}"
            # Or regression would stop by its loss.
            systems[name] = ours(objective=name, eval_metric="ndcg@10")
            pairs[f"over `{name}`"] = (host, name)
    results = {name: SetResults(name, systems, seeds) for name in sets}
    print_leads("The lead of `auto`, on the same host and with equal trees", results, pairs)
    hosts = {'`Ranker(backend="xgboost")`': ("xgboost", "lightgbm")}
    print_leads(f"The lead over {DEFAULT}", results, hosts)


TABLES = {"peers": beside_peers, "text": with_text, "objective": with_equal_trees}

if __name__ == "__main__":
    parser = argument_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=TABLES, default=list(TABLES))
    args = parser.parse_args()
    for table in args.only:
        TABLES[table](args.sets, args.seeds)
