"""Rewrite the header of a format-1 model file as one of format 2.

Format 1 was keyed on the classes and attributes of the first release. This goes from JSON to JSON,
so it holds however those have been renamed since.
"""

from boostrank.estimators.saving.json_values import Json, kind_and_content

_KIND_OF_CLASS = {
    "Auto": "auto",
    "Blend": "blend",
    "MSE": "mse",
    "Logistic": "logistic",
    "Multiclass": "multiclass",
    "QueryMSE": "query_mse",
    "ListNet": "listnet",
    "XENDCG": "xendcg",
    "RankNet": "ranknet",
    "RankSVM": "ranksvm",
    "LambdaRank": "lambdarank",
    "LambdaLoss": "lambdaloss",
    "YetiRank": "yetirank",
    "PairObjective": "pair_objective",
    "AllPairs": "all_pairs",
    "TopK": "top_k",
    "LambdaEx": "lambda_ex",
    "SampledPairs": "sampled_pairs",
    "NoisyNeighbours": "noisy_neighbours",
    "Metric": "metric",
    "Conventions": "conventions",
}
_RESULT_OF_ATTRIBUTE = {
    "backend_": "backend",
    "objective_": "objective",
    "settings_": "settings",
    "relative_": "relative_features",
    "best_iteration_": "best_iteration",
    "evals_result_": "evals_result",
    "propensities_": "propensities",
}


def as_format_2(header: Json) -> Json:
    """Return the header that says the same in format 2. It has no probes and no host's version."""
    return {**header, "stages": [_stage(stage) for stage in header["stages"]]}


def _stage(stage: Json) -> Json:
    params = _fields(stage["params"])
    del params["callbacks"]  # It was always null.
    attributes = _fields(stage["results"])
    results = {_RESULT_OF_ATTRIBUTE[name]: value for name, value in attributes.items()}
    results["metric"] = None  # It was not recorded.
    return {
        "params": params,
        "results": results,
        "schema": _fields(stage["schema"]),
        "read_as": {},
        "model_bytes": stage["model_bytes"],
    }


def _fields(saved: Json) -> dict[str, Json]:
    """Return named fields, which format 1 wrote as it did any dict, as a JSON object."""
    return {name: _value(value) for name, value in saved["dict"]}


def _value(saved: Json) -> Json:
    if isinstance(saved, list):
        return [_value(item) for item in saved]
    if not isinstance(saved, dict):
        return saved
    name, content = kind_and_content(saved)
    if name in ("array", "dict", "tuple"):
        return {name: _value(content)}
    kind = _KIND_OF_CLASS[name]
    options = _fields(content)
    if options.get("gain") == "exp":  # That was the default gain's name.
        options["gain"] = "grades"
    if kind == "pair_objective":
        options = _without_ignored_options(options)
    return {kind: options}


def _without_ignored_options(options: dict[str, Json]) -> dict[str, Json]:
    """Drop the options that a `PairObjective` ignored then, and refuses now."""
    ignored = set()
    if options["weighting"] != "ndcg":
        ignored.add("gain")
        if options["selection"] is not None:
            ignored.add("k")
    if options["weighting"] is None and _takes_every_pair(options):
        ignored.add("noise")  # It shakes the ranks, and nothing depended on them.
    return {name: value for name, value in options.items() if name not in ignored}


def _takes_every_pair(options: dict[str, Json]) -> bool:
    if options["selection"] is None:
        return options["k"] is None
    kind, selection = kind_and_content(options["selection"])
    if kind in ("top_k", "lambda_ex"):
        return selection["k"] is None
    return kind == "all_pairs"
