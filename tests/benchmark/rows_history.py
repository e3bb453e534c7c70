"""Rows: checkpoints, diffs and rollbacks, in small, large and old workspaces.

The end of an `exec` makes an automatic checkpoint due. So `checkpoint` and `diff` are timed straight
after the write, before that work could be done unseen.
"""

import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait

from . import host
from .commands import Failure, Stopwatch, Word, expect
from .figures import Figure, Series
from .peer import Peer
from .stage import NOTE, Stage

# In one process, as emulation makes each costly: folders of 100 files, no two of them alike.
MAKE_FILES = """
use POSIX (); my $count = shift; mkdir "/root/tree" or die $!;
for my $folder (1 .. $count / 100) {
    mkdir "/root/tree/$folder" or die $!; chdir "/root/tree/$folder" or die $!;
    for my $file (1 .. 100) {
        my $text = "$count $folder $file\\n"; my $fd = POSIX::creat($file, 0644) // die $!;
        POSIX::write($fd, $text, length $text) == length $text or die $!; POSIX::close($fd);
    }
}
"""
# A random megabyte, repeated: zlib does not look that far back, so nothing compresses.
MAKE_BYTES = """
open my $random, "<", "/dev/urandom" or die $!; read($random, my $block, 1e6) == 1e6 or die $!;
open my $file, ">", "/root/bytes" or die $!; syswrite($file, $block) == 1e6 or die $! for 1 .. shift;
"""
WRITE_EACH_LINE = f'while read -r line; do echo "$line" >{NOTE}; echo "$line"; done'
SLOW_PEER_RUNS = 2


def time_checkpoint(stage: Stage, name: str) -> float:
    stage.settle(name)
    text = stage.write(stage.ours, name)
    with Stopwatch() as watch:
        number = stage.ours.checkpoint(name)
    expect(stage.ours.run("show", name, number, NOTE), text, "what the checkpoint holds")
    return watch.ms


def time_commit(stage: Stage, peer: Peer, container: str) -> float:
    stage.settle()
    stage.write(peer, container)
    with Stopwatch() as watch:
        peer.commit(container)
    return watch.ms


def compare_checkpoints(
    stage: Stage, pair: tuple[str, str], label: str, target: float, peer_runs: int | None = None
) -> Figure:
    name, container = pair
    return stage.compare(
        (label, lambda: time_checkpoint(stage, name)),
        ("`docker commit`", lambda peer: time_commit(stage, peer, container)),
        target,
        peer_runs,
    )


def compare_diffs(stage: Stage, pair: tuple[str, str], label: str, target: float | None) -> Figure:
    name, container = pair

    def ours() -> float:
        before = stage.ours.await_commits(name)
        stage.settle()
        stage.write(stage.ours, name)
        with Stopwatch() as watch:
            changes = stage.ours.json("diff", name, before)
        expect([change["path"] for change in changes], [NOTE], "what has changed")
        return watch.ms

    def theirs(peer: Peer) -> float:
        stage.settle(name)
        stage.write(peer, container)
        with Stopwatch() as watch:
            changes = peer.run("diff", container)
        expect(f"A {NOTE}" in changes.splitlines(), True, "whether Docker saw the write")
        return watch.ms

    return stage.compare((label, ours), ("`docker diff`", theirs), target)


def checkpoint(stage: Stage) -> Iterator[Figure]:
    """`checkpoint` after one small write"""
    yield compare_checkpoints(stage, stage.pair(), "`checkpoint` after one small write", 0.8)


def diff(stage: Stage) -> Iterator[Figure]:
    """`diff` of one small write, its commit included, in a small workspace"""
    yield compare_diffs(stage, stage.pair(), "`diff` of one write, with its commit", None)


def daemon_mb(pid: int) -> float:
    """With its readers, and without its VMs."""
    family = host.family(pid)
    return sum(host.anonymous_mb(each.pid) for each in family if each.name.startswith("workspaced"))


def commit_output_of(stage: Stage, name: str, *argv: Word) -> tuple[float, float]:
    """Gives the time from a command's end to its commit, and the most memory seen meanwhile."""
    pid = stage.ours.daemon_pid()
    before = stage.ours.await_commits(name)
    stage.settle()
    stage.ours.exec(name, *argv)

    def await_commit() -> float:
        with Stopwatch() as watch:
            last = stage.ours.await_commits(name)
        expect(last, before + 1, "the last checkpoint")
        return watch.ms

    peak_mb = daemon_mb(pid)
    with ThreadPoolExecutor() as threads:
        elapsed = threads.submit(await_commit)
        while wait([elapsed], timeout=0.2).not_done:
            peak_mb = max(peak_mb, daemon_mb(pid))
    return elapsed.result(), peak_mb


def large(stage: Stage) -> Iterator[Figure]:
    """Committing 10,000 and 100,000 new files; then `checkpoint` and `diff` of one more write"""
    count = stage.scale.files
    small = stage.ours.up()
    tenth, _ = commit_output_of(stage, small, "perl", "-e", MAKE_FILES, count // 10)
    stage.ours.delete(small)
    name, container = pair = stage.pair()
    whole, _ = commit_output_of(stage, name, "perl", "-e", MAKE_FILES, count)
    yield Figure(
        Series(f"Committing {count:,} new files", [whole]),
        peer=Series(f"{count // 10:,} files", [tenth]),
        max_ratio=11,
    )
    if stage.peer:
        stage.peer.exec(container, "perl", "-e", MAKE_FILES, count)
    label = f"`checkpoint` after one write, with {count:,} files gained"
    yield compare_checkpoints(stage, pair, label, 0.01, SLOW_PEER_RUNS)
    yield compare_diffs(stage, pair, "`diff` of one write there, with its commit", 0.4)


def many_bytes(stage: Stage) -> Iterator[Figure]:
    """Committing 50 and 500 MB: the time, and the memory of the daemon and its reader"""

    def measure(megabytes: int) -> tuple[float, float]:
        stage.ours.restart()  # or memory that earlier work left to the daemon would hide growth
        name = stage.ours.up()
        cost = commit_output_of(stage, name, "perl", "-e", MAKE_BYTES, megabytes)
        stage.ours.delete(name)
        return cost

    size = stage.scale.megabytes
    (tenth_ms, tenth_mb), (whole_ms, whole_mb) = measure(size // 10), measure(size)
    tenth = f"{size // 10} MB"
    yield Figure(Series(f"Committing {size} MB", [whole_ms]), "ms", Series(tenth, [tenth_ms]), 11)
    yield Figure(Series("Peak memory for that", [whole_mb]), "MB", Series(tenth, [tenth_mb]), 1.2)


def time_rollback(stage: Stage, name: str, number: int, text: str) -> float:
    stage.write(stage.ours, name)
    stage.settle(name)
    with Stopwatch() as watch:
        stage.ours.run("rollback", name, number)
        found = stage.ours.exec(name, "cat", NOTE)
    expect(found, text, "the note after the rollback")
    return watch.ms


def time_first_rollback(stage: Stage, name: str) -> float:
    text = stage.write(stage.ours, name)
    return time_rollback(stage, name, stage.ours.checkpoint(name), text)


def rollback(stage: Stage) -> Iterator[Figure]:
    """`rollback`, then a first `exec`: to a new checkpoint each time, and to the same one"""
    name, container = stage.pair()
    peer_text = stage.write(stage.peer, container) if stage.peer else ""
    image = stage.peer.commit(container) if stage.peer else ""

    def theirs(peer: Peer) -> float:
        nonlocal container
        stage.write(peer, container)
        stage.settle(name)
        with Stopwatch() as watch:
            peer.run("rm", "--force", container)
            container = peer.start(image)
            found = peer.exec(container, "cat", NOTE)
        expect(found, peer_text, "the note in the new container")
        return watch.ms

    against = ("`docker rm -f`, `run`, `exec`", theirs)
    label = "`rollback` to a new checkpoint, then `exec`"
    yield stage.compare((label, lambda: time_first_rollback(stage, name)), against, 0.6)
    text = stage.write(stage.ours, name)
    number = stage.ours.checkpoint(name)
    label = "`rollback` to the same one again, then `exec`"
    yield stage.compare((label, lambda: time_rollback(stage, name, number, text)), against, 0.6)


def add_checkpoints(stage: Stage, name: str, last: int) -> None:
    """Each has one write. A shell that stays open makes them, which is quicker than an `exec`."""
    argv = [str(stage.ours.program), "exec", name, "--", "sh", "-c", WRITE_EACH_LINE]
    number = stage.ours.await_commits(name)
    pipe = subprocess.PIPE
    with subprocess.Popen(argv, env=stage.ours.env, stdin=pipe, stdout=pipe, text=True) as shell:
        assert shell.stdin is not None and shell.stdout is not None
        while number < last:
            print(number, file=shell.stdin, flush=True)
            if shell.stdout.readline() != f"{number}\n":
                raise Failure("the shell that writes has ended")
            number = stage.ours.checkpoint(name)


def depth(stage: Stage) -> Iterator[Figure]:
    """`checkpoint` and `rollback` from the 1,000th checkpoint on, against from the 10th on"""
    name = stage.ours.up()

    def measure(count: int) -> tuple[list[float], list[float]]:
        add_checkpoints(stage, name, count - 1)
        checkpoints = stage.sample("", lambda: time_checkpoint(stage, name))
        rollbacks = stage.sample("", lambda: time_first_rollback(stage, name))
        return checkpoints.samples, rollbacks.samples

    count = stage.scale.checkpoints
    for what, early, late in zip(
        ["`checkpoint`", "`rollback`, `exec`"], measure(10), measure(count)
    ):
        ours = Series(f"{what} from the {count:,}th checkpoint on", late)
        yield Figure(ours, peer=Series("from the 10th on", early), max_ratio=1.3)
