"""Plot each method's estimates against the truth."""

from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

from benchmarks.audit_quality import holds
from scalstream.messages import Interval

_METHODS = ("scalstream", "Horvitz-Thompson", "Uniform sample")
_MARKS = {
    True: {"color": "#1f6fb2", "marker": ".", "label": "the interval holds the truth"},
    False: {"color": "#c2410c", "marker": "x", "label": "it does not"},
}


class Observation(NamedTuple):
    method: str
    figure: str
    truth: float
    interval: Interval | None


def plot_estimates(seen: list[Observation], title: str, path: Path) -> None:
    figure = Figure(figsize=(10, 6), layout="constrained")
    top, bottom = figure.subplots(2, len(_METHODS), sharex="row", sharey="row")
    for method, upper, lower in zip(_METHODS, top, bottom, strict=True):
        for held, mark in _MARKS.items():
            own = [
                o for o in seen
                if o.method == method and o.interval and holds(o.interval, o.truth) == held
            ]  # fmt: skip
            shares = [
                (o.truth, o.interval.value / o.truth) for o in own if o.figure == "prevalence"
            ]
            recalls = [(o.truth, o.interval.value) for o in own if o.figure == "recall"]
            for axes, points in ((upper, shares), (lower, recalls)):
                axes.scatter([x for x, _ in points], [y for _, y in points], s=12, lw=0.7, **mark)
        upper.axhline(1, color="grey", lw=0.8)
        upper.set(title=method, xscale="log", ylim=(-0.05, 2.5), xlabel="True prevalence")
        lower.axline((1, 1), slope=1, color="grey", lw=0.8)
        lower.set(xlim=(0.55, 1.01), ylim=(0.25, 1.02), xlabel="True recall")
    top[0].set_ylabel("Estimated ÷ true prevalence")
    bottom[0].set_ylabel("Estimated recall")
    bottom[0].legend(loc="lower right", frameon=False)
    figure.suptitle(f"{title}: one mark for each topic, seed and window")
    figure.savefig(path, dpi=100)
