"""A server of the tests' own: a Debian root that systemd runs as PID 1.

It has namespaces of every kind, so it sees no file of the host, its root is no user of the host, and
its network is loopback alone.
"""

import json
import os
import signal
import subprocess
from pathlib import Path

from harness import TIMEOUT, run, wait_for

FIRST_ID = 1_900_000_000
PATH = "PATH=/usr/local/bin:/usr/sbin:/usr/bin"

BOOT = """
cd "$1"
mount -t proc proc proc
mount -t sysfs -o ro sysfs sys
mount -t cgroup2 cgroup2 sys/fs/cgroup
mount -t tmpfs -o mode=755 tmpfs dev
for device in null zero full random urandom tty; do
    touch dev/$device
    mount --bind /dev/$device dev/$device
done
mkdir dev/pts
mount -t devpts -o ptmxmode=666 devpts dev/pts
ln -s pts/ptmx dev/ptmx
mount --bind -o ro "$2" media
pivot_root . mnt
umount --lazy /mnt
exec env -i container=test /lib/systemd/systemd
"""


def own_cgroup():
    """This process's folder in the unified hierarchy, or None."""
    mounts = run(["findmnt", "-nt", "cgroup2", "-o", "TARGET"], status=None).out.split()
    path = Path("/proc/self/cgroup").read_text().rpartition("0::/")[2].strip()
    return Path(mounts[0], path) if mounts and os.access(mounts[0], os.W_OK) else None


class Server:
    """@media is a folder of the host that it can read at /media."""

    def __init__(self, root, tarball, media):
        self.root = root
        self.media = media
        self.keeper = None
        self.cgroup = own_cgroup() / f"workspaced-tests-{os.getpid()}"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.holder = subprocess.Popen(["unshare", "-Um", "sh", "-c", "echo; cat"], **pipes)
        self.holder.stdout.readline()
        for name in ["uid_map", "gid_map"]:
            Path(f"/proc/{self.holder.pid}/{name}").write_text(f"0 {FIRST_ID} 65536")
        self.as_root = ["nsenter", "--user", "--mount", f"--target={self.holder.pid}"]
        root.mkdir()
        # Its files are in memory, and go with the holder: removing them from a disk takes long.
        run([*self.as_root, "mount", "-t", "tmpfs", "-o", "mode=755,size=6G", "root", root])
        with open(tarball, "rb") as files:
            unpack = ["tar", "-C", root, "--numeric-owner", "--exclude=./dev/*", "-x"]
            subprocess.run([*self.as_root, *unpack], stdin=files, check=True)

    def boot(self):
        self.cgroup.mkdir()
        for name in [".", "cgroup.procs", "cgroup.subtree_control", "cgroup.threads"]:
            os.chown(self.cgroup / name, FIRST_ID, FIRST_ID)
        join = ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', self.cgroup]
        unshare = ["unshare", "--mount", "--pid", "--net", "--ipc", "--uts", "--cgroup"]
        script = ["--kill-child", "sh", "-ec", BOOT, "boot", self.root, self.media]
        argv = [*join, *self.as_root, *unshare, *script]
        self.keeper = subprocess.Popen(argv, stdin=subprocess.DEVNULL, cwd="/")
        children = Path(f"/proc/{self.keeper.pid}/task/{self.keeper.pid}/children")

        def find_systemd():
            assert self.keeper.poll() is None, "the server did not boot"
            pids = children.read_text().split()
            return pids and Path(f"/proc/{pids[0]}/root/run/systemd/private").exists() and pids[0]

        self.pid = int(wait_for(find_systemd, "systemd"))
        self.run("systemctl", "is-system-running", "--wait", status=None)

    def await_end(self):
        self.keeper.wait(TIMEOUT)
        self.keeper = None
        for folder, _, _ in os.walk(self.cgroup, topdown=False):
            os.rmdir(folder)

    def power_off(self):
        os.kill(self.pid, signal.SIGRTMIN + 4)
        self.await_end()

    def close(self):
        if self.keeper is not None:
            os.kill(self.pid, signal.SIGKILL)
            self.await_end()
        self.holder.communicate()

    def run(self, *argv, user="root", **options):
        home = {"root": "/root", "workspaced": "/var/lib/workspaced"}.get(user, f"/home/{user}")
        enter = ["nsenter", "--all", f"--target={self.pid}"]
        become = ["setpriv", f"--reuid={user}", f"--regid={user}", "--init-groups"]
        environment = ["env", "-i", "-C", home, PATH, f"HOME={home}"]
        return run([*enter, *become, *environment, *argv], **options)

    def sh(self, script, **options):
        return self.run("sh", "-ec", script, **options).out

    def json(self, *arguments, **options):
        return json.loads(self.run("workspace", "--json", *arguments, **options).stdout)

    def put(self, folder, *names, to):
        """Copies files of the host."""
        archive = run(["tar", "-C", folder, "--mode=a+rX", "-c", *names]).stdout
        self.run("mkdir", "-p", to)
        self.run("tar", "-C", to, "--no-same-owner", "-x", input=archive)

    def log(self):
        return self.run("journalctl", "--no-pager", "-u", "workspaced*", "-n", "100").out
