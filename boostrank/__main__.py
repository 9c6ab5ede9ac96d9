"""Run the command line as ``python -m boostrank``."""

import sys

from boostrank.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
