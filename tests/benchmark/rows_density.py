"""Rows: what workspaces cost while they idle, when they are many, and once they are gone."""

import collections
import os
from collections.abc import Iterator

from . import host
from .commands import Failure, expect
from .figures import Figure, Series
from .stage import LANES, NOTE, Stage

WARM_UP_RUNS = 10


def memory(stage: Stage) -> Iterator[Figure]:
    """Private memory of all host processes of an idle workspace, and of a suspended one"""
    names = [stage.ours.up() for _ in range(max(stage.scale.few_runs, 2))]
    for name in names:
        stage.ours.exec(name, "true")
    stage.settle(*names)
    groups = [stage.ours.processes_of(name) for name in names]
    if not all(groups):
        raise Failure("no process has the disk of a running workspace open")
    idle = [sum(map(host.private_mb, group)) for group in groups]
    yield Figure(Series("Private memory of an idle workspace", idle), "MB", max_value=64)

    for name in names:
        stage.ours.run("suspend", name)
    stage.settle(*names)
    groups = [group | stage.ours.processes_of(name) for name, group in zip(names, groups)]
    left = sum(host.private_mb(pid) for group in groups for pid in group)
    yield Figure(Series(f"The same of {len(names)} suspended ones", [left]), "MB", max_value=0)


def crowd(stage: Stage) -> Iterator[Figure]:
    """`exec` and `status` with 50 running and 500 stopped workspaces, against with one"""
    ours, scale = stage.ours, stage.scale
    name = ours.up()

    def status() -> None:
        expect(ours.json("status", name)["state"], "running", "the state")

    def measure() -> list[list[float]]:
        actions = [lambda: ours.exec(name, "true"), status]
        return [stage.sample("", lambda: stage.time(each, name)).samples for each in actions]

    def add(stops: bool) -> None:
        new = ours.new_name()
        ours.run("fork", f"{name}@created", new)
        if stops:
            ours.run("stop", new)

    alone = measure()
    stage.repeat(lambda: add(stops=True), scale.stopped)
    stage.repeat(lambda: add(stops=False), scale.running - 1)
    crowded = measure()
    states = collections.Counter(each["state"] for each in ours.json("list"))
    expect(dict(states), {"running": scale.running, "stopped": scale.stopped}, "the census")
    for what, one, many in zip(["`exec true`", "`status`"], alone, crowded):
        label = f"{what} with {scale.running} running and {scale.stopped} stopped"
        yield Figure(Series(label, many), peer=Series("with 1", one), max_ratio=1.5)


def take_stock(stage: Stage, name: str) -> dict[str, float]:
    """The least of a few looks, as a request's thread and socket outlast it by a moment."""
    pid = stage.ours.daemon_pid()
    looks = []
    for _ in range(3):
        stage.settle(name)
        looks.append(
            {
                "Processes": len(host.family(pid)),
                "Files in the state folder": sum(len(x[2]) for x in os.walk(stage.ours.home)),
                "The daemon's descriptors": len(host.open_files(pid)),
                "The daemon's threads": len(os.listdir(f"/proc/{pid}/task")),
                "The daemon's memory": host.anonymous_mb(pid),
            }
        )
    return {what: min(look[what] for look in looks) for what in looks[0]}


def leaks(stage: Stage) -> Iterator[Figure]:
    """500 `run`s from one checkpoint, and what the host has before and after"""
    stage.ours.restart()  # or memory that earlier work left to the daemon would hide growth
    name = stage.ours.up()
    text = stage.write(stage.ours, name)
    source = f"{name}@{stage.ours.checkpoint(name)}"

    def run() -> None:
        expect(stage.ours.run("run", source, "--", "cat", NOTE), text, "the output")

    stage.repeat(run, min(WARM_UP_RUNS, stage.scale.forks))
    before = take_stock(stage, name)
    times = stage.repeat(run, stage.scale.forks)
    after = take_stock(stage, name)
    yield Figure(Series(f"`run`, {LANES} at a time with no pause", times))
    for what in before:
        # The allocator keeps some of what is freed, so memory alone gets a margin.
        unit, margin = ("MB", 1.2) if what.endswith("memory") else ("", 1)
        ours = Series(f"{what} after {len(times)} `run`s", [after[what]])
        yield Figure(ours, unit, Series("before", [before[what]]), margin)
