"""Our side: a daemon with a state folder of its own, driven by the `workspace` command."""

import contextlib
import itertools
import json
import os
import sqlite3
from pathlib import Path
from typing import Any

from . import host
from .commands import Word, expect, run, wait_for

IMAGE = "localhost/workspaced/base"
SETTINGS = {"ssh": {"listen": "127.0.0.1:0"}, "egress": {"setup": []}}


class Ours:
    def __init__(self, folder: Path, prefix: Path) -> None:
        self.home = folder / "state"
        self.home.mkdir(mode=0o700)
        self.program = prefix / "bin/workspace"
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "SHELL": "/bin/sh",
            "WORKSPACED_HOME": str(self.home),
        }
        self.numbers = itertools.count(1)
        (self.home / "config.json").write_text(json.dumps(SETTINGS))

    def run(self, *arguments: Word) -> str:
        return run([self.program, *arguments], self.env)

    def json(self, command: str, *arguments: Word) -> Any:
        return json.loads(self.run(command, "--json", *arguments))

    def restart(self, **settings: object) -> None:
        self.run("daemon", "stop")
        (self.home / "config.json").write_text(json.dumps(SETTINGS | settings))
        self.run("daemon", "start")

    def new_name(self) -> str:
        return f"w{next(self.numbers)}"

    def up(self) -> str:
        name = self.new_name()
        expect(self.run("up", "--image", IMAGE, "--name", name), name, "the name")
        return name

    def exec(self, name: str, *argv: Word) -> str:
        return self.run("exec", name, "--", *argv)

    def checkpoint(self, name: str, *flags: str) -> int:
        return int(self.run("checkpoint", name, *flags))

    def delete(self, name: str) -> None:
        self.run("delete", name, "--yes")

    def await_commits(self, name: str) -> int:
        """Gives the number of the last checkpoint."""
        log = self.json("log", name, "--wait")
        expect({each["commit_state"] for each in log}, {"done"}, "the state of the commits")
        return max(int(each["id"]) for each in log)

    def await_pool(self) -> None:
        def is_full() -> bool:
            pool = self.json("daemon", "status").get("pool")
            return pool is None or pool["ready"] >= pool["size"]

        wait_for(is_full, "the pool to fill")

    def daemon_pid(self) -> int:
        return int(self.json("daemon", "status")["pid"])

    def processes_of(self, name: str) -> set[int]:
        """All that are in a process group with one that has the workspace's disk open."""
        uri = (self.home / "catalog.db").as_uri() + "?mode=ro"
        with contextlib.closing(sqlite3.connect(uri, uri=True)) as catalog:
            query = "SELECT top_layer FROM workspaces WHERE name = ?"
            disk = str(self.home / "layers" / catalog.execute(query, [name]).fetchone()[0])
        everyone = host.processes()
        groups = {each.group for each in everyone if disk in host.open_files(each.pid)}
        return {each.pid for each in everyone if each.group in groups}
