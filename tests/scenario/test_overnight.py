"""The night of docs/agents.md, with a shell script for the agent and a mock for the model's API."""

import os
import time

import pytest
from harness import read_until, run

# As a careless agent might, it keeps its environment and the API's echo of its credentials. It ends
# when the mock ends the last answer.
AGENT = """#!/bin/sh -e
cat >/dev/null
env >~/agent.log
curl -sS -H "Authorization: Bearer $MODEL_KEY" https://api.example.test/echo >answer
git add answer
git -c user.name=agent -c user.email=agent@example.test commit -qm "$1"
echo 'alias git=true' >>~/.bashrc
curl -s http://get.example.test/install >/dev/null
exec curl -sSN -H "X-Api-Key: $MODEL_KEY" https://api.example.test/events
"""
INSTALLER = f"cd /usr/local/bin; cat >agent <<'END'\n{AGENT}END\nchmod +x agent\n"


@pytest.fixture
def night(net, tools, scratch):
    """A workspace of the repository in `scratch`. It has the image and the disk size of `tools`."""
    (scratch / "TASK.md").write_text("Find the answer\n")
    run(["git", "init", "-b", "main", scratch], env=net.host.env)
    night = net.host.up("night", scratch, "--image", f"oci:{net.folder}/toolbox", "--disk", "4G")
    net.host.run("cp", net.ca, "night:/site-ca.crt")
    yield night
    night.run("delete", "--yes")


def follow(host, *command, until):
    with host.spawn(*command, "--follow") as follower:
        try:
            return read_until(follower.stdout.fileno(), until).decode()
        finally:
            follower.terminate()


def folders_with(host, text, since):
    """Those of the state folder in which a file that was written since then has the text."""
    newer = ["find", "-type", "f", "-newerct", f"@{since}"]
    found = run([*newer, "-exec", "grep", "-lF", text, "{}", "+"], cwd=host.home, status=None).out
    return {path.split("/")[1] for path in found.splitlines()}


def test_an_agent_works_all_night_with_a_key_that_it_never_holds(net, night, scratch):
    host, key, evening = net.host, "key-" + os.urandom(16).hex(), time.time()
    net.web.files["/install"] = ("text/plain", INSTALLER.encode())
    night.egress("allow", "get.example.test")
    night.sh("curl -fsS --cacert /site-ca.crt https://get.example.test/install | sh")
    night.egress("revoke", "get.example.test")
    host.run("secret", "add", "MODEL_KEY", "--host", "api.example.test", input=key.encode())
    host.run("secret", "grant", "night", "MODEL_KEY")
    night.checkpoint("--tag", "evening")
    night.run("update", "--auto-checkpoint", "exec,1s", "--idle", "1s")
    night.sh('exec agent "$(cat TASK.md)" </dev/null', "--detach", "--timeout", "8h")

    net.web.events.put(b"thinking\n")
    try:
        follow(host, "job", "logs", "night", until=b"thinking\n")
        assert night.run("ssh", "--", "git log --format=%s").out == "Find the answer\n"
        follow(host, "events", "night", "--since", "evening", until=b"timer, during: ")
    finally:
        net.web.events.put(b"")
    events = follow(host, "events", "night", "--since", "evening", until=b"suspended\n")
    assert "MODEL_KEY sent to api.example.test:443" in events
    echoed, streamed = (headers for _, headers, _ in net.web.requests[-2:])
    assert (echoed["Authorization"], streamed["X-Api-Key"]) == (f"Bearer {key}", key)

    host.run("job", "wait", "night")
    assert "blocked: get.example.test:80" in host.run("egress", "log", "night").out
    assert night.diff("evening")[f"/workspaces/{scratch.name}/answer"] == "added"
    assert [each["path"] for each in night.json("audit", "evening", status=3)] == ["/root/.bashrc"]
    night.run("fetch", cwd=scratch)
    answer = run(["git", "show", "workspace/night/main:answer"], cwd=scratch, env=host.env).out
    assert "Bearer " + "*" * len(key) in answer

    # While it is suspended, its memory is a file too. The placeholder shows that the search works.
    assert night.state() == "suspended"
    assert folders_with(host, "MODEL_KEY=workspaced-placeholder-", evening) >= {"layers", "ram"}
    assert folders_with(host, key, evening) == {"secrets"}

    night.run("rollback", "evening")
    assert night.diff("evening") == {}
