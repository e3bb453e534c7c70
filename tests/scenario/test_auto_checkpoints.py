"""Checkpoints that nobody asks for."""

import signal
import time
from datetime import datetime, timezone

import pytest
from harness import read_until, wait_for


def labels(workspace):
    return [checkpoint["message"] for checkpoint in workspace.log().values()][1:]


def test_each_command_that_writes_gets_a_checkpoint_with_its_cause(host, workspace, scratch):
    (scratch / "copied").write_text("in")
    workspace.run("exec", "--", "touch", "/a b")
    workspace.run("ssh", "--", "echo 2 > /two")
    host.run("cp", scratch / "copied", f"{workspace.name}:/root")
    workspace.sh("chmod 600 /two; exit 7", status=7)
    assert labels(workspace) == [
        "exec: touch '/a b'",
        "ssh: echo 2 > /two",
        "cp: copied to /root",
        "exec: sh -c 'chmod 600 /two; exit 7'",
    ]
    log = workspace.log()
    assert [log[n]["cause"] for n in log] == ["set-up", "exec", "ssh", "cp", "exec"]
    assert [workspace.diff(n - 1, n) for n in range(2, 6)] == [
        {"/a b": "added"},
        {"/two": "added"},
        {"/root/copied": "added"},
        {"/two": "modified"},
    ]


def test_there_is_none_when_nothing_was_written(workspace):
    def read():
        workspace.sh("cat /etc/passwd; ls -lR /usr; echo memory > /dev/shm/only; sync")
        workspace.run("ssh", "--", "true")

    for disturb in (["diff"], ["stop"], ["start"], ["audit"], ["run", "--", "touch", "/x"]):
        read()
        workspace.run(*disturb)
    read()
    assert list(workspace.log()) == [1]
    left = workspace.json("rollback", "base")["left_behind"]
    read()
    assert list(workspace.log()) == [1, left]
    workspace.sh("chmod 600 /etc/group")
    assert list(workspace.log()) == [1, left, left + 1]


def test_a_reply_does_not_wait_for_its_checkpoint(host, workspace):
    """The catalog is locked, so no checkpoint can be recorded before the reply has come."""
    with host.catalog() as catalog:
        catalog.execute("BEGIN IMMEDIATE")
        assert workspace.sh("echo 1 > /file; echo replied") == "replied\n"
        assert catalog.execute(
            "SELECT last_number FROM workspaces WHERE name = ?", (workspace.name,)
        ).fetchone() == (1,)
    assert workspace.diff(1, 2) == {"/file": "added"}


def test_the_timer_records_what_a_running_command_writes(host, image, name):
    workspace = host.up(name, "--image", image, "--auto-checkpoint", "1s")
    command = workspace.spawn("echo 1 > /file; echo ready; exec sleep 907")
    read_until(command.stdout.fileno(), b"ready")
    wait_for(lambda: "/file" in workspace.diff("base", "latest"), "the timer")
    assert labels(workspace)[-1].startswith("timer, during: sh -c 'echo 1 > /file")
    command.send_signal(signal.SIGTERM)
    command.wait(60)

    count = len(workspace.log())
    time.sleep(2.2)  # two ticks, which give no event because they do nothing
    assert len(workspace.log()) == count


def test_a_stop_records_what_was_left_and_off_means_off(workspace):
    workspace.run("update", "--auto-checkpoint", "1h")
    workspace.sh("echo 1 > /file")
    assert labels(workspace) == []
    workspace.run("stop")
    assert labels(workspace) == ["stop"]

    workspace.run("update", "--auto-checkpoint", "off")
    workspace.sh("echo 2 > /file")
    workspace.run("stop")
    assert labels(workspace) == ["stop"]
    assert workspace.json("status")["auto_checkpoint"] == "off"


def test_a_manual_checkpoint_holds_the_command_before_it(workspace):
    workspace.sh("echo 1 > /file")
    workspace.sh("true")
    between = datetime.now(timezone.utc).isoformat()
    time.sleep(1)  # times are compared in whole seconds
    number = workspace.checkpoint("-m", "mine")
    assert workspace.run("show", between, "/file").out == "1\n"
    checkpoint = workspace.log()[number]
    assert (number, checkpoint["message"], checkpoint["automatic"]) == (2, "mine", False)
    assert checkpoint["command"] == "sh -c 'echo 1 > /file'"
    assert "mine" in workspace.host.ostree("show", checkpoint["commit"]).out

    # One that somebody has seen stays as it is.
    workspace.sh("echo 2 > /file")
    seen = workspace.log()[3]
    assert workspace.checkpoint() == 4
    assert workspace.log()[3] == seen | {"latest": False}


@pytest.mark.parametrize("value", ["", "sometimes", "exec,exec", "1ms", "5m,1h", "off,exec"])
def test_a_bad_policy_is_wrong_usage(shared, value):
    assert "--auto-checkpoint" in shared.run("update", "--auto-checkpoint", value, status=2).err


def test_up_points_to_update(host, image, shared):
    host.up("shared", "--image", image, "--auto-checkpoint", "300s,exec")
    refused = host.up("shared", "--image", image, "--auto-checkpoint", "off", status=1)
    assert "`workspace update` changes that" in refused.created.err
