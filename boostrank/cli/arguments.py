"""The command line's grammar. It imports nothing heavy, so ``--help`` is instant."""

import argparse
import json
from typing import NoReturn

from boostrank import __version__

ROLES = {
    "qid": "query ids, or several columns such as user,week (default: qid or query_id)",
    "label": "labels (default: label, grade or relevance)",
    "weight": "row weights",
    "position": "display ranks from 1, to correct clicks for",
    "groups": "a unit of several queries, such as a user, to split and resample whole",
    "time": "dates or numbers that say when each query happened, to validate on the latest",
    "row_id": "item ids, by which --position finds an item that was shown at several ranks",
    "fold": "cross-validation folds (default: fold, if there is one)",
}
TREE_OPTIONS = {
    "n_estimators": int,
    "learning_rate": float,
    "num_leaves": int,
    "early_stopping_rounds": int,
}
EXPORT_FORMATS = (
    "lightgbm",
    "xgboost",
    "onnx",
    "opensearch",
    "elasticsearch",
    "solr",
    "vespa",
    "ranklib",
)
_JSON_SPELLINGS = {"True": "true", "False": "false", "None": "null"}


def flag_of(option: str) -> str:
    """Spell an option such as ``n_jobs`` as its flag, ``--n-jobs``."""
    return "--" + option.replace("_", "-")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message}. See --help.\n")


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _numbers(text: str) -> list[float]:
    return list(map(float, _names(text)))


def _goals(text: str) -> list[tuple[str, float]]:
    """Parse ``click=1,booking=3``."""
    try:
        pairs = [goal.rsplit("=", 1) for goal in _names(text)]
        return [(name.strip(), float(weight)) for name, weight in pairs]
    except ValueError:
        raise argparse.ArgumentTypeError("give each a weight, as in click=1,booking=3") from None


def _gain(text: str) -> str:
    from boostrank.core.gains import GAIN_NAMES  # It loads numba.

    if text not in GAIN_NAMES:
        raise argparse.ArgumentTypeError(f"choose from {', '.join(GAIN_NAMES)}")
    return text


def _setting(text: str) -> tuple[str, object]:
    """Parse ``NAME=VALUE``. A value that is not JSON is taken as text."""
    name, value = text.split("=", 1)
    try:
        return name, json.loads(_JSON_SPELLINGS.get(value, value))
    except ValueError:
        return name, value


def _columns_option(group: argparse._ActionsContainer, flag: str, meaning: str) -> None:
    group.add_argument(flag, type=_names, action="extend", metavar="A,B", help=meaning)


def _data_options(parser: argparse.ArgumentParser, *roles: str, features: bool = False) -> None:
    group = parser.add_argument_group(
        "reading DATA (LETOR text, .csv, .tsv or .parquet)",
        "A column is given by its name, or by its number from 0.",
    )
    for role in roles:
        group.add_argument(flag_of(role), metavar="COLUMN", help=ROLES[role])
    switch = argparse.BooleanOptionalAction
    if "label" in roles:
        group.add_argument(
            "--places", action=switch, help="the labels are finishing places, where 1 is the best"
        )
    if features:
        _columns_option(group, "--features", "default: all other columns, except ids and dates")
        _columns_option(group, "--exclude", "columns that are not features")
        _columns_option(group, "--include", "features that would be left out or refused")
        _columns_option(group, "--text", "features to read as categories")
    elif "label" in roles:
        _columns_option(
            group, "--exclude", "columns that train used, such as positions, to ignore here"
        )
    group.add_argument(
        "--decimal", choices=".,", metavar="MARK", help="'.' or ',', where it is ambiguous"
    )
    group.add_argument("--zero-based", action=switch, help="LETOR feature ids count from 0")
    group.add_argument("--header", action=switch, help="whether a table has one, if in doubt")
    group.add_argument(
        "--column-description", metavar="FILE", help="CatBoost's (default: DATA.cd, if it exists)"
    )


def _training_options(parser: argparse.ArgumentParser) -> None:
    for name, kind in TREE_OPTIONS.items():
        parser.add_argument(
            flag_of(name),
            type=kind,
            metavar="N",
            help="default: from the data's size",
        )
    parser.add_argument("--n-jobs", type=int, metavar="N", help="threads (default: every core)")
    parser.add_argument(
        "--device", metavar="NAME", help="cuda or cuda:N trains XGBoost on a GPU (default: cpu)"
    )


def _metric_options(parser: argparse.ArgumentParser) -> None:
    _data_options(parser, "qid", "label", "weight", "position", "groups")
    parser.add_argument(
        "--gain", type=_gain, metavar="NAME", help="such as exp or linear (default: the model's)"
    )
    parser.add_argument(
        "--ties", choices=["average", "order", "worst"], help="how to rank rows with equal scores"
    )
    parser.add_argument(
        "--empty", choices=["skip", "zero", "one"], help="how to count a query with no relevant row"
    )
    parser.add_argument(
        "--preset",
        choices=["lightgbm", "xgboost", "sklearn", "trec_eval", "kaggle"],
        help="follow this tool's conventions",
    )
    parser.add_argument("--threshold", type=float, help="the lowest relevant label")
    parser.add_argument("--max-grade", type=float, help="the top of the label scale, for ERR")
    parser.add_argument(
        "--propensities", type=_numbers, metavar="P1,P2", help="default: the model's"
    )
    parser.add_argument(
        "--complete", action="store_true", help="for TREC runs, count unanswered queries as 0"
    )
    parser.add_argument("--json", metavar="FILE", help="also write the results here")


def build_parser() -> argparse.ArgumentParser:
    """Return the parser of all commands."""
    parser = _Parser(prog="boostrank", description="Learning to rank with LightGBM and XGBoost.")
    parser.add_argument("--version", action="version", version=f"boostrank {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary)

    _bench_arguments(command("bench", "compare objectives with the hosts' built-ins"))
    _train_arguments(command("train", "fit a ranker and save it"))
    _predict_arguments(command("predict", "score each row, in the file's order"))
    _evaluate_arguments(command("evaluate", "measure a model on data, or TREC runs on judgments"))
    _compare_arguments(command("compare", "test a model, or a TREC run, against a baseline"))
    _export_arguments(command("export", "write a model for another runtime"))
    return parser


def _bench_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data",
        nargs="?",
        metavar="DATA",
        help="MSLR's zip or folders, S1..S5, or one file (default: synthetic)",
    )
    for name in ("objectives", "backends"):
        parser.add_argument(
            f"--{name}", nargs="+", type=_names, metavar="NAME", help="default: all"
        )
    parser.add_argument("--seeds", type=int, default=1, metavar="N", help="fits per row and fold")
    parser.add_argument(
        "--tune", type=int, default=1, metavar="N", help="settings that each fit tries"
    )
    parser.add_argument("--folds", type=int, metavar="N", help="run only the first N folds")
    parser.add_argument("--json", metavar="FILE", help="also write the results here")
    parser.add_argument(
        "--report", metavar="FILE.html", help="also write a page; its charts need the [plot] extra"
    )
    parser.add_argument(
        "--cache",
        metavar="FOLDER",
        help="the folder for finished fits (default: boostrank, in your user's cache folder)",
    )
    parser.add_argument("--no-cache", action="store_true", help="neither reuse nor keep fits")
    _training_options(parser)
    _data_options(parser, "qid", "label", "fold", "groups", features=True)


def _train_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA")
    parser.add_argument("-o", "--output", required=True, metavar="MODEL")
    parser.add_argument(
        "--validation", metavar="FILE", help="rows to validate on, in place of a share of DATA"
    )
    parser.add_argument("--objective", default="auto", metavar="NAME")
    parser.add_argument(
        "--goals",
        type=_goals,
        action="extend",
        metavar="A=1,B=3",
        help="columns of labels, each with its weight",
    )
    parser.add_argument("--backend", choices=["lightgbm", "xgboost", "linear"])
    parser.add_argument(
        "--effort",
        choices=["fast", "balanced", "best"],
        help="what the default settings are chosen for (default: balanced)",
    )
    parser.add_argument(
        "--time-budget", type=float, metavar="SECONDS", help="how long --effort best may take"
    )
    parser.add_argument(
        "--relative-features",
        action="store_true",
        help="add features that compare each row with the others in its query",
    )
    parser.add_argument("--propensities", type=_numbers, metavar="P1,P2", help="default: learned")
    parser.add_argument("--seed", type=int, default=0, metavar="N")
    parser.add_argument(
        "--set",
        type=_setting,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="any Ranker parameter, such as objective__k=10",
    )
    _training_options(parser)
    _data_options(
        parser, "qid", "label", "weight", "position", "groups", "time", "row_id", features=True
    )


def _predict_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("data", metavar="DATA")
    parser.add_argument(
        "-o", "--output", metavar="FILE", help=".csv, .tsv or .parquet (default: standard output)"
    )
    _columns_option(parser, "--keep", "columns to copy to the output, such as item ids")
    _data_options(parser, "qid")


def _evaluate_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL|JUDGMENTS")
    parser.add_argument("data", nargs="+", metavar="DATA|RUN")
    parser.add_argument(
        "--metric", type=_names, action="append", metavar="NAMES", help="default: the model's"
    )
    _metric_options(parser)


def _compare_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "baseline",
        metavar="BASELINE|JUDGMENTS",
        help="a model of boostrank, LightGBM or XGBoost, or a column of DATA that holds scores",
    )
    parser.add_argument("model", metavar="MODEL|BASELINE_RUN", help="likewise")
    parser.add_argument("data", metavar="DATA|RUN")
    parser.add_argument(
        "--metric",
        type=_names,
        action="extend",
        metavar="NAMES",
        help="one or several, with the main one first (default: the models')",
    )
    _columns_option(parser, "--segments", "columns, such as a country, to test each value of")
    _columns_option(parser, "--ranks", "those of BASELINE and MODEL whose lowest value comes first")
    _columns_option(parser, "--scores", "those whose highest does, though they look like ranks")
    parser.add_argument("--test", choices=["t", "randomization"], default="t")
    parser.add_argument(
        "--fail-if-worse",
        action="store_true",
        help="exit with 3 if MODEL is significantly worse on any metric, overall or in any segment",
    )
    page = parser.add_argument_group("the report")
    page.add_argument("--report", metavar="FILE.html", help="also write a page for a launch review")
    page.add_argument("--query-text", metavar="COLUMN", help="what to show of each query")
    _columns_option(page, "--items", "columns to show of each row, such as a title")
    _metric_options(parser)


def _export_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("--to", required=True, choices=EXPORT_FORMATS)
    parser.add_argument("-o", "--output", required=True, metavar="FILE")
    parser.add_argument(
        "--names",
        action="append",
        default=[],
        metavar="COLUMN=NAME",
        help="what the file calls a feature; repeat it, or give a JSON object or a file of one",
    )
    parser.add_argument(
        "--codes",
        action="store_true",
        help="let text be passed as codes, and to a host or ONNX, numbers as encode() gives them",
    )
    engines = parser.add_argument_group("search engines")
    engines.add_argument(
        "--version", metavar="X.Y", help="the engine's version (default: any recent one)"
    )
    engines.add_argument(
        "--missing-as-zero", action="store_true", help="score a missing number as 0"
    )
    engines.add_argument("--store", metavar="NAME", help="Solr's feature store")
    engines.add_argument(
        "--zero-based",
        action=argparse.BooleanOptionalAction,
        help="RankLib's feature numbers are the model's own, counted from 0",
    )
