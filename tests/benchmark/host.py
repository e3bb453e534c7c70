"""What /proc says of the machine and its processes."""

import contextlib
import os
import platform
import time
from dataclasses import dataclass
from pathlib import Path

MB = 1000 * 1000
QUIET_WINDOW_S = 0.1
QUIET_CORES = 0.25


@dataclass(frozen=True)
class Process:
    pid: int
    name: str
    parent: int
    group: int


def read_fields(path: str) -> dict[str, str]:
    """Of a file of `name: value` lines. A process that has ended has none."""
    try:
        lines = Path(path).read_text().splitlines()
    except OSError:
        return {}
    return {name.strip(): value.strip() for name, _, value in (x.partition(":") for x in lines)}


def sum_mb(path: str, *names: str) -> float:
    fields = read_fields(path)
    return sum(int(fields.get(name, "0").split()[0]) for name in names) * 1024 / MB


def private_mb(pid: int) -> float:
    return sum_mb(f"/proc/{pid}/smaps_rollup", "Private_Clean", "Private_Dirty")


def anonymous_mb(pid: int) -> float:
    return sum_mb(f"/proc/{pid}/status", "RssAnon")


def processes() -> list[Process]:
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            head, _, tail = Path(f"/proc/{pid}/stat").read_text(errors="replace").rpartition(")")
            _, parent, group, *_ = tail.split()
            found.append(Process(int(pid), head.partition("(")[2], int(parent), int(group)))
    return found


def family(pid: int) -> list[Process]:
    """A process and its descendants."""
    everyone = processes()
    found = [process for process in everyone if process.pid == pid]
    for member in found:
        found += [process for process in everyone if process.parent == member.pid]
    return found


def open_files(pid: int) -> list[str]:
    found = []
    with contextlib.suppress(OSError):
        for link in Path(f"/proc/{pid}/fd").iterdir():
            with contextlib.suppress(OSError):
                found.append(os.readlink(link))
    return found


def busy_seconds() -> float:
    user, nice, system, _, _, irq, softirq = Path("/proc/stat").read_text().split()[1:8]
    return sum(map(int, [user, nice, system, irq, softirq])) / os.sysconf("SC_CLK_TCK")


def wait_until_quiet(patience_s: float) -> bool:
    deadline = time.monotonic() + patience_s
    while time.monotonic() < deadline:
        before = busy_seconds()
        time.sleep(QUIET_WINDOW_S)
        if busy_seconds() - before <= QUIET_CORES * QUIET_WINDOW_S:
            return True
    return False


def describe_hardware() -> str:
    model = read_fields("/proc/cpuinfo").get("model name", platform.machine())
    memory_gb = sum_mb("/proc/meminfo", "MemTotal") / 1000
    cores = len(os.sched_getaffinity(0))
    return f"{cores} cores of {model}, {memory_gb:.0f} GB, Linux {platform.release()}"
