"""Debian's docker-registry, on loopback."""

import base64
import json
import re
import subprocess
import zlib

from harness import run, wait_for

USER = "reader"
PASSWORD = "correct-horse-battery"
PASSWORD_BCRYPT = "$2b$04$RZIoby4KzHfkYNm01OkohesSJ10dOzduvuJERYQl/9I84TLmxIlVK"
AUTH = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()


def files_with_password(home):
    """Those of a state folder that have it: disks, RAM and logs as they are, objects inflated."""
    search = ["grep", "-rlF", "-D", "skip", "-e", PASSWORD, "-e", AUTH, home]
    found = run(search, status=None, env={"PATH": "/usr/bin"}).out.splitlines()
    for path in home.glob("repo/objects/*/*.filez"):
        data = path.read_bytes()
        content = zlib.decompressobj(-15).decompress(data[8 + int.from_bytes(data[:4], "big") :])
        if PASSWORD.encode() in content or AUTH.encode() in content:
            found.append(str(path))
    return found


class Registry:
    def __init__(self, folder, private=False):
        self.storage = folder / "storage"
        folder.mkdir()
        config = {
            "version": 0.1,
            "storage": {"filesystem": {"rootdirectory": str(self.storage)}},
            "http": {"addr": "127.0.0.1:0"},
        }
        if private:
            (folder / "htpasswd").write_text(f"{USER}:{PASSWORD_BCRYPT}\n")
            config["auth"] = {"htpasswd": {"realm": "tests", "path": str(folder / "htpasswd")}}
        (folder / "config.yml").write_text(json.dumps(config))
        log = folder / "log"
        with log.open("w") as out:
            argv = ["docker-registry", "serve", folder / "config.yml"]
            self.process = subprocess.Popen(argv, stdout=out, stderr=out, env={"PATH": "/usr/bin"})
        listening = re.compile(r"listening on (127\.0\.0\.1:\d+)")
        self.address = wait_for(lambda: listening.search(log.read_text()), "the registry")[1]
        self.env = {"PATH": "/usr/bin", "HOME": str(folder), "XDG_RUNTIME_DIR": str(folder)}
        if private:
            self.log_in(folder / ".docker/config.json")

    def log_in(self, path):
        """Writes what `docker login` does. A Host reads `.docker/config.json` in its HOME."""
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps({"auths": {self.address: {"auth": AUTH}}}))

    def push(self, image, name):
        reference = f"{self.address}/{name}"
        flags = ["--dest-tls-verify=false", "--preserve-digests"]
        run(["skopeo", "copy", *flags, image, f"docker://{reference}"], env=self.env)
        return reference

    def blob_file(self, digest):
        return self.storage / "docker/registry/v2/blobs/sha256" / digest[7:9] / digest[7:] / "data"

    def close(self):
        self.process.terminate()
        self.process.wait()
