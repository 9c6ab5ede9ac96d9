"""``boostrank export``"""

import json
from argparse import Namespace

from boostrank.estimators.loading import load


def run(args: Namespace) -> None:
    """Export, and print the inputs that the exported model takes."""
    model = load(args.model)
    model.export(args.output, args.to, codes=args.codes)
    print(json.dumps({"features": model.feature_names_, "categories": model.categories_}))
