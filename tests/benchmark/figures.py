"""What a row has measured, and whether that meets its target."""

import math
import statistics
from dataclasses import dataclass, field


@dataclass
class Series:
    name: str
    samples: list[float] = field(default_factory=list)

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    @property
    def p95(self) -> float:
        """By nearest rank, so it is a sample that was seen."""
        return sorted(self.samples)[math.ceil(len(self.samples) * 0.95) - 1]


@dataclass
class Figure:
    ours: Series
    unit: str = "ms"
    peer: Series | None = None  # has no samples if the peer is missing
    max_ratio: float | None = None
    max_value: float | None = None

    @property
    def ratio(self) -> float | None:
        if self.peer is None or not self.peer.samples or self.peer.median == 0:
            return None
        return self.ours.median / self.peer.median

    @property
    def is_met(self) -> bool | None:
        """None if there is no target, or no peer to judge by."""
        if self.max_value is not None:
            return self.ours.median <= self.max_value
        if self.max_ratio is None or self.ratio is None:
            return None
        return self.ratio <= self.max_ratio


@dataclass
class Outcome:
    row: str
    figures: list[Figure] = field(default_factory=list)
    failure: str | None = None
    seconds: float = 0
