"""The MSLR-WEB10K protocol: five given folds, early stopping on validation, NDCG on test.

Usage: python benchmarks/mslr.py DATA [any option of `boostrank bench`]
"""

import sys

from boostrank.cli.main import main

# The same for every row. An option given on the command line comes later, and so wins.
PROTOCOL = [
    "--n-estimators=1000",
    "--learning-rate=0.05",
    "--num-leaves=63",
    "--early-stopping-rounds=50",
]

if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    sys.exit(main(["bench", *PROTOCOL, *sys.argv[1:]]))
