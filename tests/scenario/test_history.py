"""checkpoint, log, diff, show and rollback"""

import base64
import os
import pty
import re

import pytest
from harness import FINGERPRINT, is_alive, kill, read_until, wait_for

# Small files that share a layer's cluster with a change are read along with it.
CLUSTER = 16384


@pytest.fixture
def workspace(host, image, name):
    return host.up(name, "--image", image, "--auto-checkpoint", "off")


def test_a_checkpoint_is_a_commit_that_stock_ostree_reads(host, workspace):
    workspace.sh("echo in the page cache only > /etc/note; echo source > file")
    assert workspace.run("checkpoint", "-m", "a note", "--tag", "noted").out == "2\n"
    log = workspace.log()
    assert (log[1]["parent"], log[1]["tags"]) == (None, ["base", "created"])
    assert {
        key: log[2][key] for key in ("parent", "message", "tags", "commit_state", "poisoned")
    } == {
        "parent": 1,
        "message": "a note",
        "tags": ["noted"],
        "commit_state": "done",
        "poisoned": False,
    }

    commit = log[2]["commit"]
    assert host.ostree("cat", commit, "/rootfs/etc/note").out == "in the page cache only\n"
    assert host.ostree("cat", commit, "/volumes/_source/file").out == "source\n"
    assert host.ostree("rev-parse", f"{commit}^").out.strip() == log[1]["commit"]


def test_only_changed_content_is_read(workspace):
    workspace.sh("head -c 8000000 /dev/urandom > /big")
    first = workspace.checkpoint()
    workspace.sh("echo small > /small; cat /big > /dev/null")
    second = workspace.checkpoint()
    log = workspace.log()
    assert log[first]["bytes_read"] >= 8000000
    assert 6 <= log[second]["bytes_read"] < CLUSTER


def test_diff_names_paths_as_the_workspace_does(workspace):
    workspace.sh(
        """rm /etc/group; chmod u+s /bin/busybox; mkdir sub; echo 1 > sub/new
        touch /dev/shm/not-on-disk"""
    )
    first = workspace.checkpoint()
    workspace.sh("echo 2 > /root/later")
    folder = "/workspaces/workspace"
    earlier = {
        "/etc/group": "deleted",
        "/usr/bin/busybox": "modified",
        f"{folder}/sub": "added",
        f"{folder}/sub/new": "added",
    }
    assert workspace.diff() == earlier | {"/root/later": "added"}
    assert workspace.diff("created", first) == earlier
    assert workspace.diff("latest") == {"/root/later": "added"}
    assert workspace.diff(first, "base")["/etc/group"] == "added"
    assert workspace.diff("--", "/bin/busybox", "sub/new", "/et") == {
        "/usr/bin/busybox": "modified",
        f"{folder}/sub/new": "added",
    }
    assert list(workspace.log()) == [1, first]


def test_a_guest_cannot_hide_a_change(workspace):
    workspace.sh("echo honest-content > /etc/kept; cp -p /etc/kept /ref")
    before = workspace.checkpoint()
    workspace.sh(
        """set -e
        echo forged-content | dd of=/etc/kept conv=notrunc; touch -r /ref /etc/kept
        mkdir /dev/shm/disk; mount /dev/vdb /dev/shm/disk; cd /dev/shm/disk
        echo outside > beside-the-root; echo beneath > rootfs/proc/beneath-a-mount"""
    )
    assert workspace.diff(before) == {
        "/etc/kept": "modified",
        "disk:/beside-the-root": "added",
        "disk:/rootfs/proc/beneath-a-mount": "added",
    }
    assert workspace.run("show", "now", "disk:/beside-the-root").out == "outside\n"


def test_a_write_straight_to_the_block_device_is_seen(tools):
    tools.sh("echo honest-content > /tmp/file")
    before = tools.checkpoint()
    forge = """if True:
        import fcntl, os, struct
        FIBMAP = 1
        (block,) = struct.unpack("i", fcntl.ioctl(open("/tmp/file"), FIBMAP, bytes(4)))
        os.pwrite(os.open("/dev/vdb", os.O_WRONLY), b"forged", block * 4096)"""
    tools.run("exec", "--", "python3", "-Bc", forge)
    assert tools.diff(before, "latest") == {"/tmp/file": "modified"}
    assert tools.run("show", "latest", "/tmp/file").out == "forged-content\n"


def test_names_from_a_guest_cannot_steer_the_terminal(host, workspace):
    workspace.sh(r"""printf '\033[2J' > "/root/$(printf 'a\033[31m\nb\377')" """)
    number = workspace.checkpoint()
    assert workspace.run("diff").out == "added     /root/a\\x1b[31m\\x0ab\\xff\n"
    assert workspace.diff() == {"/root/a\033[31m\nb\ufffdff": "added"}
    assert workspace.run("show", number, "/root").out.endswith("a\\x1b[31m\\x0ab\\xff\n")
    assert workspace.run("show", number, b"/root/a\033[31m\nb\xff").stdout == b"\033[2J"

    workspace.sh("cp /root/a* /root/plain")
    master, slave = pty.openpty()
    assert host.spawn("show", workspace.name, "now", "/root/plain", stdout=slave).wait(60) == 0
    assert read_until(master, b"J") == b"\\x1b[2J"


def test_show_follows_links_within_the_workspace_and_starts_no_vm(workspace):
    workspace.sh(
        """head -c 3000000 /dev/urandom > data; ln -s ../../../etc/passwd climb
        ln -s loop loop; ln -s /workspaces/workspace /home/there"""
    )
    data = workspace.run("exec", "--", "cat", "data").stdout
    workspace.run("stop")
    workspace.checkpoint("--tag", "stopped")
    assert workspace.run("show", "stopped", "/home/there/data").stdout == data
    assert base64.b64decode(workspace.json("show", "latest", "data")["base64"]) == data
    assert "dev:x:1000" in workspace.run("show", "latest", "climb").out
    listing = {entry["name"]: entry["type"] for entry in workspace.json("show", "latest", ".")}
    assert listing == {"climb": "link", "data": "file", "loop": "link"}
    assert "too many levels" in workspace.run("show", "latest", "loop", status=1).err
    assert (
        "there is no data at checkpoint base" in workspace.run("show", "base", "data", status=1).err
    )
    assert workspace.state() == "stopped"


@pytest.mark.parametrize("flags", [[], ["--no-cache"]])
def test_rollback_restores_the_files_and_ends_every_process(workspace, flags):
    workspace.sh("echo work > work; ln work hard; chown dev work; mkfifo pipe; chmod 4750 work")
    good = workspace.checkpoint()
    fingerprint = workspace.sh(FINGERPRINT)
    old_vm = workspace.qemu_pid()
    workspace.sh(
        """rm /bin/ls; echo evil > /bin/ls; echo 'evil &' >> /root/.profile; rm work
        touch /dev/shm/memory
        setsid sh -c 'trap "touch /parting-shot" TERM HUP; while :; do sleep 1; done' &"""
    )
    session = workspace.spawn("echo ready; exec sleep 907")
    read_until(session.stdout.fileno(), b"ready")

    left = workspace.json("rollback", good, *flags)["left_behind"]
    assert not is_alive(old_vm)
    assert session.wait(60) == 125 and b"rolled back" in session.stderr.read()
    assert "sleep" not in workspace.sh("ps -o comm; test ! -e /dev/shm/memory")
    assert workspace.sh(FINGERPRINT) == fingerprint
    assert workspace.diff(good) == {}

    assert workspace.log()[left]["parent"] == good
    assert workspace.run("show", left, "/bin/ls").out == "evil\n"
    assert "/parting-shot" not in workspace.diff(good, left)
    workspace.sh("echo onward > next")
    later = workspace.checkpoint()
    assert workspace.log()[later]["parent"] == good
    assert workspace.log()[later]["bytes_read"] < CLUSTER
    workspace.run("rollback", left, *flags)
    assert workspace.sh("cat /usr/bin/ls") == "evil\n"


def test_no_cache_needs_no_layer(host, workspace):
    before = set(os.listdir(host.home / "layers"))
    workspace.sh("echo recorded > /file")
    number = workspace.checkpoint()
    workspace.run("stop")
    workspace.log()
    with host.catalog() as catalog:
        (layer,) = catalog.execute(
            "SELECT layer FROM checkpoints WHERE workspace = ? AND number = ?",
            (workspace.json("status")["id"], number),
        ).fetchone()
    assert layer in before
    (host.home / "layers" / layer).unlink()

    assert layer in workspace.run("start", status=1).err
    left = workspace.json("rollback", number, "--no-cache")["left_behind"]
    assert workspace.sh("cat /file") == "recorded\n"
    assert workspace.log()[left]["commit_state"] == "failed"


def test_rolling_back_to_base_makes_the_set_up_due_again(host, name, project):
    source = project(
        postCreateCommand="echo ran >> /set-up", postStartCommand="touch /dev/shm/started"
    )
    workspace = host.up(name, source)
    workspace.run("rollback", "created")
    workspace.sh("test -e /dev/shm/started")
    workspace.run("rollback", "base")
    workspace.sh("test ! -e /set-up")
    host.up(name, source)
    assert workspace.sh("cat /set-up") == "ran\n"


def test_a_crashed_disk_is_replayed_before_it_is_read(workspace):
    workspace.sh("echo synced > /file; sync")
    kill(workspace.qemu_pid())
    wait_for(lambda: workspace.state() == "stopped", "the daemon to notice")
    crashed = workspace.checkpoint()
    assert workspace.run("show", crashed, "/file").out == "synced\n"
    workspace.sh("echo after > /other")
    assert workspace.diff(crashed) == {"/other": "added"}


def test_a_guest_that_will_not_freeze_is_sealed_anyway(workspace):
    workspace.sh("echo before > /file; fsfreeze --freeze /")
    done = workspace.run("checkpoint")
    assert "did not hold its disk still" in done.err
    assert workspace.run("show", done.out.strip(), "/file").out == "before\n"
    workspace.run("rollback", "base")
    workspace.sh("touch /writable")


def test_checkpoints_under_load_are_consistent(workspace):
    workspace.sh(
        """echo 0 > /count
        (n=0; while :; do n=$((n + 1)); echo $n > /next; mv /next /count; done) > /dev/null 2>&1 &"""
    )
    numbers = [workspace.checkpoint() for _ in range(20)]
    counts = [int(workspace.run("show", number, "/count").out) for number in numbers]
    assert counts == sorted(counts) and counts[0] < counts[-1]
    workspace.run("rollback", numbers[10])
    assert int(workspace.sh("cat /count")) == counts[10]


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["rollback", "99"], 'no checkpoint "99"'),
        (["rollback", "400d"], 'no checkpoint "400d"'),
        (["diff", "untagged"], 'no checkpoint "untagged"'),
        (["checkpoint", "--tag", "7up"], "not a valid tag"),
        (["checkpoint", "--tag", "base"], "reserved"),
    ],
)
def test_a_mistake_changes_nothing(shared, arguments, message):
    before = shared.qemu_pid(), shared.log()
    assert message in shared.run(*arguments, status=1).err
    assert (shared.qemu_pid(), shared.log()) == before


def test_links_cannot_hide_a_change_from_a_path_filter(workspace):
    workspace.sh(
        """echo >> /bin/busybox.new; rm -r /home; ln -s /tmp /home
        mv /workspaces /w; ln -s /w /workspaces; echo moved > new"""
    )
    assert workspace.diff("--", "/bin") == {"/usr/bin/busybox.new": "added"}
    assert workspace.diff("--", "/home/dev") == {"/home/dev": "deleted"}
    assert workspace.diff("--", "new") == {"/workspaces/workspace/new": "added"}
    assert workspace.run("show", "now", "new").out == "moved\n"


def test_a_time_is_in_the_callers_zone(shared):
    for zone in ("<+05>-5", "<-05>5"):
        date, time = re.search(
            r"(\S+) (\d\d:\S+)", shared.run("log", env={"TZ": zone}).out
        ).groups()
        for name in (time, f"{date}T{time}"):
            assert shared.diff(name, "base", env={"TZ": zone}) == {}
        shared.run("diff", f"{date}T{time}", "base", env={"TZ": "<+09>-9"}, status=1)


def test_a_disk_that_cannot_be_read_says_why_and_can_be_left(workspace):
    deep = "d/" * 1100
    workspace.sh(f"mkdir -p a/{deep} b/{deep} && mv b a/{deep}")
    error = workspace.run("diff", status=1).err
    assert "nested" in error and len(error) < 1000
    workspace.run("rollback", "base")
    assert workspace.diff() == {}
