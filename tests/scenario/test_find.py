"""log, diff, events, bisect and run, as the means to find what went wrong."""

import json
import re

import pytest
from harness import read_until, run


def numbers(log):
    return [checkpoint["id"] for checkpoint in log]


def test_log_draws_rollbacks_and_forks(host, workspace, fork_name):
    workspace.sh("touch /a")
    workspace.sh("touch /b")
    workspace.run("rollback", "2", "--poisoned")
    workspace.sh("touch /c")
    host.run("fork", f"{workspace.name}@2", fork_name)
    rows = workspace.run("log").out.splitlines()[1:]
    assert [row[:7].rstrip() for row in rows] == [
        "o    1",
        "o    2",
        "+->",
        "+-.",
        "| x  3",
        "| x  4",
        "*    5",
    ]
    assert rows[2].endswith(f"forked as {fork_name}")
    assert rows[4].endswith("[poisoned] exec: sh -c 'touch /b'")
    assert f"the history of {workspace.name}" in host.run("log", fork_name).out


def test_log_says_when_a_path_or_a_text_changed_even_when_stopped(workspace):
    workspace.sh("mkdir src; echo one > src/a")
    workspace.sh("echo other > /etc/other")
    workspace.sh("echo needle >> src/a")
    workspace.sh("echo two >> src/a; (head -c 5000000 /dev/zero; echo needle) > /binary")
    workspace.sh("sed -i /needle/d src/a")
    workspace.run("stop")
    assert numbers(workspace.json("log", "--", "src")) == [2, 4, 5, 6]
    assert numbers(workspace.json("log", "--", "/workspaces", "/etc/other")) == [1, 2, 3, 4, 5, 6]
    assert numbers(workspace.json("log", "--contains", "needle")) == [4, 5, 6]
    added, removed = workspace.json("log", "--contains", "needle", "--", "src/a")
    assert (added["command"], removed["id"]) == ("sh -c 'echo needle >> src/a'", 6)
    assert added["changes"][0]["path"] == "/workspaces/workspace/src/a"
    assert workspace.json("log", "--", "/nowhere") == []
    assert workspace.state() == "stopped"


def test_diff_folds_big_folders_unless_asked(workspace):
    workspace.sh("echo 1 > package.json; mkdir old; cd old; touch $(seq 30); mkdir ../wide")
    workspace.sh(
        """echo 2 > package.json; rm -r old; mkdir node_modules; cd node_modules
        for p in a b c; do mkdir $p; (cd $p; touch $(seq 40)); done
        cd /usr/bin; touch $(seq 60); rm ls; echo evil > ls"""
    )
    done = workspace.run("diff", "2")
    top = "/workspaces/workspace"
    assert done.out.splitlines() == [
        "changed   /usr/bin/ (60 added, 1 modified)",
        "modified  /usr/bin/ls",
        f"added     {top}/node_modules/ (123 added)",
        f"deleted   {top}/old/ (30 deleted)",
        f"modified  {top}/package.json",
    ]
    assert "213 changes are folded" in done.err
    assert workspace.run("diff", "2", "--", "node_modules").out.splitlines()[1:] == [
        f"added     {top}/node_modules/{package}/ (40 added)" for package in "abc"
    ]
    assert len(workspace.run("diff", "2", "--all").out.splitlines()) == 217
    assert len(workspace.diff("2")) == 217


def test_a_patch_applies(workspace, scratch):
    workspace.sh(r"seq 20 > kept; echo gone > gone")
    workspace.sh(r"sed -i 's/^10$/ten/' kept; rm gone; printf '\033[2J' > new; chmod +x new")
    for span in (["1", "2"], ["2", "3"]):
        patch = workspace.run("diff", *span, "--patch").stdout
        run(["git", "apply", "-p3"], input=patch, cwd=scratch)
    assert (scratch / "kept").read_text() == workspace.sh("cat kept")
    assert (scratch / "new").read_bytes() == b"\033[2J"
    assert not (scratch / "gone").exists()
    (change,) = workspace.json("diff", "2", "--patch", "--", "kept")
    assert "\n-10\n+ten\n" in change["patch"]


def test_events_is_one_timeline(net, tools):
    value = "never-in-the-timeline"
    net.host.run("secret", "add", "KEY", "--host", "api.example.test", input=value.encode())
    net.host.run("secret", "grant", "tools", "KEY")
    tools.log()  # or the checkpoint might take over an automatic one, which has its own event
    start = tools.checkpoint()
    tools.sh('curl -sS -H "Authorization: $KEY" https://api.example.test/echo > /tmp/echoed')
    tools.run("ssh", "--", "curl -s http://denied.example.test >/dev/null; exit 4", status=4)
    tools.log()

    events = tools.json("events", "--since", start)
    assert [event["type"] for event in events[:4]] == ["checkpoint", "command", "egress", "secret"]
    assert value not in json.dumps(events)
    assert (events[3]["secrets"], events[3]["target"]) == (["KEY"], "api.example.test:443")
    (login,) = tools.json("events", "--since", start, "--type", "ssh")
    key = next((net.host.home / "ssh").glob("*id*.pub"))
    assert login["key"] in run(["ssh-keygen", "-lf", key]).out
    egress = tools.json("events", "--since", start, "--type", "egress")
    assert [(each["target"], each["allowed"]) for each in egress] == [
        ("api.example.test:443", True),
        ("denied.example.test:80", False),
    ]
    text = tools.run("events", "--since", "1h", "--type", "command,checkpoint").out
    assert re.search(r" command +ssh: curl .* \(exit status 4\)$", text, re.MULTILINE)
    assert re.search(r" checkpoint +checkpoint \d+: exec: sh -c 'curl", text)
    assert "not a type" in tools.run("events", "--type", "dance", status=1).err
    assert "neither a time" in tools.run("events", "--since", "soon", status=1).err


def test_events_can_be_followed_until_the_workspace_goes(host, workspace):
    follower = host.spawn("events", workspace.name, "--follow", "--json", "--type", "command")
    workspace.run("exec", "--", "echo", "\033[2J\u202efirst")
    seen = read_until(follower.stdout.fileno(), b"\n")
    assert json.loads(seen)["command"] == "echo '\033[2J\u202efirst'" and seen.isascii()
    assert "\033" not in workspace.run("events").out + workspace.run("log").out
    workspace.run("delete", "--yes")
    assert follower.wait(60) == 1


def test_run_leaves_nothing_behind(host, name, project):
    workspace = host.up(name, project(postStartCommand="touch /dev/shm/started"))
    workspace.sh("echo old > /file")
    old = workspace.checkpoint()
    workspace.sh("echo new > /file")
    before = workspace.log(), host.vm_groups(), host.names()

    script = "cat /file; cat > /file; ls /dev/shm; exit 9"
    assert workspace.run("run", "--", "sh", "-c", script, status=9).out == "new\nstarted\n"
    assert host.run("run", f"{name}@{old}", "cat", "/file", "-", input=b"in").out == "old\nin"
    host.run("run", name, "--timeout", "1s", "--", "sleep", "907", status=124)
    assert 'no checkpoint "99"' in host.run("run", f"{name}@99", "true", status=125).err
    assert (workspace.log(), host.vm_groups(), host.names()) == before
    assert workspace.sh("cat /file") == "new\n"

    workspace.run("stop")
    running = host.spawn("run", name, "--", "sh", "-c", "echo ready; exec sleep 907")
    read_until(running.stdout.fileno(), b"ready")
    assert workspace.state() == "stopped"
    groups = set(host.vm_groups()) - set(before[1])
    workspace.run("delete", "--yes")
    assert running.wait(60) == 125
    assert len(groups) == 1 and not groups & set(host.vm_groups())


def test_bisect_finds_the_first_bad_and_skips_what_it_cannot_test(workspace):
    for step in range(2, 10):
        workspace.sh(f"echo {step} > /step")
    workspace.run("stop")
    before = workspace.log()

    def bisect(script, *flags, **options):
        script = f"step=$(cat /step || echo 1); echo 0 > /step; {script}"
        return workspace.json("bisect", *flags, "--", "sh", "-c", script, **options)

    found = bisect("[ $step -lt 7 ]")
    assert (found["first_bad"], found["last_good"], found["untested"]) == (7, 6, [])
    assert found["command"] == "sh -c 'echo 7 > /step'" and len(found["tries"]) == 5
    found = bisect("[ $step != 4 ] || exit 125; [ $step -lt 4 ]", "--good", "3", "--bad", "6")
    assert (found["first_bad"], found["untested"]) == (5, [4])
    assert "must fail at the bad" in bisect("true", status=1)["error"]["message"]
    assert "must pass" in bisect("echo why; false", status=1)["error"]["message"]
    assert "descend" in bisect("true", "--good", "5", "--bad", "3", status=1)["error"]["message"]
    assert (workspace.log(), workspace.state()) == (before, "stopped")


@pytest.mark.parametrize("command, is_open", [("run", True), ("bisect", False)])
def test_run_has_the_network_and_the_secrets_and_bisect_has_neither(net, tools, command, is_open):
    net.host.run("secret", "add", "KEY", "--host", "api.example.test", input=b"a-long-value")
    net.host.run("secret", "grant", "tools", "KEY")
    tools.sh("rm -f /bad")
    good = tools.checkpoint()
    tools.sh("touch /bad")
    seen = len(net.web.requests)
    script = 'curl -s https://api.example.test/echo; test -z "$KEY" -a ! -e /bad'
    flags = [] if is_open else ["--good", good]
    tools.run(command, *flags, "--", "sh", "-c", script, status=int(is_open))
    assert len(net.web.requests) - seen == int(is_open)
