"""Runs and times commands. One that fails raises, so that a failure cannot pass for speed."""

import shlex
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

TIMEOUT_S = 900

Word = str | int | Path


class Failure(Exception):
    pass


def run(argv: Sequence[Word], env: Mapping[str, str] | None = None) -> str:
    """Gives its output, stripped."""
    words = [str(word) for word in argv]
    try:
        with subprocess.Popen(
            words,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
        ) as process:
            # With a timeout, Python would poll for the exit in steps of a millisecond and more.
            watchdog = threading.Timer(TIMEOUT_S, process.kill)
            watchdog.start()
            try:
                out, err = process.communicate()
            finally:
                watchdog.cancel()
                process.kill()
    except OSError as error:
        raise Failure(f"cannot run {words[0]}: {error.strerror}") from error
    if process.returncode != 0:
        raise Failure(f"`{shlex.join(words)}` gave {process.returncode}: {err.strip()[-500:]}")
    return out.strip()


def expect(found: object, wanted: object, what: str) -> None:
    if found != wanted:
        raise Failure(f"{what} is {found!r:.300}, not {wanted!r:.300}")


def wait_for(condition: Callable[[], bool], what: str, timeout_s: float = 120) -> None:
    deadline = time.monotonic() + timeout_s
    while not condition():
        if time.monotonic() > deadline:
            raise Failure(f"waited {timeout_s} s for {what}")
        time.sleep(0.05)


class Stopwatch:
    """Times a `with` block."""

    ms = 0.0

    def __enter__(self) -> "Stopwatch":
        self.start = time.perf_counter()
        return self

    def __exit__(self, *failure: object) -> None:
        self.ms = (time.perf_counter() - self.start) * 1000
