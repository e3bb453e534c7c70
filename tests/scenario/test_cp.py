"""workspace cp"""

import os
import random

import pytest
from harness import run


def test_a_tree_goes_in_and_comes_back(host, shared, scratch):
    tree = scratch / "tree"
    (tree / "sub/empty").mkdir(parents=True)
    (tree / "big").write_bytes(random.Random(2).randbytes(3 << 20))
    (tree / "sub" / os.fsdecode(b"odd \xff\n" + b"n" * 200)).write_text("odd")
    (tree / "sub/é").write_text("accent")
    (tree / "link").symlink_to("/etc/passwd")
    os.link(tree / "big", tree / "hard")
    (tree / "big").chmod(0o751)
    os.utime(tree / "big", ns=(0, 1_500_000_000_123_456_789))
    with open(tree / "sparse", "wb") as sparse:
        sparse.seek(5 << 20)
        sparse.write(b"middle")
        sparse.truncate(9 << 20)

    host.run("cp", tree, "shared:/tmp")
    assert shared.sh("cat /tmp/tree/sub/é") == "accent"
    host.run("cp", "shared:/tmp/tree", "back", cwd=scratch)
    run(["diff", "-r", "--no-dereference", tree, scratch / "back"])
    status = (scratch / "back/big").stat()
    assert (status.st_mode & 0o7777, status.st_nlink) == (0o751, 2)
    assert status.st_mtime_ns == 1_500_000_000_123_456_789


def test_the_destination_is_chosen_as_cp_does(host, shared, scratch):
    (scratch / "in").mkdir()
    (scratch / "in/a:b").write_text("1")
    shared.sh("mkdir -m 700 places; mkdir places/folder; echo old > places/file")
    host.run("cp", "./in/a:b", "shared:places/file", cwd=scratch)
    host.run("cp", "./in/a:b", "shared:places/folder", cwd=scratch)
    host.run("cp", "in/.", "shared:places", cwd=scratch)
    host.run("cp", "in/", "shared:places/renamed", cwd=scratch)
    assert shared.sh("cd places; stat -c %a .; grep -r 1 . | sort").split() == [
        "700",
        "./a:b:1",
        "./file:1",
        "./folder/a:b:1",
        "./renamed/a:b:1",
    ]


def test_it_acts_as_the_user(host, shared, scratch):
    (scratch / "mine").write_text("x")
    host.run("cp", "--user", "dev", scratch / "mine", "shared:/home/dev")
    assert shared.sh("stat -c %U /home/dev/mine") == "dev\n"
    denied = host.run("cp", "--user", "dev", scratch / "mine", "shared:/etc", status=1)
    assert "Permission denied" in denied.err


def test_a_guest_cannot_write_outside_the_destination(host, shared, scratch):
    (scratch / "outside").mkdir()
    (scratch / "into").mkdir()
    shared.sh(f"mkdir /tmp/trap; cd /tmp/trap; ln -s {scratch}/outside door; touch s; chmod 4755 s")
    host.run("cp", "shared:/tmp/trap", scratch / "into")
    assert (scratch / "into/trap/s").stat().st_mode & 0o7777 == 0o755

    shared.sh("cd /tmp/trap; rm door; mkdir door; echo planted > door/file")
    host.run("cp", "shared:/tmp/trap", scratch / "into", status=None)
    assert os.listdir(scratch / "outside") == []


@pytest.mark.parametrize(
    "source, destination, status, message",
    [
        ("shared:/absent", "x", 1, "cannot read /absent: No such file"),
        ("absent", "shared:x", 1, "cannot read absent: No such file"),
        ("shared:/etc/passwd", "absent/x", 1, "cannot copy into absent"),
        ("shared:/etc/passwd", "absent/", 1, "there is no folder absent/"),
        ("/etc/passwd", "shared:/absent/x", 1, "cannot copy into /absent"),
        ("/etc/passwd", "shared:/dev/null", 1, "neither a file nor a folder"),
        ("/etc/passwd", "absent:x", 1, 'no workspace named "absent"'),
        ("a", "b", 2, "NAME:PATH"),
    ],
)
def test_failures(host, shared, scratch, source, destination, status, message):
    assert message in host.run("cp", source, destination, status=status, cwd=scratch).err
    assert os.listdir(scratch) == []


def test_a_folder_never_replaces_a_file(host, shared, scratch):
    (scratch / "notes").write_text("precious")
    assert "not a folder" in host.run("cp", "shared:/etc", scratch / "notes", status=1).err
    assert (scratch / "notes").read_text() == "precious"
