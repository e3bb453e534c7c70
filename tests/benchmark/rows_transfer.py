"""Rows: how fast bytes get in and out."""

import filecmp
import http.server
import os
import threading
from collections.abc import Callable, Iterator

from .commands import expect
from .figures import Figure
from .host import MB
from .stage import Stage

RUNS = 3


def throughput(
    stage: Stage, label: str, name: str, size: int, move: Callable[[], object]
) -> Figure:
    def sample() -> float:
        return size / MB / (stage.time(move, name) / 1000)

    return Figure(stage.sample(f"{label}, {size // MB} MB", sample, RUNS), "MB/s")


def cp(stage: Stage) -> Iterator[Figure]:
    """`cp` of one large file, in and out"""
    name = stage.ours.up()
    size = stage.scale.megabytes // 5 * MB
    sent, received, inside = stage.folder / "sent", stage.folder / "received", f"{name}:/root/file"
    sent.write_bytes(os.urandom(size))
    yield throughput(stage, "`cp` in", name, size, lambda: stage.ours.run("cp", sent, inside))
    out = throughput(stage, "`cp` out", name, size, lambda: stage.ours.run("cp", inside, received))
    expect(filecmp.cmp(sent, received, shallow=False), True, "whether the copy is the same")
    yield out


def egress(stage: Stage) -> Iterator[Figure]:
    """A download in the workspace, from a server on the host's loopback"""
    name = stage.ours.up()
    body = os.urandom(stage.scale.megabytes // 5 * MB)

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *arguments: object) -> None:
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        address = f"host.workspaced.internal:{server.server_port}"
        curl = ["curl", "-fsS", "-o", "/dev/null", "-w", "%{size_download}", f"http://{address}/"]

        def download() -> None:
            expect(stage.ours.exec(name, *curl), str(len(body)), "the size of the download")

        stage.ours.run("egress", "allow", name, address)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield throughput(stage, "Egress: `exec curl`", name, len(body), download)
        finally:
            server.shutdown()
