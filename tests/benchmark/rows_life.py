"""Rows: starting a workspace, and getting into it."""

import json
from collections.abc import Iterator

from .commands import Stopwatch, expect, wait_for
from .figures import Figure, Series
from .ours import IMAGE
from .peer import Peer
from .stage import NOTE, Stage

ECHO = ["echo", "here"]
START_SERVER = "sleep infinity >/dev/null 2>&1 & echo $!"


def up(stage: Stage) -> Iterator[Figure]:
    """`up` of a known image, then a first `exec`"""

    def ours() -> float:
        stage.settle()
        with Stopwatch() as watch:
            name = stage.ours.up()
            expect(stage.ours.exec(name, *ECHO), "here", "the output")
        stage.ours.delete(name)
        return watch.ms

    def theirs(peer: Peer) -> float:
        return stage.time(lambda: expect(peer.run("run", "--rm", IMAGE, *ECHO), "here", "output"))

    yield stage.compare(("`up`, then `exec`", ours), ("`docker run --rm`", theirs), 0.8)


def cold_up(stage: Stage) -> Iterator[Figure]:
    """The same from a devcontainer.json, with the pool empty"""
    project = stage.folder / "project"
    project.mkdir()
    (project / ".devcontainer.json").write_text(json.dumps({"image": IMAGE}))

    def ours() -> float:
        name = stage.ours.new_name()
        stage.settle()
        with Stopwatch() as watch:
            stage.ours.run("up", project, "--name", name)
            expect(stage.ours.exec(name, *ECHO), "here", "the output")
        stage.ours.delete(name)
        return watch.ms

    def theirs(peer: Peer) -> float:
        stage.settle()
        with Stopwatch() as watch:
            peer.devcontainer_up(project)
            output = peer.devcontainer("exec", "--workspace-folder", project, *ECHO)
        expect(output, "here", "the output")
        peer.remove_containers()
        return watch.ms

    stage.ours.restart(pool={"size": 0})
    try:
        yield stage.compare(
            ("`up`, then `exec`, with the pool empty", ours),
            ("`devcontainer up`, `exec`", theirs if stage.peer and stage.peer.reference else None),
            0.6,
        )
    finally:
        stage.ours.restart()


def exec_true(stage: Stage) -> Iterator[Figure]:
    """`exec true`"""
    name, container = stage.pair()
    yield stage.compare(
        ("`exec true`", lambda: stage.time(lambda: stage.ours.exec(name, "true"), name)),
        ("`docker exec`", lambda peer: stage.time(lambda: peer.exec(container, "true"), name)),
        1.0,
    )


def start_server(stage: Stage, name: str) -> list[str]:
    """Gives a command that prints "sleep" only while that process lives."""
    probe = ["cat", f"/proc/{stage.ours.exec(name, 'sh', '-c', START_SERVER)}/comm"]
    wait_for(lambda: stage.ours.exec(name, *probe) == "sleep", "the process to start")
    return probe


def resume(stage: Stage) -> Iterator[Figure]:
    """`suspend`, and the `exec` that wakes the workspace with its processes"""
    name = stage.ours.up()
    probe = start_server(stage, name)

    def suspend() -> float:
        stage.ours.exec(name, "true")
        elapsed = stage.time(lambda: stage.ours.run("suspend", name), name)
        expect(stage.ours.json("status", name)["state"], "suspended", "the state")
        return elapsed

    suspensions = Series("`suspend`")

    def wake() -> float:
        suspensions.samples.append(suspend())
        return stage.time(lambda: expect(stage.ours.exec(name, *probe), "sleep", "output"), name)

    wakes = stage.sample("`exec` that resumes", wake, stage.scale.few_runs)
    yield Figure(Series(suspensions.name, suspensions.samples[1:]))
    yield Figure(wakes)


def fork(stage: Stage) -> Iterator[Figure]:
    """`fork` of a checkpoint, without and with its RAM, then a first `exec`"""
    name = stage.ours.up()

    def sampler(number: int, argv: list[str], output: str) -> float:
        new = stage.ours.new_name()
        stage.settle(name)
        with Stopwatch() as watch:
            stage.ours.run("fork", f"{name}@{number}", new)
            expect(stage.ours.exec(new, *argv), output, "the output")
        stage.ours.delete(new)
        return watch.ms

    text = stage.write(stage.ours, name)
    plain = stage.ours.checkpoint(name)
    yield Figure(stage.sample("`fork`, then `exec`", lambda: sampler(plain, ["cat", NOTE], text)))

    probe = start_server(stage, name)

    def save() -> float:
        return stage.time(lambda: stage.ours.checkpoint(name, "--with-ram"), name)

    yield Figure(stage.sample("`checkpoint --with-ram`", save, stage.scale.few_runs))
    live = stage.ours.checkpoint(name, "--with-ram")
    label = "`fork` of that, then `exec`"
    yield Figure(stage.sample(label, lambda: sampler(live, probe, "sleep"), stage.scale.few_runs))


def ssh(stage: Stage) -> Iterator[Figure]:
    """A login with the stock ssh client, which runs one command"""
    name = stage.ours.up()

    def log_in() -> None:
        expect(stage.ours.run("ssh", name, "--", "echo here"), "here", "the output")

    yield Figure(stage.sample("`ssh` with a command", lambda: stage.time(log_in, name)))
