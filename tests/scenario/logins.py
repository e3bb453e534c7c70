"""For tests that keep an ssh running."""

import contextlib
import socket
import subprocess
from pathlib import Path

from harness import wait_for


@contextlib.contextmanager
def running(argv, **options):
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([str(word) for word in argv], **streams | options) as process:
        try:
            yield process
        finally:
            process.kill()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def reach(port):
    """Connects to a port that ssh is about to listen on."""

    def attempt():
        with contextlib.suppress(ConnectionRefusedError):
            return socket.create_connection(("127.0.0.1", port), timeout=60)

    return wait_for(attempt, f"port {port}")


def gateways(daemon):
    """The ids of the gateway processes below the process `daemon`."""
    found, unseen = [], [daemon]
    while unseen:
        pid = unseen.pop()
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if Path(f"/proc/{pid}/comm").read_text().startswith("workspaced-ssh"):
                found.append(pid)
            unseen += map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())
    return found
