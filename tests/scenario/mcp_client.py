"""`workspace mcp`, used through the official SDK."""

import collections
import itertools
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import TIMEOUT

SCRIPT = Path(__file__).with_name("mcp-client.js").read_text()


class Mcp:
    def __init__(self, host, *flags, cwd):
        sdk = os.environ.get("WORKSPACED_TEST_MCP")
        if not sdk:
            pytest.skip("npm could not install the MCP SDK")
        arguments = ["mcp", *map(str, flags)]
        server = {"command": str(host.program), "args": arguments, "env": host.env, "cwd": str(cwd)}
        self.node = subprocess.Popen(
            [shutil.which("node"), "-e", SCRIPT, sdk, json.dumps(server)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
            env=host.env,
        )
        self.numbers = itertools.count(1)
        self.events = collections.defaultdict(collections.deque)

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.node.communicate(timeout=TIMEOUT)

    def send(self, **order):
        print(json.dumps(order), file=self.node.stdin, flush=True)

    def next_event(self, number):
        while not self.events[number]:
            event = json.loads(self.node.stdout.readline())
            # The SDK handles progress a tick after a result that came in the same read.
            if "progress notification for an unknown token" not in event.get("fault", ""):
                assert "fault" not in event
                self.events[event["number"]].append(event)
        return self.events[number].popleft()

    def outcome(self, number):
        while "progress" in (event := self.next_event(number)):
            pass
        return event

    def ask(self, method):
        self.send(number=(number := next(self.numbers)), method=method)
        return self.outcome(number)["result"]

    def tools(self):
        return {tool["name"]: tool for tool in self.ask("listTools")["tools"]}

    def begin(self, tool, progress=False, **arguments):
        number = next(self.numbers)
        params = {"name": tool, "arguments": arguments}
        self.send(number=number, method="callTool", params=params, progress=progress)
        return number

    def await_progress(self, number, part):
        """Gives the count of the first report that has it."""
        while part not in (report := self.next_event(number)["progress"])["message"]:
            pass
        return report["progress"]

    def cancel(self, number):
        self.send(cancel=number)
        assert "no longer wanted" in self.outcome(number)["error"]

    def text(self, number, fails=False):
        result = self.outcome(number)["result"]
        (block,) = result["content"]
        assert result["isError"] == fails, block["text"]
        return block["text"]

    def call(self, tool, **arguments):
        return self.text(self.begin(tool, **arguments))

    def refusal(self, tool, **arguments):
        return self.text(self.begin(tool, **arguments), fails=True)
