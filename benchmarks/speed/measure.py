"""CPU time, memory, and a figure beside its goal."""

import os
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil


@dataclass(frozen=True)
class Figure:
    what: str
    measured: str
    value: float | None = None
    at_least: float | None = None
    at_most: float | None = None
    unit: str = "×"

    @property
    def missed(self) -> bool:
        too_low = self.at_least is not None and self.value < self.at_least
        return bool(too_low or (self.at_most is not None and self.value > self.at_most))

    def __str__(self) -> str:
        value = "" if self.value is None else f"{float(f'{self.value:.3g}'):g}{self.unit}"
        bounds = {"≥": self.at_least, "≤": self.at_most}.items()
        goal = "".join(
            f"{sign} {bound:g}{self.unit}" for sign, bound in bounds if bound is not None
        )
        return f"| {self.what} | {self.measured} | {value} | {goal}{', MISSED' * self.missed} |"


def compared(what: str, documents: int, ours: float, theirs: float, goal: float | None) -> Figure:
    """From the CPU seconds that each took."""
    rates = f"{documents / ours:,.0f} a second, against {documents / theirs:,.0f}"
    return Figure(what, rates, theirs / ours, at_least=goal)


class Stopwatch:
    """Adds up the CPU time of all of this process's threads, over every `with`."""

    def __init__(self) -> None:
        self.seconds = 0.0

    def __enter__(self) -> None:
        self.seconds -= time.process_time()

    def __exit__(self, *_: object) -> None:
        self.seconds += time.process_time()


def cpu_of_command(command: Sequence[str | Path]) -> float:
    before = os.times()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4])


def _family(pid: int) -> list[psutil.Process]:
    return [parent := psutil.Process(pid), *parent.children(recursive=True)]


def cpu_of(pid: int) -> float:
    """With its children."""
    return sum(sum(process.cpu_times()[:4]) for process in _family(pid))


def memory_of(pid: int) -> int:
    """Resident bytes, with its children's. Libraries that they share count once for each."""
    return sum(process.memory_info().rss for process in _family(pid))
