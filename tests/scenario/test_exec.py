"""workspace exec"""

import fcntl
import hashlib
import os
import pty
import random
import signal
import struct
import termios
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import read_until, resident_mib, wait_for


def test_streams_and_status(shared):
    done = shared.run(
        "exec", "--", "sh", "-c", "cat; echo err >&2; exit 42", input=b"in", status=42
    )
    assert (done.stdout, done.stderr) == (b"in", b"err\n")


def test_any_bytes_pass_both_ways(shared):
    data = random.Random(1).randbytes(5 << 20)
    done = shared.run("exec", "--", "tee", "/dev/stderr", input=data)
    assert hashlib.sha256(done.stdout).digest() == hashlib.sha256(data).digest()
    assert hashlib.sha256(done.stderr).digest() == hashlib.sha256(data).digest()


def test_arguments_are_not_touched(shared):
    words = [
        b"",
        b"a b",
        b"$HOME;*",
        b"--json",
        b"--",
        b"\xff\xfe",
        "\ufffd80".encode(),
        b"x" * 100_000,
    ]
    done = shared.run("exec", "--", "printf", "%s\\0", *words)
    assert done.stdout.split(b"\0")[:-1] == words


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        (["--", "no-such-program"], 127, "cannot run no-such-program"),
        (["--", "/etc/passwd"], 126, "Permission denied"),
        (["--", "sh", "-c", "kill -KILL $$"], 137, ""),
        (["--user", "ghost", "--", "true"], 125, 'no user "ghost"'),
        (["--cwd", "/nowhere", "--", "true"], 125, "cannot enter /nowhere"),
        (["--timeout", "soon", "--", "true"], 2, "not a duration"),
        ([], 2, "the command is missing"),
    ],
)
def test_failures_have_their_own_status(shared, arguments, status, message):
    assert message in shared.run("exec", *arguments, status=status).err


def test_an_unknown_workspace(host):
    assert 'no workspace named "absent"' in host.run("exec", "absent", "--", "true", status=125).err


def test_user_folder_and_environment(shared):
    flags = ["--user", "dev", "--cwd", "/tmp", "--env", "A=1=2", "--env", "B"]
    script = "echo $(id -Gn) $HOME $(pwd) $A $B ${C-unset} > /dev/stdout"
    assert shared.sh(script, *flags, env={"B": "mine", "C": "private"}) == (
        "dev staff /home/dev /tmp 1=2 mine unset\n"
    )
    assert shared.sh("echo $(id -u):$(id -G)", "--user", "4321:staff") == "4321:50\n"


def test_a_command_starts_clean(shared):
    assert shared.run("exec", "--", "ls", "/proc/self/fd").out.split() == ["0", "1", "2", "3"]
    masks = shared.run("exec", "--", "grep", "-E", "Sig(Blk|Ign)", "/proc/self/status").out
    assert [int(line.split()[1], 16) for line in masks.splitlines()] == [0, 0]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1])
def test_signals_are_passed_on(shared, number):
    process = shared.spawn(
        f"trap 'echo caught; exit 9' {number}; echo ready; while :; do sleep 1; done"
    )
    read_until(process.stdout.fileno(), b"ready\n")
    process.send_signal(number)
    assert process.communicate(timeout=60)[0] == b"caught\n"
    assert process.returncode == 9


def test_a_timeout_kills_all_that_the_command_started(shared):
    done = shared.run(
        "exec",
        "--timeout",
        "3s",
        "--",
        "sh",
        "-c",
        "trap '' TERM; setsid sleep 901 & sleep 902",
        status=124,
    )
    assert "timed out" in done.err
    wait_for(lambda: not shared.is_running("sleep 901"), "the escaped child to end")
    assert shared.sh("echo quick", "--timeout", "10m") == "quick\n"


def test_a_client_that_dies_hangs_the_command_up(shared):
    process = shared.spawn("echo ready; exec sleep 903")
    read_until(process.stdout.fileno(), b"ready\n")
    process.kill()
    process.wait()
    wait_for(lambda: not shared.is_running("sleep 903"), "the command to end")


def test_the_background_lives_on_and_may_print(shared):
    shared.sh("mkfifo /tmp/go /tmp/done; (cat /tmp/go; seq 100000 && echo alive > /tmp/done) &")
    assert shared.sh("echo > /tmp/go; cat /tmp/done") == "alive\n"


def test_a_stalled_reader_holds_back_only_its_own_command(host, shared):
    process = shared.spawn("echo $$ > /tmp/writer; exec dd if=/dev/zero bs=64k count=4096")
    read_until(process.stdout.fileno(), b"\0")
    seen = []

    def has_stalled():
        seen.append(int(shared.sh("awk '/^wchar/ {print $2}' /proc/$(cat /tmp/writer)/io")))
        return seen[-3:] == seen[-1:] * 3

    wait_for(has_stalled, "the writer to block")
    assert seen[-1] < 2 << 20
    assert resident_mib(process.pid) < 64
    process.stdout.close()
    assert process.wait(60) == 128 + signal.SIGPIPE


def test_a_command_that_does_not_read_holds_back_its_input(shared):
    process = shared.spawn("echo ready; sleep 904")
    read_until(process.stdout.fileno(), b"ready\n")
    os.set_blocking(process.stdin.fileno(), False)
    sent = 0
    for _ in range(10):
        try:
            while sent < 64 << 20:
                sent += os.write(process.stdin.fileno(), bytes(65536))
        except BlockingIOError:
            shared.sh("true")
    assert sent < 2 << 20
    process.terminate()
    assert process.wait(60) == 128 + signal.SIGTERM


def test_input_that_is_never_read_is_no_failure(shared):
    assert shared.sh("head -c 3", input=b"abc" * (4 << 20)) == "abc"


def test_a_terminal(shared):
    master, slave = pty.openpty()
    fcntl.ioctl(master, termios.TIOCSWINSZ, struct.pack("HHHH", 33, 111, 0, 0))
    before = termios.tcgetattr(slave)
    script = "trap 'stty size' WINCH; tty; stty size; while :; do sleep 0.1; done"
    process = shared.spawn(script, "--tty", stdin=slave, stdout=slave, stderr=slave)
    assert b"/dev/pts/" in read_until(master, b"33 111")
    fcntl.ioctl(master, termios.TIOCSWINSZ, struct.pack("HHHH", 44, 122, 0, 0))
    process.send_signal(signal.SIGWINCH)
    read_until(master, b"44 122")
    os.write(master, b"\3")
    assert process.wait(60) == 128 + signal.SIGINT
    assert termios.tcgetattr(slave) == before


def test_a_terminal_loses_no_output_and_sees_the_end_of_input(shared):
    assert shared.sh("seq 50000", "--tty").split() == [str(n) for n in range(1, 50001)]
    assert shared.sh("wc -c", "--tty", input=b"abc").endswith("3\r\n")
    assert shared.sh("test -t 0 || echo none") == "none\n"


def test_many_at_once(shared):
    with ThreadPoolExecutor(24) as pool:
        outputs = list(pool.map(lambda n: shared.sh("cat", input=b"%d" % n), range(48)))
    assert outputs == [str(n) for n in range(48)]


def test_json(shared):
    outcome = shared.json(
        "exec", "--", "sh", "-c", "printf 'a\\0\\377'; echo e >&2; exit 3", status=3
    )
    assert outcome == {"status": 3, "stdout": "a\0\ufffdff", "stderr": "e\n", "timed_out": False}


def test_a_shell_on_a_terminal_ends_with_its_input(shared):
    shared.run("exec", "--tty", "--timeout", "1m", "--", "sh", "-c", "cat; cat; exec sh -i")


def test_without_dashes_the_flags_are_still_the_commands(shared):
    assert shared.run("exec", "--user", "dev", "id", "-u").out == "1000\n"
    assert shared.run("ssh", "echo", "-h").out == "-h\n"


def test_an_ignored_signal_is_not_passed_on(shared):
    process = shared.spawn(
        "echo ready; cat", preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)
    )
    read_until(process.stdout.fileno(), b"ready\n")
    process.send_signal(signal.SIGHUP)
    assert (process.communicate(b"alive", 60)[0], process.returncode) == (b"alive", 0)
