"""The geometry of a line plot. `templates/parts.html` draws it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby

from scalstream.messages import Interval

WIDTH, HEIGHT = 340, 200
LEFT, RIGHT, TOP, BOTTOM = 46, 322, 10, 162
Point = tuple[float, float]


@dataclass(frozen=True)
class Axis:
    """From 0 to a round number."""

    ticks: list[tuple[float, str]]
    """Position and label."""
    place: Callable[[float], float]

    @classmethod
    def up_to(cls, most: float, start: float, end: float, as_percent: bool = False) -> "Axis":
        rough = (most or 1) / 5 if as_percent else max(most / 5, 1)
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * times for times in (1, 2, 5, 10) if power * times >= rough * 0.999)
        steps = math.ceil((most or 1) / step - 1e-9)

        def place(value: float) -> float:
            return round(start + (end - start) * value / (steps * step), 1)

        values = [step * number for number in range(steps + 1)]
        labels = [f"{100 * value:.4g}%" if as_percent else _short(value) for value in values]
        return cls(list(zip(map(place, values), labels, strict=True)), place)


def _short(count: float) -> str:
    for unit, size in (("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if count >= size:
            return f"{count / size:g}{unit}"
    return f"{count:g}"


@dataclass(frozen=True)
class Plot:
    """A line plot, in SVG coordinates."""

    title: str
    x_title: str
    x: Axis
    y: Axis
    line: str
    """An SVG path, as are `band` and `truth`."""
    band: str = ""
    truth: str = ""
    marks: Sequence[tuple[float, float, float, float]] = ()
    """x, and the y of value, low and high."""
    edits: Sequence[float] = ()
    """The x of each change to the watch."""


def gain_plot(labels: Sequence[int], found: Sequence[int]) -> Plot:
    x, y = Axis.up_to(max(labels), LEFT, RIGHT), Axis.up_to(max(found), BOTTOM, TOP)
    line = _path([(0, 0), *zip(labels, found, strict=True)], x, y)
    return Plot("Relevant texts found", "verdicts given", x, y, line)


def history_plot(
    title: str,
    series: Sequence[tuple[int, Interval | None]],
    truth: Sequence[tuple[int, float | None]],
    audits: Sequence[tuple[int, Interval]],
    whole_range: bool,
) -> Plot:
    """A figure against documents seen. Where it is missing the line has a gap, never a zero."""
    highs = [figure.high for _, figure in (*series, *audits) if figure]
    most = 1 if whole_range else max(highs + [value or 0 for _, value in truth])
    x = Axis.up_to(max(seen for seen, _ in (*series, *audits)), LEFT, RIGHT)
    y = Axis.up_to(most, BOTTOM, TOP, as_percent=True)
    line = band = true_line = ""
    for _, run in groupby(series, lambda point: point[1] is None):
        if known := [(seen, figure) for seen, figure in run if figure]:
            line += _path([(seen, figure.value) for seen, figure in known], x, y)
            upper = [(seen, figure.high) for seen, figure in known]
            band += _path(upper + [(seen, figure.low) for seen, figure in known[::-1]], x, y) + "Z"
    for _, true_run in groupby(truth, lambda point: point[1] is None):
        true_line += _path([(seen, value) for seen, value in true_run if value is not None], x, y)
    marks = [
        (x.place(seen), y.place(figure.value), y.place(figure.low), y.place(figure.high))
        for seen, figure in audits
    ]
    return Plot(title, "documents seen", x, y, line, band, true_line, marks)


def _path(points: Sequence[Point], x: Axis, y: Axis) -> str:
    # The last step has no length; it makes a lone point show as a dot.
    steps = "L".join(f"{x.place(across):g} {y.place(up):g}" for across, up in points)
    return f"M{steps}h0" if steps else ""
