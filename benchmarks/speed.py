"""Time the whole product beside its peers, on synthetic data. Run it on an idle machine."""

import argparse

import speed_gradients
import speed_tools
import speed_training
from common import print_row

from boostrank.core.runtime.processor import HAS_AVX512, WIDTH

SECTIONS = {
    "headline": speed_gradients.headline,
    "sampling": speed_training.sampled_rounds,
    "shapes": speed_gradients.other_shapes,
    "objectives": speed_gradients.objectives,
    "metrics": speed_gradients.callback_metrics,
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
    print(f"Kernels have {WIDTH} lanes, {'with' if HAS_AVX512 else 'without'} AVX-512.")
    for section in sections:
        print(f"\n{section}\n")
        print_row("Work", "Peer", "Ours, ms", "Peer, ms", "Speed-up", header=True)
        for timing in SECTIONS[section]():
            print_row(*timing.cells())
