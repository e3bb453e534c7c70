"""Drives the real binaries, as a user does."""

import contextlib
import json
import os
import select
import shutil
import signal
import sqlite3
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TIMEOUT = 180
SMALL = ["--cpus", "1", "--memory", "256M", "--disk", "512M"]
SANITIZER_SETTINGS = ["ASAN_OPTIONS", "UBSAN_OPTIONS", "G_SLICE"]

FINGERPRINT = """cd /; find etc home root usr workspaces | sort | while read -r path; do
    [ -L "$path" ] || stat -c '%n %a %u:%g %h %F %y' "$path"; done
    find etc home root workspaces -type f | sort | xargs sha256sum; readlink usr/bin/ls"""


def wait_for(condition, what, timeout=60):
    """For a state that gives no event to wait on."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still waiting for {what}"
        time.sleep(0.02)
    return result


def read_until(fd, marker, timeout=60):
    seen = b""
    deadline = time.monotonic() + timeout
    while marker not in seen:
        ready = select.select([fd], [], [], max(deadline - time.monotonic(), 0))[0]
        chunk = os.read(fd, 65536) if ready else b""
        assert chunk, f"never saw {marker!r} in {seen!r}"
        seen += chunk
    return seen


def kill(pid, number=signal.SIGKILL):
    """Returns once the process has ended."""
    handle = os.pidfd_open(pid)
    signal.pidfd_send_signal(handle, number)
    assert select.select([handle], [], [], TIMEOUT)[0]
    os.close(handle)


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def resident_mib(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * 4096 >> 20


def run(argv, status=0, input=b"", timeout=TIMEOUT, **options):
    """Checks the exit status, unless that is None. Adds the output as text: `out` and `err`."""
    argv = [word if isinstance(word, bytes) else str(word) for word in argv]
    done = subprocess.run(argv, input=input, capture_output=True, timeout=timeout, **options)
    done.out = done.stdout.decode(errors="replace")
    done.err = done.stderr.decode(errors="replace")
    assert status in (None, done.returncode), f"{argv} gave {done.returncode}:\n{done.err}"
    return done


class Host:
    """A state folder, and the daemon that the first command starts in it."""

    def __init__(self, folder, prefix, **settings):
        self.home = folder / "state"
        self.home.mkdir(mode=0o700, parents=True)
        self.program = prefix / "bin/workspace"
        self.env = {
            "PATH": "/usr/bin:/bin",
            "HOME": str(folder),
            "WORKSPACED_HOME": str(self.home),
            "G_DEBUG": "fatal-criticals",
            **{name: os.environ[name] for name in SANITIZER_SETTINGS if name in os.environ},
        }
        defaults = {
            "accelerator": os.environ.get("WORKSPACED_TEST_ACCELERATOR", "tcg"),
            "ssh": {"listen": "127.0.0.1:0"},
            "egress": {"setup": [], "registries": ["127.0.0.1:*"]},
            "pool": {"size": 0},  # refilling it would take the processors from other tests
        }
        (self.home / "config.json").write_text(json.dumps(defaults | settings))

    def run(self, *arguments, env=None, **options):
        options.setdefault("cwd", self.home.parent)
        return run([self.program, *arguments], env=self.env | (env or {}), **options)

    def json(self, command, *arguments, **options):
        return json.loads(self.run(command, "--json", *arguments, **options).stdout)

    def spawn(self, *arguments, **options):
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        argv = [self.program, *map(str, arguments)]
        return subprocess.Popen(argv, env=self.env, cwd="/", **streams | options)

    def up(self, name, *arguments, **options):
        workspace = Workspace(self, name)
        workspace.created = self.run("up", "--name", name, *SMALL, *arguments, **options)
        return workspace

    def names(self):
        return [workspace["name"] for workspace in self.json("list")]

    def daemon_pid(self):
        return self.json("daemon", "status")["pid"]

    def vm_groups(self):
        """The process group of each VM, by the name of its folder."""
        files = self.home.glob("run/*/group")
        return {file.parent.name: int.from_bytes(file.read_bytes(), "little") for file in files}

    @contextlib.contextmanager
    def catalog(self):
        with contextlib.closing(sqlite3.connect(self.home / "catalog.db")) as catalog, catalog:
            yield catalog

    def ostree(self, *arguments):
        return run(["ostree", f"--repo={self.home}/repo", *arguments])

    def borrow_templates(self, other):
        """Saves a boot. Nothing writes to a template, so links will do."""
        shutil.copytree(other.home / "templates", self.home / "templates", copy_function=os.link)

    def close(self):
        self.run("daemon", "stop")
        assert self.vm_groups() == {}


class Workspace:
    def __init__(self, host, name):
        self.host = host
        self.name = name

    def run(self, command, *arguments, **options):
        return self.host.run(command, self.name, *arguments, **options)

    def json(self, command, *arguments, **options):
        return self.host.json(command, self.name, *arguments, **options)

    def sh(self, script, *flags, **options):
        return self.run("exec", *flags, "--", "sh", "-c", script, **options).out

    def spawn(self, script, *flags, **options):
        return self.host.spawn("exec", self.name, *flags, "--", "sh", "-c", script, **options)

    def state(self):
        return self.json("status")["state"]

    def checkpoint(self, *flags):
        return self.json("checkpoint", *flags)["id"]

    def log(self):
        return {checkpoint["id"]: checkpoint for checkpoint in self.json("log", "--wait")}

    def diff(self, *arguments, **options):
        changes = self.json("diff", *arguments, **options)
        return {change["path"]: change["change"] for change in changes}

    def egress(self, action, *arguments, **options):
        return self.host.json("egress", action, self.name, *arguments, **options)

    def is_running(self, command):
        return command in self.sh("ps -o args").splitlines()

    def qemu_pid(self):
        group = self.host.vm_groups()[self.json("status")["id"]]
        children = Path(f"/proc/{group}/task/{group}/children").read_text().split()
        return int(children[0]) if children else group
