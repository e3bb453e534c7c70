"""-L, -D, -R, -A, and what VS Code does with them."""

import os
import re
import socket
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import read_until, run, wait_for
from logins import free_port, reach, running
from servers import echo, serve

# As VS Code's: it starts a server that is to stay, says where that listens, and waits.
BOOTSTRAP = b"""
if ! netstat -ltn | grep -q :7105; then
    mkdir -p /dev/shm/ide && cd /dev/shm/ide && echo $$ > index.html
    setsid httpd -f -p 127.0.0.1:7105 > log 2>&1 < /dev/null &
    until netstat -ltn | grep -q :7105; do sleep 0.1; done
fi
echo listeningOn==7105==
while true; do sleep 180; printf ' '; done
"""


def exchange(link, size):
    data = os.urandom(size)
    with link, ThreadPoolExecutor(1) as sender:
        sender.submit(lambda: (link.sendall(data), link.shutdown(socket.SHUT_WR)))
        return link.makefile("rb").read() == data + b"|end"


def through_socks(port, host, target_port):
    link = reach(port)
    link.sendall(b"\5\1\0")
    assert link.recv(2) == b"\5\0"
    link.sendall(b"\5\1\0\3" + bytes([len(host)]) + host + struct.pack(">H", target_port))
    return link, link.recv(10, socket.MSG_WAITALL)[:2] == b"\5\0"


def test_local_and_remote_with_no_session(shared, ssh):
    """Each connection goes in by -L and comes out again by -R."""
    server = serve(socket.create_server(("127.0.0.1", 0)), echo)
    port = free_port()
    forwards = ["-L", f"{port}:localhost:7100", "-R", f"7100:127.0.0.1:{server}"]
    with running([*ssh, "-N", "-o", "RekeyLimit=1M", *forwards, "shared.workspace"]):
        wait_for(lambda: "127.0.0.1:7100" in shared.sh("netstat -ltn"), "the listener")
        sizes = [0, 1, 3 << 20, 100_000, *[10] * 20]
        with ThreadPoolExecutor(len(sizes)) as pool:
            assert all(pool.map(lambda size: exchange(reach(port), size), sizes))
        assert shared.sh("printf in | nc 127.0.0.1 7100") == "in|end"

        again = run([*ssh, "-R", f"7100:127.0.0.1:{server}", "shared.workspace", "true"])
        assert "cannot listen on port 7100 in the workspace: Address already in use" in again.err
    wait_for(lambda: ":7100" not in shared.sh("netstat -ltn"), "the listener to go")


def test_a_master_adds_and_cancels_forwards(shared, ssh, scratch):
    server = serve(socket.create_server(("127.0.0.1", 0)), echo)
    control = [*ssh, "-S", scratch / "control"]
    with running([*control, "-M", "-N", "shared.workspace"]):
        wait_for((scratch / "control").exists, "the master")
        forward = ["-R", f"*:0:127.0.0.1:{server}", "shared.workspace"]
        port = int(run([*control, "-O", "forward", *forward]).out)
        assert f"0.0.0.0:{port} " in shared.sh("netstat -ltn")
        assert (
            run([*control, "-W", f"shared:{port}", "shared.workspace"], input=b"a").out == "a|end"
        )
        run([*control, "-O", "cancel", *forward])
        wait_for(lambda: f":{port} " not in shared.sh("netstat -ltn"), "the listener to go")


def test_loopback_is_the_workspaces_and_never_the_hosts(shared, ssh):
    with socket.create_server(("127.0.0.1", 0)) as own:
        port = own.getsockname()[1]
        for host in ["localhost", "127.0.0.1", "a$b"]:
            done = run([*ssh, "-v", "-W", f"{host}:{port}", "shared.workspace"], status=255)
            assert "open failed" in done.err
            assert f"the workspace cannot connect to port {port} of {host}" in done.err
        own.setblocking(False)
        with pytest.raises(BlockingIOError):
            own.accept()


def test_any_other_target_is_for_the_egress_policy(net):
    workspace = net.host.up("jump", "--image", net.tiny)
    port = serve(net.namespace.bind(0), echo)
    (net.folder / "ssh-config").write_text(net.host.run("ssh-config").out)
    jump = [
        "ssh",
        "-F",
        net.folder / "ssh-config",
        "-W",
        f"a.example.test:{port}",
        "jump.workspace",
    ]
    net.namespace.asked.clear()
    assert run(jump, input=b"a", status=None).out == "" and net.namespace.asked == []
    assert "a.example.test" in net.host.run("egress", "log", "jump").out
    workspace.egress("allow", f"a.example.test:{port}")
    assert run(jump, input=b"a").out == "a|end"
    workspace.run("delete", "--yes")


def test_the_sequence_of_vs_code(shared, ssh):
    def fetch(port):
        link, is_open = through_socks(port, b"127.0.0.1", 7105)
        with link:
            assert is_open
            link.sendall(b"GET / HTTP/1.0\r\n\r\n")
            return link.makefile("rb").read().split(b"\r\n\r\n")[1]

    # The image has no bash.
    shared.sh("printf '#!/bin/sh\\nexec sh' > /dev/shm/bash; chmod +x /dev/shm/bash")
    pages = set()
    for _ in range(2):
        port = free_port()
        argv = [
            *ssh,
            "-T",
            "-D",
            port,
            "-o",
            "SetEnv=PATH=/bin:/dev/shm",
            "shared.workspace",
            "bash",
        ]
        with running(argv) as login, ThreadPoolExecutor(4) as pool:
            login.stdin.write(BOOTSTRAP)
            login.stdin.flush()
            read_until(login.stdout.fileno(), b"listeningOn==7105==")
            pages |= set(pool.map(fetch, [port] * 4))
            assert not through_socks(port, b"127.0.0.1", 7106)[1]
        wait_for(lambda: not shared.is_running("sleep 180"), "the script to be hung up")
    assert len(pages) == 1 and re.fullmatch(rb"\d+\n", pages.pop())
    shared.sh("killall httpd; rm -r /dev/shm/bash /dev/shm/ide")


def test_an_agent_is_forwarded_only_while_the_owner_allows_it(net, tools, scratch):
    (scratch / "config").write_text(net.host.run("ssh-config").out)
    run(
        [
            "ssh-keygen",
            "-q",
            "-t",
            "ed25519",
            "-N",
            "",
            "-C",
            "on-the-laptop",
            "-f",
            scratch / "key",
        ]
    )
    env = {"PATH": "/usr/bin", "SHELL": "/bin/sh", "SSH_AUTH_SOCK": str(scratch / "agent")}
    ssh = ["ssh", "-F", scratch / "config", "tools.workspace"]
    listing = """python3 -uc '
import os, socket, stat
path = os.environ["SSH_AUTH_SOCK"]
link = socket.socket(socket.AF_UNIX); link.connect(path); link.sendall(bytes([0, 0, 0, 1, 11]))
print(link.recv(1000), oct(stat.S_IMODE(os.stat(path).st_mode)))
print("cut" * (link.recv(1) == b""))'"""
    with running(["ssh-agent", "-D", "-a", scratch / "agent"]):
        wait_for((scratch / "agent").exists, "the agent")
        run(["ssh-add", scratch / "key"], env=env)
        assert tools.json("status")["ssh_agent"] == "off"
        refused = run([*ssh, "-A", "echo $SSH_AUTH_SOCK"], env=env)
        assert refused.out == "\n" and "`workspace update tools --ssh-agent on`" in refused.err

        assert tools.json("update", "--ssh-agent", "on")["ssh_agent"] == "on"
        assert run([*ssh, "echo $SSH_AUTH_SOCK"], env=env).out == "\n"
        with running([*ssh, "-A", listing], env=env) as login:
            assert b"on-the-laptop" in read_until(login.stdout.fileno(), b" 0o600\n")
            tools.run("update", "--ssh-agent", "off")
            read_until(login.stdout.fileno(), b"cut")
    assert "ssh-agent" not in tools.sh("ls -a /dev")


def test_that_setting_goes_to_no_copy(host, image, name, fork_name, scratch):
    workspace = host.up(name, "--image", image, "--ssh-agent", "on")
    assert workspace.json("update", "--idle", "1h")["ssh_agent"] == "on"
    assert (
        "--ssh-agent differs" in workspace.host.up(name, "--ssh-agent", "off", status=1).created.err
    )
    workspace.run("export", scratch / "export")
    for copying in [["import", scratch / "export", "--name"], ["fork", name]]:
        host.run(*copying, fork_name)
        assert host.json("status", fork_name)["ssh_agent"] == "off"
        host.run("delete", fork_name, "--yes")
