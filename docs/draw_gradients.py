"""Draw docs/gradients.svg, the picture on the page of concepts, from boostrank's own gradients.

Run it with ``python docs/draw_gradients.py``. It needs the ``[plot]`` extra.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import boostrank as br

# One made-up query, in the order in which a half-trained model ranks it.
GRADES = np.array([0, 2, 0, 1, 0, 0, 0, 0, 1, 0])
SCORES = np.linspace(1, 0, len(GRADES))
RANKS = np.arange(1, len(GRADES) + 1)

OBJECTIVES = {
    "RankNet: every pair counts the same": br.RankNet(normalize=False),
    "LambdaRank: a pair counts by its effect on NDCG": br.LambdaRank(normalize=False),
}
RAISED = "#1f6fb2"
LOWERED = "#d1651f"


def draw_panel(axes: plt.Axes, title: str, objective: br.Objective) -> None:
    """Draw one bar per row, which points the way that training moves the row's score."""
    gradients, _ = objective.gradients(GRADES, SCORES, group=[len(GRADES)])
    descent = -gradients / np.abs(gradients).max()
    bars = axes.barh(RANKS, descent, height=0.6, color=np.where(descent > 0, RAISED, LOWERED))
    axes.bar_label(bars, fmt="%+.2f", padding=3, fontsize=9)
    axes.axvline(0, color="black", linewidth=0.8)
    axes.set_title(title, fontsize=11)
    axes.set_xlim(-1.1, 1.3)
    axes.set_xticks([-0.55, 0.65], ["← lower its score", "raise its score →"])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def main() -> None:
    plt.rcParams["svg.hashsalt"] = "boostrank"  # The file then changes only if the picture does.
    figure, panels = plt.subplots(1, 2, figsize=(9, 3.8), sharey=True, layout="constrained")
    for axes, (title, objective) in zip(panels, OBJECTIVES.items(), strict=True):
        draw_panel(axes, title, objective)
    labels = [f"rank {rank}, grade {grade}" for rank, grade in zip(RANKS, GRADES, strict=True)]
    panels[0].set_yticks(RANKS, labels)
    panels[0].invert_yaxis()
    figure.savefig(Path(__file__).with_name("gradients.svg"), metadata={"Date": None})


if __name__ == "__main__":
    main()
