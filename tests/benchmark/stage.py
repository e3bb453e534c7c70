"""What a row works with: both sides, the scale, and the way that samples are taken."""

import itertools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from . import host
from .commands import Stopwatch
from .figures import Figure, Series
from .ours import Ours
from .peer import Peer

NOTE = "/root/note"
LANES = 2

Sampler = Callable[[], float]


@dataclass(frozen=True)
class Scale:
    runs: int
    files: int
    megabytes: int
    checkpoints: int
    running: int
    stopped: int
    forks: int
    patience_s: float  # for the CPUs to fall quiet

    @property
    def few_runs(self) -> int:
        """For what takes seconds."""
        return min(self.runs, 5)


FULL = Scale(10, 100_000, 500, 1000, running=50, stopped=500, forks=500, patience_s=3)
QUICK = Scale(3, 5000, 50, 50, running=4, stopped=10, forks=10, patience_s=0.3)


@dataclass
class Stage:
    folder: Path
    ours: Ours
    peer: Peer | None
    scale: Scale
    settlings: int = 0
    unsettled: int = 0
    texts: "itertools.count[int]" = field(default_factory=itertools.count)

    def settle(self, *names: str) -> None:
        """Waits out all that earlier commands left to do, on either side."""
        for name in names:
            self.ours.await_commits(name)
        self.ours.await_pool()
        os.sync()
        self.settlings += 1
        self.unsettled += not host.wait_until_quiet(self.scale.patience_s)

    def write(self, side: Ours | Peer, name: str) -> str:
        """One small write, of a text that is new."""
        text = f"note-{next(self.texts)}"
        side.exec(name, "sh", "-c", f"echo {text} >{NOTE}")
        return text

    def sample(self, name: str, sampler: Sampler, runs: int | None = None) -> Series:
        """The first run only warms up."""
        sampler()
        return Series(name, [sampler() for _ in range(runs or self.scale.runs)])

    def compare(
        self,
        ours: tuple[str, Sampler],
        peer: tuple[str, Callable[[Peer], float] | None],
        max_ratio: float | None,
        peer_runs: int | None = None,
    ) -> Figure:
        """The sides take turns, after a run of each that only warms up. A peer that is so slow
        that it gets few runs gets none for that."""
        (our_name, our_sampler), (peer_name, peer_sampler) = ours, peer
        mine, theirs = Series(our_name), Series(peer_name)
        for index in range(-1, self.scale.runs):
            mine.samples.append(our_sampler())
            if self.peer and peer_sampler and (peer_runs is None or 0 <= index < peer_runs):
                theirs.samples.append(peer_sampler(self.peer))
        del mine.samples[0]
        if peer_runs is None:
            del theirs.samples[:1]
        return Figure(mine, peer=theirs, max_ratio=max_ratio)

    def pair(self) -> tuple[str, str]:
        """A workspace and, if there is a peer, a container."""
        return self.ours.up(), self.peer.start() if self.peer else ""

    def time(self, action: Callable[[], object], *names: str) -> float:
        """Settles with the named workspaces, and times the action."""
        self.settle(*names)
        with Stopwatch() as watch:
            action()
        return watch.ms

    def repeat(self, action: Callable[[], object], count: int) -> list[float]:
        """Gives the time of each. They run LANES at a time, with no settling between."""

        def timed(_: int) -> float:
            with Stopwatch() as watch:
                action()
            return watch.ms

        threads = ThreadPoolExecutor(LANES)
        try:
            return list(threads.map(timed, range(count)))
        finally:
            threads.shutdown(cancel_futures=True)

    def clear(self) -> None:
        """Removes what a row has made."""
        names = [each["name"] for each in self.ours.json("list")]
        self.repeat(lambda: self.ours.delete(names.pop()), len(names))
        if self.peer:
            self.peer.remove_containers()
