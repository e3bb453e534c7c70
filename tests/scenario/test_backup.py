"""Backing up a daemon that is at work, and restoring it on an empty host."""

import hashlib
import json
import resource
import shutil
import signal
import threading
import types

import pytest
from api import Caller
from harness import FINGERPRINT, Host, Workspace, run
from remote import Server
from team import Team

pytestmark = pytest.mark.beside


def restore(host, folder, status=0):
    daemon = host.program.with_name("workspaced")
    return run([daemon, "--restore", folder], env=host.env, status=status)


@pytest.fixture
def empty_host(stage, scratch, host):
    """Makes a state folder that has only its config.json."""
    made = []

    def make():
        made.append(Host(scratch / f"empty-{len(made)}", stage / "prefix"))
        return made[-1]

    yield make
    for each in made:
        each.close()


@pytest.fixture(scope="module")
def source(stage, host, shared, image):
    """A daemon with users and a running workspace, and a backup of it on another machine."""
    own = Server(stage / "backed-up", stage / "prefix")
    own.borrow_templates(host)
    team = Team(own.start(), image)
    alice, bob = team.add("alice"), team.add("bob")
    workspace = own.up("alice/api", "--image", image, "--auto-checkpoint", "off")
    alice.call("PUT", "/v1/workspaces/api/shares/bob")
    alice.call("PUT", "/v1/secrets/KEY", {"value": "the-value", "hosts": ["a.example.test"]})
    alice.call("POST", "/v1/workspaces/api/secrets/grant", {"secret": "KEY"})
    workspace.sh("echo one > /root/file; ln /root/file /root/link")
    workspace.checkpoint("--tag", "good")
    job = workspace.sh("echo said; sleep 600", "--detach").strip()
    workspace.sh("echo two > /root/file")
    files = workspace.sh(FINGERPRINT)
    laptop = own.add_user("dana", "--admin")
    folder = laptop.folder / "backup"
    first = laptop.json("backup", folder)
    log = workspace.log()
    yield types.SimpleNamespace(**locals())
    own.close()


def pieces(folder):
    return {path for path in folder.glob("objects/*/*")}


def host_key(caller):
    return caller.call("GET", "/v1/ssh")["host_key"]


def test_a_restored_host_is_the_same(source, empty_host, host):
    assert source.first["objects"] == len(pieces(source.folder)) and source.first["gaps"] == []
    assert not any(
        path.stat().st_mode & 0o077 for path in [source.folder, *source.folder.rglob("*")]
    )
    new = empty_host()
    (new.home / "config.json").unlink()
    restore(new, source.folder)
    assert not {"ram", "templates", "run"} & {path.name for path in new.home.iterdir()}
    assert (new.home / "config.json").read_text() == (source.own.home / "config.json").read_text()
    assert [path.read_text() for path in new.home.glob("secrets/*")] == ["the-value"]
    new.borrow_templates(host)
    new.ostree("fsck")
    assert new.json("fsck") == []

    workspace = Workspace(new, "alice/api")
    assert workspace.state() == "stopped"
    lasting = ["id", "parent", "commit", "time", "message", "tags"]
    for old, restored in zip(source.log.values(), workspace.log().values(), strict=True):
        assert [old[key] for key in lasting] == [restored[key] for key in lasting]
    assert "echo two" in workspace.run("events").out
    assert new.run("job", "logs", "alice/api", source.job).out == "said\n"
    jobs = {job["id"]: job["state"] for job in new.json("job", "list", "alice/api")}
    assert jobs[source.job] == "lost"

    bob = Caller(new, source.bob.token)
    assert [each["name"] for each in bob.call("GET", "/v1/workspaces")] == ["alice/api"]
    assert new.json("daemon", "status")["api"]["fingerprint"] == source.own.fingerprint
    assert host_key(bob) == host_key(source.bob)
    ssh = ["ssh", *Team(new, None).ssh_options(source.alice.key, "api"), "server"]
    assert run([*ssh, FINGERPRINT]).out == source.files
    assert workspace.sh("echo $KEY") == source.workspace.sh("echo $KEY") != "\n"
    workspace.run("rollback", "good")
    assert workspace.sh("cat /root/link") == "one\n"
    assert new.json("fsck") == []


def test_a_later_backup_adds_what_is_new_and_an_interrupted_one_does_no_harm(
    source, scratch, empty_host
):
    own, workspace = source.own, source.workspace
    folder = shutil.copytree(source.folder, scratch / "backup")
    own.run("backup", folder)
    before, count = pieces(folder), len(workspace.log())
    assert own.json("backup", folder)["objects"] == 0 and len(workspace.log()) == count

    # The kernel kills the client in the middle of the large file.
    workspace.sh("head -c 3000000 /dev/urandom > /large")
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2 << 20, 2 << 20))
    own.run("backup", folder, preexec_fn=limit, status=-signal.SIGXFSZ)
    earlier = empty_host()
    assert "config.json.restored" in restore(earlier, folder).err
    assert len(Workspace(earlier, "alice/api").log()) == count and earlier.json("fsck") == []

    # A piece that was cut short is sent again.
    cut = max(before, key=lambda path: path.stat().st_size)
    whole = cut.read_bytes()
    cut.write_bytes(whole[:-1])
    assert own.json("backup", folder)["objects"] == len(pieces(folder) - before) + 1 < 20
    assert cut.read_bytes() == whole

    # What is purged leaves the backup too.
    (large,) = [path for path in pieces(folder) if path.stat().st_size > 2 << 20]
    holder = max(workspace.log())
    workspace.sh("rm /large")
    workspace.run("prune", holder)
    own.run("backup", folder)
    assert not large.exists() and not (folder / "incoming").exists()


def test_a_backup_is_whole_while_checkpoints_come_and_go(source, scratch, empty_host):
    own, workspace = source.own, source.workspace
    workspace.run("update", "--auto-checkpoint", "exec")
    written, is_over = [], threading.Event()

    def write():
        workspace.sh(f"echo {len(written)} | tee /a > /b.new; mv /b.new /b")
        written.append(True)

    def keep(act):
        while not is_over.is_set():
            act()

    write()
    prune = lambda: own.run("prune", "--older-than", "0s")
    threads = [threading.Thread(target=keep, args=[act]) for act in (write, prune)]
    taken = []
    try:
        for thread in threads:
            thread.start()
        for number in range(2):
            least = len(written) - 1
            own.run("backup", scratch / "backup")
            taken.append((least, shutil.copytree(scratch / "backup", scratch / f"copy-{number}")))
        assert all(thread.is_alive() for thread in threads)
    finally:
        is_over.set()
        for thread in threads:
            thread.join()
        workspace.run("update", "--auto-checkpoint", "off")
    for least, folder in taken:
        new = empty_host()
        restore(new, folder)
        assert new.json("fsck") == []
        assert int(new.run("show", "alice/api", "latest", "/b").out) >= least


def test_a_broken_workspace_is_a_gap_and_the_rest_is_backed_up(source, scratch, empty_host):
    own = empty_host()
    restore(own, source.folder)
    with own.catalog() as catalog:
        (top,) = catalog.execute("SELECT top_layer FROM workspaces").fetchone()
    (own.home / "layers" / top).write_bytes(bytes(1 << 20))
    gaps = own.json("backup", scratch / "backup", status=3)["gaps"]
    assert any("alice/api lacks checkpoint" in gap for gap in gaps)
    new = empty_host()
    restore(new, scratch / "backup")
    assert new.json("fsck") == [] and Workspace(new, "alice/api").log().keys() == source.log.keys()
    assert new.run("show", "alice/api", "latest", "/root/file").out == "two\n"


def flip(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def largest(folder, pattern):
    return max(folder.glob(pattern), key=lambda path: path.stat().st_size)


def replace_catalog(folder):
    """With one of a later version."""
    manifest = json.loads((folder / "manifest").read_text().splitlines()[0])
    (item,) = [each for each in manifest["files"] if each["name"] == "catalog.db"]
    content = bytearray((folder / "files" / item["checksum"]).read_bytes())
    content[60:64] = (999).to_bytes(4, "big")
    item["checksum"] = hashlib.sha256(content).hexdigest()
    (folder / "files" / item["checksum"]).write_bytes(content)
    line = json.dumps(manifest) + "\n"
    (folder / "manifest").write_text(f"{line}{hashlib.sha256(line.encode()).hexdigest()}\n")


@pytest.mark.parametrize(
    "spoil, message",
    [
        (lambda folder: flip(largest(folder, "objects/*/*.filez")), "the backup is damaged"),
        (lambda folder: largest(folder, "objects/*/*.commit").unlink(), "the backup is damaged"),
        (lambda folder: flip(largest(folder, "files/*")), "does not match its checksum"),
        (lambda folder: flip(folder / "manifest"), "the manifest is damaged"),
        (lambda folder: (folder / "manifest").unlink(), "was ever finished"),
        (lambda folder: (folder / "format").unlink(), "is not a backup"),
        (lambda folder: (folder / "format").write_text("workspaced backup 2\n"), "upgrade it"),
        (replace_catalog, "version 999"),
    ],
)
def test_a_bad_backup_is_refused_and_leaves_nothing(source, scratch, empty_host, spoil, message):
    spoil(shutil.copytree(source.folder, scratch / "backup"))
    new = empty_host()
    assert message in restore(new, scratch / "backup", status=1).err
    assert {path.name for path in new.home.iterdir()} == {"config.json", "daemon.lock"}


def test_nothing_is_overwritten(source, scratch, empty_host):
    assert "another daemon is running" in restore(source.own, source.folder, status=1).err
    other = empty_host()
    manifest = (source.folder / "manifest").read_text()
    assert "another SSH host key" in other.run("backup", source.folder, status=1).err
    assert (source.folder / "manifest").read_text() == manifest
    assert "holds no backup" in other.run("backup", scratch, status=1).err
    other.run("daemon", "stop")
    assert "is not empty" in restore(other, source.folder, status=1).err


def test_a_restore_that_was_killed_is_made_again(source, empty_host):
    new = empty_host()
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (8 << 20, 8 << 20))
    argv = [new.program.with_name("workspaced"), "--restore", source.folder]
    run(argv, env=new.env, preexec_fn=limit, status=-signal.SIGXFSZ)
    assert "was cut short" in new.run("list", status=1).err
    restore(new, source.folder)
    assert new.json("fsck") == []
