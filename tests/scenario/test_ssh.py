"""The gateway, with the stock client."""

import fcntl
import hashlib
import json
import os
import pty
import random
import signal
import struct
import subprocess
import termios
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import read_until, run, wait_for

SSH2 = Path(__file__).with_name("ssh2-client.js").read_bytes()


@pytest.fixture
def ssh_by_port(host, shared, scratch):
    """ssh for someone who has only the address: no proxy, and no key unless one is added."""
    address = shared.json("status")["ssh"]
    key = (host.home / "ssh/host_key.pub").read_text()
    (scratch / "hosts").write_text(f"[{address['host']}]:{address['port']} {key}")
    options = [
        f"UserKnownHostsFile={scratch}/hosts",
        "BatchMode=yes",
        "IdentitiesOnly=yes",
        "IdentityAgent=none",
        f"HostName={address['host']}",
        f"Port={address['port']}",
    ]
    return ["ssh", "-F", "/dev/null", *(f"-o{option}" for option in options)]


def test_a_command_with_its_streams_and_status(shared, ssh):
    done = run([*ssh, "shared.workspace", "cat; echo err >&2; exit 5"], input=b"in", status=5)
    assert (done.stdout, done.stderr) == (b"in", b"err\n")
    run([*ssh, "shared.workspace", "kill -TERM $$"], status=128 + signal.SIGTERM)


def test_it_is_the_same_place_as_exec(shared):
    script = "echo $(whoami) $(pwd) $FROM_IMAGE $HOME"
    assert shared.run("ssh", "--", script).out == shared.sh(script)
    assert shared.json("ssh", "--", "echo hi; exit 4", status=4)["stdout"] == "hi\n"


def test_a_login_shell_with_a_terminal(shared, ssh):
    master, slave = pty.openpty()
    fcntl.ioctl(master, termios.TIOCSWINSZ, struct.pack("HHHH", 30, 100, 0, 0))
    process = subprocess.Popen(
        [*ssh, "shared.workspace"],
        stdin=slave,
        stdout=slave,
        stderr=slave,
        env={"PATH": "/usr/bin", "TERM": "vt220"},
    )
    read_until(master, b"# ")
    os.write(master, b'echo "<$0 $TERM $(stty size)>"\n')
    read_until(master, b"<-sh vt220 30 100>")

    fcntl.ioctl(master, termios.TIOCSWINSZ, struct.pack("HHHH", 50, 150, 0, 0))
    process.send_signal(signal.SIGWINCH)
    os.write(master, b"sh -c 'until stty size | grep ^50; do :; done; exec sleep 905'\n")
    read_until(master, b"50 150")
    os.write(master, b"\3")
    read_until(master, b"# ")
    os.write(master, b"exit 6\n")
    assert process.wait(60) == 6


def test_a_long_transfer_with_rekeying(shared, ssh):
    data = random.Random(3).randbytes(12 << 20)
    done = run([*ssh, "-o", "RekeyLimit=1M", "shared.workspace", "cat"], input=data)
    assert hashlib.sha256(done.stdout).digest() == hashlib.sha256(data).digest()


def test_sessions_share_a_connection(shared, ssh, stage):
    control = [*ssh, "-S", stage / "control"]
    master = subprocess.Popen([*control, "-M", "-N", "shared.workspace"])
    try:
        wait_for((stage / "control").exists, "the master")
        with ThreadPoolExecutor(6) as pool:
            outputs = pool.map(
                lambda n: run([*control, "shared.workspace", f"seq {n}0000"]).out, range(1, 7)
            )
            assert [len(out.split()) for out in outputs] == [n * 10000 for n in range(1, 7)]
    finally:
        master.terminate()
        master.wait()


def test_a_lost_connection_hangs_the_command_up(shared, ssh):
    process = subprocess.Popen(
        [*ssh, "shared.workspace", "echo ready; exec sleep 906"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
    )
    read_until(process.stdout.fileno(), b"ready")
    process.kill()
    process.wait()
    wait_for(lambda: not shared.is_running("sleep 906"), "the command to end")


def test_by_port_the_user_names_the_workspace(host, shared, ssh, ssh_by_port, scratch):
    (scratch / "key").touch(0o600)
    (scratch / "key").write_bytes((host.home / "ssh/id_ed25519").read_bytes())
    done = run(
        [*ssh_by_port, "-i", scratch / "key", "shared@gateway", "hostname; echo $SSH_CONNECTION"]
    )
    assert done.out.startswith("shared\n127.0.0.1 ")


def test_an_unknown_key_gets_nothing(shared, ssh_by_port, scratch):
    run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", scratch / "stranger"])
    for user in ("shared", "absent"):
        done = run(
            [*ssh_by_port, "-i", scratch / "stranger", f"{user}@gateway", "touch /intruder"],
            status=255,
        )
        assert done.err.strip().endswith("Permission denied (publickey).")
    shared.sh("test ! -e /intruder")


def test_an_unknown_workspace_is_named(host, shared, ssh):
    assert 'no workspace named "absent"' in run([*ssh, "absent.workspace", "true"], status=125).err
    assert 'no workspace named "absent"' in host.run("ssh", "absent", status=125).err


def test_what_is_not_served_is_refused(shared, ssh):
    done = run([*ssh, "-s", "shared.workspace", "netconf"], status=255)
    assert "subsystem request failed" in done.err


def test_the_client_sets_variables(shared, ssh):
    done = run([*ssh, "-o", 'SetEnv=ONE="a b" FROM_IMAGE=mine', "shared.workspace", "env"])
    assert {"ONE=a b", "FROM_IMAGE=mine", "PATH=/bin"} <= set(done.out.splitlines())


def test_a_second_client(host, shared, ssh, scratch):
    if not os.environ.get("WORKSPACED_TEST_SSH2"):
        pytest.skip("npm could not install ssh2")
    address = shared.json("status")["ssh"]
    settings = address | {"username": "shared", "key": str(host.home / "ssh/id_ed25519")}
    done = run(["node", "-", os.environ["WORKSPACED_TEST_SSH2"], json.dumps(settings)], input=SSH2)
    assert json.loads(done.out) == {
        "hostKey": (host.home / "ssh/host_key.pub").read_text().split()[1],
        "command": {"out": "in set\n", "err": "err\n", "status": 3},
        "signal": {"out": "ready\ncaught\n", "err": "", "status": 7},
        "terminal": {"out": "30 100\r\n50 150\r\n", "err": "", "status": 8},
        "sftp": {"isSame": True, "size": 300000},
        "forwarded": "there and back",
        "afterCancel": "refused",
    }


def test_install_keeps_the_users_config(host, shared, scratch):
    (scratch / ".ssh").mkdir()
    (scratch / "dotfile").write_text("Host other\n    User me\n")
    (scratch / ".ssh/config").symlink_to(scratch / "dotfile")
    for _ in range(2):
        host.run("ssh-config", "--install", env={"HOME": str(scratch)})
    assert (scratch / "dotfile").read_text().splitlines()[1:] == ["Host other", "    User me"]
    assert (
        run(["ssh", "-F", scratch / ".ssh/config", "shared.workspace", "hostname"]).out
        == "shared\n"
    )
