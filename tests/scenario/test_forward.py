"""workspace forward"""

import contextlib
import os
import re
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import read_until, wait_for
from servers import connect


@contextlib.contextmanager
def forwarding(workspace, *ports):
    process = workspace.host.spawn("forward", workspace.name, *ports)
    line = read_until(process.stdout.fileno(), b"\n").decode()
    process.port = int(re.match(r"127\.0\.0\.1:(\d+) -> ", line)[1])
    try:
        yield process
    finally:
        process.terminate()
        assert process.wait(60) == 0


def listen(workspace, command, port):
    workspace.sh(f"{command} > /dev/null 2>&1 &")
    wait_for(
        lambda: f":{port:04X} " in workspace.sh("cat /proc/net/tcp /proc/net/tcp6"), "the listener"
    )


def test_bytes_flow_both_ways_and_a_half_close_is_passed_on(workspace):
    listen(workspace, "nc -ll -p 7000 -e sh -c 'cat; echo end'", 7000)

    def exchange(size):
        data = os.urandom(size)
        with connect(process.port) as link, ThreadPoolExecutor(1) as sender:
            sender.submit(lambda: (link.sendall(data), link.shutdown(socket.SHUT_WR)))
            return link.makefile("rb").read() == data + b"end\n"

    with forwarding(workspace, "0:7000") as process, ThreadPoolExecutor(4) as pool:
        assert all(pool.map(exchange, [0, 1, 3 << 20, 100_000]))


def test_a_websocket_on_the_workspaces_ipv6_loopback(tools):
    server = r"""
import socket
link = socket.create_server(("::1", 7001), family=socket.AF_INET6).accept()[0]
assert b"Upgrade: websocket" in link.recv(1000)
link.sendall(b"HTTP/1.1 101 Switching\r\n\r\n"); link.sendall(link.recv(100))
link.shutdown(socket.SHUT_WR); open("/tmp/last", "wb").write(link.recv(100))
"""
    listen(tools, f"python3 -c '{server}'", 7001)
    with forwarding(tools, "0:7001") as process, connect(process.port) as link:
        link.sendall(b"GET / HTTP/1.1\r\nUpgrade: websocket\r\n\r\n")
        assert read_until(link.fileno(), b"\r\n\r\n").startswith(b"HTTP/1.1 101")
        link.sendall(b"\x81\x02hi")
        assert link.makefile("rb").read() == b"\x81\x02hi"
        link.sendall(b"still open")
        wait_for(lambda: tools.sh("cat /tmp/last", status=None) == "still open", "the last words")


def test_the_configs_ports_and_a_workspace_that_is_stopped(host, name, project):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        source = project(
            forwardPorts=[port, f"localhost:{port}"],
            postStartCommand=f"echo page > /tmp/index.html; httpd -p 127.0.0.1:{port} -h /tmp",
        )
        workspace = host.up(name, source)
        assert f"give 0:{port} for any free port" in workspace.run("forward", status=1).err
    workspace.run("stop")
    with forwarding(workspace) as process, connect(port) as link:
        link.sendall(b"GET / HTTP/1.0\r\n\r\n")
        assert link.makefile("rb").read().endswith(b"page\n")


def test_a_port_with_no_listener_is_a_reset_and_a_message(shared):
    with forwarding(shared, "0:7002") as process, connect(process.port) as link:
        with pytest.raises(ConnectionResetError):
            link.recv(1)
        read_until(process.stderr.fileno(), b"nothing listens on port 7002")


def test_workspaces_cannot_reach_one_another(net, tools):
    other = net.host.up("other", "--image", net.tiny)
    listen(other, "echo other > /tmp/index.html; httpd -p 7003 -h /tmp", 7003)
    tools.egress("allow", "@public:*")
    assert other.sh("wget -qO- other:7003") == "other\n"
    for place in ("other", other.sh("ip -o -4 address show egress").split()[3].split("/")[0]):
        assert "other\n" != tools.sh(f"curl -sSf {place}:7003", status=None)
    other.run("delete", "--yes")


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        ([], 2, "no forwardPorts"),
        (["70000"], 2, "from 1 to 65535"),
        (["1:2:3"], 2, "is not [LOCAL:]"),
        (["db:5432"], 1, "no service db"),
    ],
)
def test_mistakes(shared, arguments, status, message):
    assert message in shared.run("forward", *arguments, status=status).err
