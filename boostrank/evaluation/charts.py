"""The report's charts, as SVG that needs no script, font or style sheet."""

from collections.abc import Callable, Mapping, Sequence
from html import escape

import numpy as np
import pandas as pd

_INK, _MUTED, _GRID, _BETTER, _WORSE = "#1f2933", "#6b7785", "#e4e8ec", "#0b7a55", "#c2410c"
_PALETTE = (
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7b4fb8", "#8c6d31",
    "#a0a800", "#e0457b", "#00a6a6", "#5b6ee1", "#b03a2e", "#7f8c8d", "#3d6b1f",
)  # fmt: skip

Scale = Callable[[float], float]


def colours(names: Sequence[str]) -> dict[str, str]:
    """Give the first name, the baseline, the ink's colour, and each other one its own."""
    return {name: _PALETTE[(i - 1) % len(_PALETTE)] if i else _INK for i, name in enumerate(names)}


def _svg(width: int, height: int, title: str, shapes: Sequence[str]) -> str:
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" role="img" '
        f'aria-label="{escape(title)}" font-family="system-ui, sans-serif" font-size="12">'
        f'<rect width="{width}" height="{height}" fill="#fff"/>{"".join(shapes)}</svg>'
    )


def _text(x: float, y: float, words: str, anchor: str = "middle", fill: str = _MUTED) -> str:
    return (
        f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" fill="{fill}">{escape(words)}</text>'
    )


def _line(x1: float, y1: float, x2: float, y2: float, stroke: str = _GRID, width: float = 1) -> str:
    return (
        f'<path d="M{x1:.1f} {y1:.1f}L{x2:.1f} {y2:.1f}" stroke="{stroke}" stroke-width="{width}"/>'
    )


def _axis(low: float, high: float, start: float, end: float) -> tuple[Scale, np.ndarray]:
    """Map a range onto pixels, widening it to round ticks."""
    rough = (high - low) / 6 or 1
    step = min(s for s in 10 ** np.floor(np.log10(rough)) * np.array([1, 2, 5, 10]) if s >= rough)
    first = np.floor(low / step)
    ticks = step * np.arange(first, max(np.ceil(high / step), first + 1) + 1) + 0.0
    return lambda value: start + (value - ticks[0]) / (ticks[-1] - ticks[0]) * (end - start), ticks


def differences(table: pd.DataFrame, title: str) -> str:
    """Plot each row's difference from its baseline, in points, with its interval."""
    table = table[table["p_holm"].notna()]
    lows, highs = (100 * table[side].fillna(table["difference"]) for side in ("low", "high"))
    bottom = 34 + 22 * len(table)
    x, ticks = _axis(min([0, *lows]), max([0, *highs]), 200, 820)
    shapes = [_text(510, 16, title, fill=_INK)]
    for tick in ticks:
        shapes += [
            _line(x(tick), 28, x(tick), bottom, _GRID if tick else _INK),
            _text(x(tick), bottom + 16, f"{tick:+g}" if tick else "0"),
        ]
    for place, (name, row) in enumerate(table.iterrows()):
        y, points = 42 + 22 * place, 100 * row["difference"]
        colour = (_BETTER if points > 0 else _WORSE) if row["significant"] else _MUTED
        shapes += [
            _text(188, y + 4, str(name), "end", _INK),
            _line(x(lows[name]), y, x(highs[name]), y, colour, 2),
            f'<circle cx="{x(points):.1f}" cy="{y}" r="4" fill="{colour}"/>',
            _text(872, y + 4, f"{points:+.2f}", "end", colour),
        ]
    return _svg(880, bottom + 26, title, shapes)


def curves(
    series: Mapping[str, tuple[Sequence[float], Sequence[float]]],
    colour_of: Mapping[str, str],
    unit: str,
) -> str:
    """Plot validation NDCG in points. The first rounds may fall below the axis."""
    points = {name: (np.array(xs), 100 * np.array(ys)) for name, (xs, ys) in series.items()}
    every = np.concatenate([ys for _, ys in points.values()])
    floor = min(np.quantile(every, 0.04), *(ys.max() for _, ys in points.values()))
    x, x_ticks = _axis(0, max(xs[-1] for xs, _ in points.values()), 44, 420)
    y, y_ticks = _axis(floor, every.max(), 260, 12)
    shapes = [_text(232, 296, unit)]
    for tick in y_ticks:
        shapes += [_line(44, y(tick), 420, y(tick)), _text(38, y(tick) + 4, f"{tick:g}", "end")]
    shapes += [_text(x(tick), 277, f"{tick:g}") for tick in x_ticks]
    for name, (xs, ys) in reversed(points.items()):
        path = " ".join(
            f"{x(a):.1f},{y(max(b, y_ticks[0])):.1f}" for a, b in zip(xs, ys, strict=True)
        )
        width = 2.5 if colour_of[name] == _INK else 1.3
        style = f'fill="none" stroke="{colour_of[name]}" stroke-width="{width}"'
        shapes.append(f'<polyline points="{path}" {style}><title>{escape(name)}</title></polyline>')
    return _svg(440, 304, f"Validation NDCG@10 by {unit}", shapes)


def query_differences(name: str, values: np.ndarray, reach: float) -> str:
    """Plot sorted per-query differences: wins above the line, losses below."""
    heights = np.quantile(values, np.linspace(1, 0, 200), method="nearest") / reach * 44
    shapes = [_text(0, 12, name, "start", _INK), _line(0, 66, 200, 66, _MUTED)]
    for colour, side in ((_BETTER, np.maximum(heights, 0)), (_WORSE, np.minimum(heights, 0))):
        outline = " ".join(f"{at},{66 - height:.1f}" for at, height in enumerate(side))
        shapes.append(f'<polygon points="0,66 {outline} 200,66" fill="{colour}"/>')
    shapes += [
        _text(200, 56, f"{(values < -1e-12).sum():,} worse", "end"),
        _text(0, 84, f"{(values > 1e-12).sum():,} better", "start"),
    ]
    return _svg(200, 114, f"Per-query differences of {name}", shapes)
