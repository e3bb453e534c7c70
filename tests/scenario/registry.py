"""Debian's docker-registry, on loopback."""

import json
import re
import subprocess

from harness import run, wait_for


class Registry:
    def __init__(self, folder):
        self.storage = folder / "storage"
        folder.mkdir()
        config = {
            "version": 0.1,
            "storage": {"filesystem": {"rootdirectory": str(self.storage)}},
            "http": {"addr": "127.0.0.1:0"},
        }
        (folder / "config.yml").write_text(json.dumps(config))
        log = folder / "log"
        with log.open("w") as out:
            argv = ["docker-registry", "serve", folder / "config.yml"]
            self.process = subprocess.Popen(argv, stdout=out, stderr=out, env={"PATH": "/usr/bin"})
        listening = re.compile(r"listening on (127\.0\.0\.1:\d+)")
        self.address = wait_for(lambda: listening.search(log.read_text()), "the registry")[1]
        self.env = {"PATH": "/usr/bin", "HOME": str(folder), "XDG_RUNTIME_DIR": str(folder)}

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
