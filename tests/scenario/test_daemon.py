"""The command line's conventions, the daemon's start, and its API without the command line."""

import http.client
import json
import os
import re
import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import wait_for


def request(host, method, path, body=None, headers=None):
    folder = os.open(host.home, os.O_PATH)
    connection = http.client.HTTPConnection("localhost", timeout=60)
    connection.sock = socket.socket(socket.AF_UNIX)
    connection.sock.connect(f"/proc/self/fd/{folder}/api.sock")
    os.close(folder)
    connection.request(method, path, body, headers or {})
    response = connection.getresponse()
    return response.status, [json.loads(line) for line in response.read().splitlines()]


def test_every_command_has_help_and_is_in_the_manual(host, stage):
    manual = "".join(page.read_text() for page in (stage / "docs").glob("*.md"))
    commands = re.findall(r"^  ([a-z-]+)  ", host.run("--help").out, re.MULTILINE)
    assert {"up", "exec", "rollback", "doctor"} <= set(commands)
    for command in commands:
        text = host.run(command, "--help").out
        assert f"Example:\n  workspace {command}" in text
        assert f"`{command}" in manual
        for flag in re.findall(r"^  (?:-\w,|   ) (--[a-z-]+)", text, re.MULTILINE):
            assert re.search(rf"[`[ ]{flag}\b", manual)


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["frobnicate"],
        ["status"],
        ["list", "extra"],
        ["list", "--frob"],
        ["daemon", "dance"],
        ["up", "--cpus", "x"],
    ],
)
def test_wrong_usage_is_status_2(host, arguments):
    done = host.run(*arguments, status=2)
    assert done.out == "" and "workspace" in done.err


def test_list_and_status(host, shared):
    status = shared.json("status")
    assert status in host.json("list")
    assert (status["state"], status["isolation"], status["ssh"]["host"]) == (
        "running",
        "vm",
        "127.0.0.1",
    )
    assert re.search(r"^shared +running ", host.run("list").out, re.MULTILINE)
    assert host.json("status", "absent", status=1)["error"]["code"] == "not_found"


def test_requests_leave_no_descriptor_or_thread_behind(host, shared):
    process = f"/proc/{host.daemon_pid()}"

    def held():
        return len(os.listdir(f"{process}/fd")) + len(os.listdir(f"{process}/task"))

    before = held()
    for _ in range(10):
        shared.run("status")
        shared.sh("true")
        shared.run("ssh", "--", "true")
    wait_for(lambda: held() <= before + 2, "the daemon to let go")


def test_clients_that_race_start_one_daemon(own_host):
    host = own_host()
    with ThreadPoolExecutor(6) as pool:
        pids = set(pool.map(lambda _: host.json("daemon", "start")["pid"], range(6)))
    assert pids == {host.daemon_pid()}


def test_doctor_gives_the_fix_for_what_is_missing(host, own_host):
    assert {finding["status"] for finding in host.json("doctor")} <= {"ok", "warning"}
    bare = own_host()
    bare.env["PATH"] = "/nonexistent"
    fixes = {finding["name"]: finding["fix"] for finding in bare.json("doctor", status=1)}
    assert fixes["qemu-system-x86_64"] == "run: apt install qemu-system-x86"
    assert fixes["skopeo"] == "run: apt install skopeo"
    assert fixes["confinement"] == "run: apt install bubblewrap"
    assert "fix: run: apt install openssh-client" in bare.run("doctor", status=1).out
    assert "apt install qemu-system-x86" in bare.up("a", status=1).created.err


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"acelerator": "tcg"}, '"acelerator" is not a known key'),
        ({"accelerator": "hvf"}, "auto, kvm or tcg"),
        ({"ssh": {"listen": "everywhere"}}, "an address and a port"),
    ],
)
def test_a_mistake_in_the_settings_is_named(own_host, settings, message):
    error = own_host(**settings).run("list", status=1).err
    assert "config.json" in error and message in error


def test_a_catalog_of_a_later_version_is_left_alone(own_host):
    host = own_host()
    host.run("list")
    host.run("daemon", "stop")
    with sqlite3.connect(host.home / "catalog.db") as catalog:
        assert catalog.execute("PRAGMA user_version").fetchone()[0] >= 1
        catalog.execute("PRAGMA user_version = 999")
    assert "version 999" in host.run("list", status=1).err


def test_the_api_with_a_plain_http_client(host, image, name):
    host.run("daemon", "start")
    order = {"name": name, "image": image, "cpus": 1, "memory": 256 << 20, "disk": 512 << 20}
    status, events = request(
        host, "POST", "/v1/workspaces", json.dumps(order), {"Accept": "application/x-ndjson"}
    )
    assert status == 200 and {"step": "Starting the VM"} in events
    assert events[-1]["result"]["state"] == "running"
    assert request(host, "POST", f"/v1/workspaces/{name}/checkpoints") == (200, [{"id": 2}])
    assert request(host, "POST", "/v1/workspaces", json.dumps(order))[0] == 409


@pytest.mark.parametrize(
    "method, path, body, status, message",
    [
        ("GET", "/v1/nothing", None, 404, "no such route"),
        ("GET", "/v1/workspaces/x'--", None, 404, "no workspace named"),
        ("POST", "/v1/workspaces", "{", 400, "not JSON"),
        ("POST", "/v1/workspaces", "[]", 400, "expected a JSON object"),
        ("POST", "/v1/workspaces", '{"name": "../x"}', 400, "not a valid workspace name"),
        (
            "POST",
            "/v1/workspaces",
            '{"name": "a", "colour": 1}',
            400,
            '"colour" is not a known key',
        ),
        ("POST", "/v1/workspaces", '{"name": "a", "upload": "x"}', 404, "the upload"),
        ("POST", "/v1/workspaces", '{"name": "a", "folder_name": "../.."}', 400, "folder"),
        ("POST", "/v1/keys", '{"key": "rubbish"}', 400, "not an SSH public key"),
        pytest.param("POST", "/v1/keys", " " * (9 << 20), 400, "8 MiB", id="huge"),
    ],
)
def test_bad_requests(host, shared, method, path, body, status, message):
    answer = request(host, method, path, body)
    assert answer[0] == status and message in answer[1][0]["error"]["message"]


def test_another_user_is_refused_even_with_access_to_the_socket(own_host):
    if os.getresuid()[2] != 0:
        pytest.skip("only root can act as a second user")
    host = own_host()
    host.run("daemon", "start")
    assert host.home.stat().st_mode & 0o077 == (host.home / "api.sock").stat().st_mode & 0o077 == 0
    (host.home / "api.sock").chmod(0o777)
    host.home.chmod(0o711)
    os.chdir(host.home)
    own = os.geteuid()
    peers = [socket.socket(socket.AF_UNIX) for _ in range(2)]
    os.seteuid(0)
    os.seteuid(own - 1)
    try:
        for peer in peers:
            peer.connect("api.sock")
    finally:
        os.seteuid(0)
        os.seteuid(own)
        os.chdir("/")
    upgrade = (
        "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
        "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n"
    )
    for peer, path, headers in zip(peers, ["/v1/workspaces", "/v1/sessions/a"], ["", upgrade]):
        peer.sendall(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n".encode())
        assert peer.recv(4096).startswith(b"HTTP/1.1 403 ")
