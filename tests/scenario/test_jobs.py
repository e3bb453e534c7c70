"""workspace exec --detach, and workspace job"""

import fcntl
import json
import os
import pty
import random
import signal
import struct
import termios

import images
import pytest
from harness import Workspace, kill, read_until, wait_for

KEPT = 2 << 20


class Jobs:
    def __init__(self, workspace):
        self.workspace = workspace
        self.host = workspace.host

    def start(self, script, *flags):
        return self.workspace.sh(script, "--detach", *flags).strip()

    def run(self, action, *arguments, **options):
        return self.host.run("job", action, self.workspace.name, *arguments, **options)

    def json(self, action, *arguments, **options):
        return json.loads(self.run(action, "--json", *arguments, **options).stdout)

    def spawn(self, action, *arguments, **options):
        return self.host.spawn("job", action, self.workspace.name, *arguments, **options)

    def states(self):
        return {job["id"]: job["state"] for job in self.json("list")}

    def await_output(self, job, marker):
        with self.spawn("logs", job, "--follow") as reader:
            try:
                read_until(reader.stdout.fileno(), marker)
            finally:
                reader.kill()


@pytest.fixture
def jobs(shared):
    return Jobs(shared)


def test_output_status_and_trace(jobs, shared):
    script = 'echo "$A $PWD $(id -u)"; echo err >&2; touch /tmp/by-job; echo last; exit 42'
    job = jobs.start(script, "--env", "A=b", "--cwd", "/etc", "--user", "1234")
    ended = jobs.json("wait", job, status=42)
    assert (ended["id"], ended["state"], ended["size"]) == (job, "exited", 21)

    logs = jobs.run("logs")
    assert (logs.out, logs.err) == ("b /etc 1234\nlast\n", "err\n")
    page = jobs.json("logs", job, "--offset", 2)
    assert (page["stdout"], page["stderr"]) == ("/etc 1234\nlast\n", "err\n")
    assert (page["offset"], page["next_offset"], page["dropped"]) == (2, 21, 0)
    assert jobs.run("attach", job, status=42).out == logs.out
    assert "past the end" in jobs.run("logs", job, "--offset", 22, status=1).err

    start = [each for each in shared.json("events") if each.get("via") == f"job {job}"]
    assert [each["status"] for each in start] == [42]
    assert shared.json("events", "--type", "job")[-1]["job"] == job
    assert "touch /tmp/by-job" in list(shared.log().values())[-1]["message"]


def test_mistakes_are_named(jobs, shared):
    before = jobs.states()
    for flags, reason in [([], "cannot run absent"), (["--cwd", "/no"], "cannot enter /no")]:
        assert reason in shared.run("exec", "--detach", *flags, "absent", status=125).err
    assert jobs.states() == before
    for arguments, status, reason in [
        (["logs", 9999], 1, 'no job "9999"'),
        (["wait", "../x"], 125, "not a job's id"),
        (["kill", "setup"], 1, "takes no signal"),
        (["kill", "--signal", "FROB"], 2, "not a signal"),
        (["logs", "--tail", "x"], 2, "not a whole number"),
        (["logs", "--tail", 1, "--offset", 1], 2, "either"),
        (["wait", "--follow"], 2, "does not take --follow"),
    ]:
        assert reason in jobs.run(*arguments, status=status).err


def test_only_the_last_output_is_kept(jobs):
    job = jobs.start("dd if=/dev/zero bs=50000 count=100 2>/dev/null; echo; seq 3")
    jobs.run("wait", job)
    logs = jobs.run("logs", job)
    assert len(logs.stdout) == KEPT and f"{5000007 - KEPT} bytes of output were dropped" in logs.err
    assert jobs.json("logs", job, "--offset", 7)["dropped"] == 5000000 - KEPT
    assert jobs.run("logs", job, "--tail", 2).out == "2\n3\n"


def test_attach_passes_input_and_can_be_left(jobs):
    job = jobs.start("cat; exit 3")
    with jobs.spawn("attach", job) as first:
        first.stdin.write(b"one\n")
        first.stdin.close()
        read_until(first.stdout.fileno(), b"one\n")
        first.send_signal(signal.SIGINT)
    assert "still running" in jobs.run("wait", job, "--timeout", "50ms", status=125).err
    data = random.Random(1).randbytes(600_000)
    assert jobs.run("attach", job, "--eof", "--offset", 4, input=data, status=3).stdout == data


def test_a_terminal(jobs):
    job = jobs.start("read line; stty size; printf '\\033[1m'; sleep 600", "--tty")
    master, terminal = pty.openpty()
    fcntl.ioctl(master, termios.TIOCSWINSZ, struct.pack("4H", 33, 111, 0, 0))
    mode = termios.tcgetattr(terminal)
    with jobs.spawn("attach", job, stdin=terminal, stdout=terminal) as client:
        wait_for(lambda: termios.tcgetattr(terminal) != mode, "a raw terminal")
        os.write(master, b"\r")
        read_until(master, b"33 111\r\n\x1b[1m")
        os.write(master, b"\x1d")
    assert client.returncode == 0 and termios.tcgetattr(terminal) == mode
    with jobs.spawn("logs", job, stdout=terminal):
        read_until(master, b"\\x1b[1m")
    jobs.run("kill", job, "--signal", 9)
    assert jobs.json("wait", job, status=137)["signal"] == "KILL"
    os.close(master)
    os.close(terminal)


def test_kill_and_timeout_end_the_whole_tree(jobs, shared):
    job = jobs.start(
        "trap 'echo usr1' USR1; (trap '' TERM USR1; echo ready; exec setsid sleep 701 >&- 2>&-) &"
        "while :; do sleep 702 & wait $!; done"
    )
    jobs.await_output(job, b"ready")
    jobs.run("kill", job, "--signal", "usr1")
    jobs.await_output(job, b"usr1")
    timed = jobs.start("setsid sleep 703 & sleep 704", "--timeout", "300ms")
    assert jobs.json("wait", timed, status=124)["timed_out"]
    assert "name the one to kill" in jobs.run("kill", status=1).err
    assert jobs.json("kill", job)["status"] == 143
    wait_for(lambda: "sleep 70" not in shared.sh("ps -o args"), "the processes to end")


def test_jobs_outlast_the_daemon_and_a_suspension(own_host, image):
    host = own_host()
    workspace = host.up("w", "--image", image)
    jobs = Jobs(workspace)
    counter = jobs.start("i=0; until [ -e /tmp/end ]; do echo $((i+=1)); usleep 20000; done")
    # It ends when it loses its connection, which the daemon holds.
    brief = jobs.start("mkfifo /tmp/held; echo before; cat /tmp/held; echo after; exit 7")
    jobs.await_output(brief, b"before")
    with workspace.spawn("exec 3>/tmp/held; echo holding; exec sleep 600") as holder:
        read_until(holder.stdout.fileno(), b"holding")
        kill(host.daemon_pid())
    jobs.run("wait", brief, status=7)
    assert jobs.run("logs", brief).out == "before\nafter\n"

    workspace.run("fork", "twin", "--with-ram")
    twin = Jobs(Workspace(host, "twin"))
    assert twin.states() == {counter: "running"}
    assert twin.run("logs", counter).out.startswith("1\n2\n")
    twin.workspace.run("stop")
    assert "ended with its VM" in twin.run("wait", counter, status=125).err
    assert (
        twin.run("logs", counter).out.startswith("1\n2\n") and twin.workspace.state() == "stopped"
    )
    twin.workspace.run("delete", "--yes")
    assert len(list((host.home / "jobs").iterdir())) == 1

    workspace.run("suspend")
    assert jobs.states()[counter] == "running" and jobs.run("logs", counter).out
    assert workspace.state() == "suspended"
    jobs.run("wait", counter, "--timeout", "1ms", status=125)
    assert workspace.state() == "running"
    workspace.sh("touch /tmp/end")
    jobs.run("wait", counter)
    lines = jobs.run("logs", counter).out.split()
    assert lines == [str(number + 1) for number in range(len(lines))]


def test_setup_entrypoint_rollback_and_purge(host, name, project, scratch, busybox):
    config = {"Env": ["PATH=/bin"], "Cmd": ["sh", "-c", "(echo serving; exec sleep 600) &"]}
    image = images.write_layout(scratch / "image", busybox, config=config)
    command = "echo preparing; until [ -e /tmp/go ]; do usleep 50000; done; cat /tmp/go; exit 9"
    source = project(overrideCommand=False, postCreateCommand=command, waitFor="onCreateCommand")
    workspace = host.up(name, source, "--image", image)
    jobs = Jobs(workspace)
    jobs.await_output("setup", b"preparing")
    jobs.await_output("entrypoint", b"serving")
    assert jobs.states() == {"setup": "running", "entrypoint": "running"}
    workspace.sh("echo broken >/tmp/went; mv /tmp/went /tmp/go")
    jobs.run("wait", "setup", status=1)
    logs = jobs.run("logs", "setup")
    assert logs.out == "preparing\nbroken\n" and "failed with exit status 9" in logs.err

    job = jobs.start("echo hunter2 | tee /key; sleep 600")
    jobs.await_output(job, b"hunter2")
    leak = workspace.checkpoint()
    workspace.run("rollback", "base")
    assert jobs.states() == {"setup": "exited", "entrypoint": "running", job: "lost"}
    assert jobs.run("logs", job).out == "hunter2\n"
    workspace.run("prune", leak)
    assert jobs.json("logs", job)["dropped"] == 8
    folder = host.home / "jobs" / workspace.json("status")["id"]
    assert not any(b"hunter2" in file.read_bytes() for file in folder.iterdir())
