"""``boostrank predict``"""

from argparse import Namespace

from boostrank.cli.messages import say
from boostrank.cli.options import layout_of
from boostrank.data.tables.table_output import check_table_name, write_table
from boostrank.estimators.loading import load_any_model
from boostrank.evaluation.files.model_runs import prediction_table


def run(args: Namespace) -> None:
    """Write a score for each row."""
    check_table_name(args.output)
    table = prediction_table(load_any_model(args.model), args.data, layout_of(args), say)
    n_escaped = write_table(table, args.output)
    if n_escaped:
        say(
            f"Put an apostrophe before {n_escaped:,} id(s) or other cells that a spreadsheet would "
            "run as formulas. Parquet keeps them exact: pass -o FILE.parquet."
        )
