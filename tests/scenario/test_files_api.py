"""Live files and commands over plain HTTP."""

import base64
import contextlib
import hashlib
import json
import os
import random
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlencode

import images
import pytest
from api import Caller
from harness import Host, resident_mib, wait_for

pytestmark = pytest.mark.beside

EVENTS = {"Accept": "application/x-ndjson"}
CHUNKED = {"Transfer-Encoding": "chunked"}
MIB = 1 << 20


class Live(Caller):
    """A workspace whose remote user is dev, through its routes."""

    def __init__(self, workspace):
        super().__init__(workspace.host, workspace.host.json("token", "create")["token"])
        self.workspace = workspace
        self.root = f"/v1/workspaces/{workspace.name}"

    def url(self, route, path, **query):
        return f"{self.root}/fs/{route}?{urlencode({'path': path} | query)}"

    def get(self, route, path, status=200, **query):
        return self.ask("GET", self.url(route, path, **query), status=status)

    def read(self, path, **query):
        return self.get("content", path, **query).body

    def put(self, path, content, status=200, **query):
        return self.ask("PUT", self.url("content", path, **query), content, status)

    def post(self, route, status=200, **body):
        return self.ask("POST", f"{self.root}/{route}", body, status)

    def move(self, source, to, status=200):
        return self.post("fs/move", status, **{"from": source, "to": to})

    def names(self, path, **query):
        return [entry["name"] for entry in self.get("list", path, **query).json]

    def run(self, script, **body):
        return self.post("exec", argv=["sh", "-c", script], **body).json

    def sh(self, script, **body):
        result = self.run(script, **body)
        assert result["status"] == 0, result
        return result["stdout"]

    @contextlib.contextmanager
    def lines(self, method, url, body=None, headers=None):
        """Hangs up at the end."""
        with contextlib.closing(self.send(method, url, body, headers)) as connection:
            with connection.getresponse() as response:
                assert response.status == 200, response.read()
                assert response.headers["Content-Type"] == EVENTS["Accept"]
                yield (line for line in map(json.loads, response) if "alive" not in line)

    @contextlib.contextmanager
    def watch(self, path, **query):
        with self.lines("GET", self.url("watch", path, **query)) as lines:
            assert next(lines)["watching"]["path"] == path
            yield lines

    def stream(self, script, **body):
        return self.lines(
            "POST", f"{self.root}/exec", {"argv": ["sh", "-c", script]} | body, EVENTS
        )

    def helpers(self):
        return self.sh("cat /proc/[0-9]*/comm; true").split().count("live-files")


def changes_until(lines, last):
    """With those that repeat left out, as the kernel leaves out some."""
    seen = []
    while (line := next(lines))["path"] != last:
        if seen[-1:] != [(line["change"], line["path"])]:
            seen.append((line["change"], line["path"]))
    return seen


@pytest.fixture(scope="module")
def live(stage, host, shared, image):
    own = Host(stage / "files-api", stage / "prefix")
    own.borrow_templates(host)
    source = stage / "files-api/app"
    source.mkdir()
    config = {"image": image, "remoteUser": "dev", "userEnvProbe": "none"}
    (source / ".devcontainer.json").write_text(json.dumps(config))
    yield Live(own.up("app", source, "--auto-checkpoint", "off"))
    own.close()
    assert "warning: " not in (own.home / "daemon.log").read_text()


def test_a_file_is_written_described_and_read(live):
    content = bytes(range(256)) * 3
    entry = live.put("new/deep/file", content).json
    assert entry == live.get("stat", "./new//deep/../deep/file").json
    assert entry.pop("modified").endswith("Z")
    assert entry == {
        "name": "file",
        "path": "/workspaces/app/new/deep/file",
        "type": "file",
        "mode": 0o644,
        "uid": 1000,
        "gid": 1000,
        "owner": "dev",
        "group": "dev",
        "size": 768,
        "target": None,
    }
    assert live.read(entry["path"]) == content
    assert live.read(entry["path"], offset=250, length=10) == content[250:260]
    assert live.read(entry["path"], offset=2**63 - 1) == live.read(entry["path"], length=0) == b""
    assert live.put(entry["path"], b"short", mode="4777").json["mode"] == 0o4777
    assert live.read(entry["path"]) == b"short"
    assert live.put(entry["path"], b"").json["size"] == 0
    assert live.put("~/mine", b"x").json["path"] == "/home/dev/mine"


def test_a_write_keeps_what_the_file_is(live):
    script = """mkdir /kept; cd /kept; echo the old content > file; chgrp staff file; chmod 660 file
        ln file hard; ln -s file soft; ln -s /tmp/made dangling"""
    live.sh(script, user="root")
    entry = live.put("/kept/soft", b"new").json
    assert (entry["owner"], entry["group"], entry["mode"]) == ("root", "staff", 0o660)
    assert live.read("/kept/hard") == b"new"
    link = live.get("stat", "/kept/soft").json
    assert (link["type"], link["target"]) == ("link", "file")
    live.put("/kept/file", b"refused", status=403, mode="666")
    assert live.read("/kept/file") == b"new"
    live.put("/kept/dangling", b"through")
    assert live.read("/tmp/made") == b"through"


def test_each_user_has_their_own_rights(live):
    assert live.put("~/secret", b"x", user="root", mode="600").json["path"] == "/root/secret"
    assert "Permission denied" in live.get("content", "/root/secret", 403).message
    live.put("/root/secret", b"y", 403)
    live.put("/etc/new/file", b"y", 403)
    live.post("fs/mkdir", 403, path="/etc/new")
    live.post("fs/remove", 403, path="/root/secret")
    live.move("/root/secret", "taken", 403)
    assert live.read("/root/secret", user="root") == b"x"
    entry = live.post("fs/mkdir", path="/tmp/numbers", user="4242:4343").json
    assert (entry["owner"], entry["group"], entry["type"]) == ("4242", "4343", "folder")
    assert 'no user "ghost"' in live.get("stat", "/", 400, user="ghost").message


def test_any_name_survives(live):
    names = [b"a b&c=+%", b"line\nbreak", b"not\xffutf-8", b"\x1b[2J", b"-rf"]
    for name in names:
        live.put(b"/tmp/odd/" + name, name)
    assert all(live.read(b"/tmp/odd/" + name) == name for name in names)
    shown = [name.replace(b"\xff", "\ufffdff".encode()).decode() for name in sorted(names)]
    assert live.names("/tmp/odd") == shown
    live.move("/tmp/odd/not\ufffdffutf-8", "/tmp/odd/\ufffdfe\n")
    assert live.read(b"/tmp/odd/\xfe\n") == b"not\xffutf-8"


def test_a_listing_goes_to_its_depth_and_follows_no_link(live):
    live.sh("mkdir -p tree/a/b/c tree/shut/in; cd tree; ln -s a link; mkfifo pipe; chmod 0 shut")
    listed = {each["name"]: each["type"] for each in live.get("list", "tree").json}
    assert listed == {"a": "folder", "link": "link", "pipe": "fifo", "shut": "folder"}
    assert live.names("tree", depth=2) == ["a", "b", "link", "pipe", "shut"]
    assert live.names("tree", depth=9, user="root") == ["a", "b", "c", "link", "pipe", "shut", "in"]
    with live.lines("GET", live.url("list", "tree", limit=3), headers=EVENTS) as lines:
        assert live.names("tree", cursor=next(lines)["next_cursor"]) == ["shut"]
    assert live.names("tree/link") == ["b"]
    live.get("list", "tree/shut", 403)
    live.get("list", "tree/pipe", 400)


@pytest.mark.slow
def test_a_listing_has_a_limit(live):
    """Long paths reach the limit in bytes with fewer files."""
    deep = "/".join(["/dev/shm/many"] + ["d" * 250] * 15)
    live.sh(f"mkdir -p {deep}; cd {deep}; seq 9000 | xargs touch")
    assert "ask for less depth" in live.get("list", "/dev/shm/many", 422, depth=20).message
    assert len(live.names("/dev/shm/many", depth=15)) == 15
    live.post("fs/remove", path="/dev/shm/many", recursive=True)


@pytest.mark.slow
def test_an_image_needs_no_program_and_a_disk_no_room_for_two_copies(host, scratch, name):
    image = images.write_layout(scratch / "bare", (images.tar(images.folder("empty")), ""))
    bare = Live(host.up(name, "--image", image, "--disk", "128M"))
    assert bare.put("/empty/file", b"x" * 70 * MIB).json["owner"] == "0"
    assert "No space left" in bare.put("/empty/file", b"y" * 70 * MIB, 429).message
    assert bare.read("/empty/file", offset=70 * MIB - 1) == b"x"


def test_folders_are_made_moved_and_removed(live):
    live.post("fs/mkdir", path="made/sub")
    live.post("fs/mkdir", 409, path="made/sub")
    live.sh("cd made; echo text > sub/file; chmod 751 sub/file; ln -s /home/dev sub/link")
    before = live.get("stat", "made/sub/file").json
    assert live.move("made", "other/place").json["path"] == "/workspaces/app/other/place"
    live.move("other", "other/place/inside", 400)

    live.put("/tmp/full/file", b"")
    live.move("other/place", "/tmp/full", 409)
    live.move("other/place", "/tmp/away/place")  # another mount
    after = live.get("stat", "/tmp/away/place/sub/file").json
    assert after | {"path": ""} == before | {"path": ""}
    assert live.read(after["path"]) == b"text\n"
    assert live.names("other") == [] and live.names("/tmp/away") == ["place"]
    assert not [name for name in live.names("/tmp") if name.startswith(".")]

    live.put("~/outside", b"")
    assert "not empty" in live.post("fs/remove", 409, path="/tmp/away").message
    assert live.post("fs/remove", path="/tmp/away", recursive=True).json == {"path": "/tmp/away"}
    live.get("stat", "/tmp/away", 404)
    live.get("stat", "~/outside")
    live.post("fs/remove", 404, path="/tmp/away", recursive=True)
    live.move("absent", "nowhere/to", 404)
    live.get("stat", "nowhere", 404)


def test_a_move_through_a_second_mount_loses_nothing(live):
    live.put("/tmp/first/sub/file", b"text")
    live.sh("mkdir /tmp/second; mount --bind /tmp/first/sub /tmp/second", user="root")
    live.move("/tmp/first/sub/file", "/tmp/second/file")
    assert "into itself" in live.move("/tmp/first", "/tmp/second/inside", 400).message
    assert live.names("/tmp/second") == ["file"] and live.read("/tmp/second/file") == b"text"


def test_a_write_sends_no_progress(live):
    headers = EVENTS | {"Expect": "100-continue"}
    answer = live.ask("PUT", live.url("content", "/tmp/quiet"), b"text", 200, headers)
    assert (answer.json["size"], answer.headers["Connection"]) == (4, "close")


def test_a_download_that_fails_ends_within_a_chunk(live):
    """Between two chunks, libsoup would take it for whole."""
    live.sh("truncate -s 1G /tmp/endless")
    link = live.send("GET", live.url("content", "/tmp/endless")).sock
    with link, link.makefile("rb") as answer:
        assert b"200" in answer.readline()
        live.sh("killall -9 live-files")
        assert answer.read().endswith(b"\0\r\n1\r\n")
    live.post("fs/remove", path="/tmp/endless")


def test_what_is_no_ordinary_file_hangs_nothing(live):
    live.sh("mkfifo /tmp/fifo")
    for path in ["/tmp/fifo", "/dev/zero"]:
        assert "not a regular file" in live.get("content", path, 400).message
        assert "not a regular file" in live.put(path, b"x", 400).message
    assert "it is a folder" in live.get("content", "/tmp", 400).message
    live.put("/etc/passwd/below", b"x", 400, user="root")
    assert live.read("/proc/filesystems").decode() == live.sh("cat /proc/filesystems") != ""
    assert live.get("content", "/proc/kmsg", user="root").status == 200


def test_a_mistake_is_named(live):
    for answer, words in [
        (live.ask("GET", f"{live.root}/fs/stat"), '"path"'),
        (live.get("stat", "", None), "a path must have"),
        (live.get("stat", "x" * 5000, None), "a path must have"),
        (live.get("stat", "x" * 300, None), "name too long"),
        (live.get("list", "/", None, depth=0), '"depth"'),
        (live.get("content", "/etc/passwd", None, offset=-1), '"offset"'),
        (live.put("file", b"x", None, mode="9"), '"mode"'),
        (live.put("folder/", b"x", None), "names a folder"),
        (live.post("fs/move", None, to="a"), '"from"'),
        (live.post("fs/remove", None, path="a", force=True), '"force"'),
        (live.post("exec", None), '"argv"'),
        (live.post("exec", None, argv=["true"], stdin="?"), '"stdin"'),
    ]:
        assert answer.status == 400 and words in answer.message, answer


def test_a_large_file_passes_through_without_being_held(live):
    block = random.Random(1).randbytes(MIB)
    blocks = [bytes([number]) + block for number in range(16)]
    pid = live.host.daemon_pid()
    Path(f"/proc/{pid}/clear_refs").write_text("5")
    before = resident_mib(pid)
    assert live.put("/tmp/large", iter(blocks)).json["size"] == 16 * (MIB + 1)
    assert hashlib.md5(live.read("/tmp/large")).digest() == hashlib.md5(b"".join(blocks)).digest()
    peak = int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) >> 10
    assert peak - before < 12
    live.post("fs/remove", path="/tmp/large")


def test_uploads_at_once_do_not_mix(live):
    contents = [bytes([number]) * (number * MIB // 2 + 1) for number in range(4)]
    with ThreadPoolExecutor() as callers:
        list(callers.map(lambda content: live.put("/tmp/contested", content), contents))
    assert live.read("/tmp/contested") in contents


def test_what_does_not_fit_leaves_the_old_content(live):
    live.sh("mkdir /small; mount -t tmpfs -o size=64k none /small", user="root")
    live.put("/small/file", b"old")
    for path in ["/small/file", "/small/new"]:
        assert "No space left" in live.put(path, b"x" * 2 * MIB, 429).message
    assert live.read("/small/file") == b"old" and live.names("/small") == ["file"]

    headers = {"Content-Length": str(1 << 40), "Expect": "100-continue"}
    with contextlib.closing(live.send("PUT", live.url("content", "x"), None, headers)) as early:
        response = early.getresponse()
        assert response.status == 422 and b"disk, of 512M" in response.read()


@pytest.mark.parametrize(
    "headers, sent",
    [({"Content-Length": "100"}, b"new"), (CHUNKED, b"3\r\nnew\r\n"), (CHUNKED, b"9\r\nnew")],
    ids=["with a length", "between chunks", "in a chunk"],
)
def test_an_upload_that_is_cut_off_changes_nothing(live, headers, sent):
    live.put("/tmp/cut", b"old")
    for path in ["/tmp/cut", "/tmp/never/made"]:
        url = live.url("content", path)
        with contextlib.closing(
            live.send("PUT", url, None, headers | {"Expect": "100-continue"})
        ) as put:
            assert b" 100 " in put.sock.recv(4096)
            put.sock.sendall(sent)
            put.sock.shutdown(socket.SHUT_WR)
            assert b" 200 " not in put.sock.recv(4096)
    wait_for(lambda: live.helpers() == 0, "the uploads to end")
    assert live.read("/tmp/cut") == b"old"
    live.get("stat", "/tmp/never", 404)


def test_a_watch_tells_each_change_by_its_own_name(live):
    live.post("fs/mkdir", path="/tmp/seen/sub")
    with live.watch("/tmp/seen") as lines:
        live.put("/tmp/seen/file", b"x" * 2 * MIB)
        first = next(lines)
        assert (first["change"], first["entry"]["path"]) == ("created", "/tmp/seen/file")
        live.sh("cd /tmp/seen; touch sub/below; chmod 600 file; mv file to; rm to; mkdir end")
        assert changes_until(lines, "end") == [
            ("written", "file"),
            ("attributes", "file"),
            ("moved_away", "file"),
            ("created", "to"),
            ("removed", "to"),
        ]
        live.post("fs/remove", path="/tmp/seen", recursive=True)
        assert list(lines)[-1]["error"]["code"] == "not_found"
    live.get("watch", "/tmp/seen", 404)


def test_a_recursive_watch_misses_nothing_in_new_folders(live):
    """The watching process is held still, so that each folder is full before it hears of it."""
    live.sh("mkdir -p /tmp/deep/old /tmp/guest/in")
    with live.watch("/tmp/deep", recursive="true") as lines:
        script = """set -e; cd /tmp/deep; held=$(pidof live-files); kill -STOP $held
            mkdir -p a/b/c; echo x > a/b/c/file; mv ../guest old/; kill -CONT $held
            for n in 1 2 3 4 5 6 7 8; do mkdir -p race$n/in; : > race$n/in/file; done; mkdir end"""
        live.sh(script)
        seen = changes_until(lines, "end")
        raced = [f"race{n}{below}" for n in range(1, 9) for below in ["", "/in", "/in/file"]]
        made = ["a", "a/b", "a/b/c", "a/b/c/file", "old/guest", "old/guest/in", *raced]
        assert sorted(path for change, path in seen if change == "created") == made
        assert ("written", "a/b/c/file") in seen

        live.sh("cd /tmp/deep; mv a z; mv old ../left; : > ../left/guest/x; mkdir end2")
        changes_until(lines, "end2")
        live.sh("cd /tmp/deep; : > ../left/y; rm z/b/c/file; mkdir end3")
        assert changes_until(lines, "end3") == [("removed", "z/b/c/file")]


def test_a_watch_says_when_it_has_lost_changes(live):
    limit = "/proc/sys/fs/inotify/max_queued_events"
    usual = live.read(limit)
    live.put(limit, b"4", user="root")
    with live.watch("/tmp") as lines:
        live.put(limit, usual, user="root")
        live.sh("p=$(pidof live-files); kill -STOP $p; cd /tmp; mkdir 1 2 3 4 5; kill -CONT $p")
        assert list(lines)[-1]["error"]["code"] == "exhausted"


def test_a_command_gives_its_output_and_how_it_ended(live):
    script = "cat; echo $A $(id -un) $PWD >&2; exit 3"
    given = base64.b64encode(b"a\0b\xff\n").decode()
    assert live.run(script, stdin=given, env=["A=1"], user="root", cwd="/etc") == {
        "status": 3,
        "signal": None,
        "timed_out": False,
        "stdout": "a\0b\ufffdff\n",
        "stderr": "1 root /etc\n",
        "stdout_size": 5,
        "stderr_size": 12,
        "truncated": False,
        "notices": [],
    }
    assert live.run("kill -TERM $$")["signal"] == "TERM"
    late = live.run("sleep 600", timeout_ms=100)
    assert (late["status"], late["timed_out"]) == (124, True)
    assert live.post("exec", argv=["absent"]).json["status"] == 127
    long = live.run("yes | head -c 1100000")
    assert (long["truncated"], long["stdout_size"]) == (True, 1100000)
    assert long["stdout"] == "y\n" * (MIB // 2)
    assert "shut.example.test" in live.run("nc shut.example.test 443")["notices"][0]


def test_a_command_streams_all_of_its_output(live):
    content = random.Random(2).randbytes(3 * MIB)
    with live.stream("cat; echo end >&2", stdin=base64.b64encode(content).decode()) as lines:
        *chunks, last = lines
    output = {"stdout": b"", "stderr": b""}
    for chunk in chunks:
        output[chunk["stream"]] += base64.b64decode(chunk["base64"])
    assert output == {"stdout": content, "stderr": b"end\n"}
    assert (last["result"]["status"], last["result"]["stdout_size"]) == (0, len(content))


def test_hanging_up_leaves_nothing_behind(live):
    daemon = Path(f"/proc/{live.host.daemon_pid()}")
    live.sh("truncate -s 400M /tmp/sparse")

    def held():
        """Its threads and sockets."""
        try:
            files = [os.readlink(fd) for fd in (daemon / "fd").iterdir()]
        except FileNotFoundError:
            return held()
        return {*os.listdir(daemon / "task"), *(file for file in files if "socket:" in file)}

    before = held()
    with contextlib.ExitStack() as callers:
        callers.enter_context(live.watch("/tmp", recursive="true"))
        for script in ["yes", "trap '' HUP; echo; sleep 601"]:
            next(callers.enter_context(live.stream(script)))
        for request in [
            ("GET", live.url("content", "/tmp/sparse")),
            ("PUT", live.url("content", "/tmp/x"), b"x" * 2 * MIB, {"Content-Length": 9 * MIB}),
            ("POST", f"{live.root}/exec", {"argv": ["sleep", "602"]}),
        ]:
            callers.callback(live.send(*request).close)
        wait_for(lambda: live.helpers() == 3 and "sleep 602" in live.sh("ps"), "all to start")
    wait_for(lambda: held() <= before, "the daemon to let go")
    left = "ps -o comm | grep -x -e yes -e sleep -e live-files; true"
    wait_for(lambda: live.sh(left) == "", "the processes to end")
    live.post("fs/remove", path="/tmp/sparse")


def test_changes_count_as_cp_does_and_looks_leave_no_trace(live):
    workspace = live.workspace
    start = workspace.checkpoint()
    workspace.run("update", "--auto-checkpoint", "exec")
    after = live.call("GET", f"{live.root}/events")[-1]["id"]
    live.put("/tmp/h/one", b"1")
    live.read("/tmp/h/one")
    live.names("/tmp/h")
    live.get("stat", "/tmp/h")
    live.move("/tmp/h/one", "/tmp/h/two")
    live.post("fs/mkdir", path="/tmp/h/three")
    live.post("fs/remove", path="/tmp/h/three")
    commands = ["write /tmp/h/one", "move /tmp/h/one /tmp/h/two"]
    commands += ["mkdir /tmp/h/three", "remove /tmp/h/three"]
    made = [each for number, each in sorted(workspace.log().items()) if number > start]
    assert [(each["cause"], each["command"]) for each in made] == [("cp", c) for c in commands]
    events = live.call("GET", f"{live.root}/events?type=command&after={after}")
    assert [event["command"] for event in events] == commands
    assert workspace.diff(start)["/tmp/h/two"] == "added"
    workspace.run("update", "--auto-checkpoint", "off")


@pytest.mark.parametrize("halt", ["suspend", "stop"])
def test_a_halt_ends_a_watch_and_any_use_wakes_the_workspace(live, halt):
    live.put("halted", halt.encode())
    with live.watch("/home") as lines:
        live.post(halt)
        failure = next(lines)["error"]
    assert failure["code"] == "unavailable" and halt in failure["message"]
    assert live.read("halted") == halt.encode()
    wait_for(lambda: live.helpers() == 0, "the watch's process to end")
