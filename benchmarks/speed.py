"""Time the whole product beside its peers, on synthetic data. Run it on an idle machine."""

import argparse

import speed_gradients
import speed_tools
import speed_training
from common import print_row

SECTIONS = {
    "gradients": speed_gradients.gradients,
    "rounds": speed_training.rounds,
    "fits": speed_training.fits,
    "predictions": speed_training.predictions,
    "evaluation": speed_tools.evaluation,
    "readers": speed_tools.readers,
    "start-up": speed_tools.start_up,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    sections = parser.parse_args().only
    print_row("Work", "Peer", "Ours, ms", "Peer, ms", "Speed-up", header=True)
    for section in sections:
        for timing in SECTIONS[section]():
            print_row(*timing.cells())
