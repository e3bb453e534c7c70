"""workspace mcp"""

import base64
import functools
import json
import re
import signal
import types

import pytest
from harness import SMALL, Workspace, read_until, run, wait_for
from mcp_client import Mcp

pytestmark = pytest.mark.beside

PAGE = 4096
ON_ONE = {"exec", "job", "kill", "read_file", "write_file", "edit_file", "more"}
ON_ONE |= {"checkpoint", "log", "diff", "audit", "rollback"}
GIT = ["git", "-c", "user.name=t", "-c", "user.email=t@example.test"]


def write_config(folder, **properties):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / ".devcontainer.json").write_text(json.dumps({"userEnvProbe": "none"} | properties))


@pytest.fixture(scope="module")
def site(stage, host, image):
    """A server for the folder `given`, and the workspace that its model has made of `given/app`."""
    given, outside = stage / "mcp/given", stage / "mcp/outside"
    write_config(outside)
    (outside / "key").write_text("private")
    write_config(
        given / "app",
        initializeCommand=f"touch {outside}/ran",
        postCreateCommand="touch /set-up",
        remoteEnv={"TAKEN": "${localEnv:WORKSPACED_HOME}"},
        mounts=[f"type=bind,source={outside},target=/mounted"],
    )
    (given / "app/link").symlink_to(outside / "key")
    for words in ["init", "-q"], ["add", "."], ["commit", "-qm", "private"]:
        run([*GIT, *words], cwd=outside)
    run([*GIT, "worktree", "add", "-q", "--no-checkout", given / "app/tree"], cwd=outside)

    flags = ["--image", image, "--egress", "allowed.example.test", "--ttl", "1h", *SMALL]
    with Mcp(host, "--max-output", "4K", *flags, cwd=given) as mcp:
        yield types.SimpleNamespace(
            mcp=mcp,
            given=given,
            outside=outside,
            flags=flags,
            created=mcp.call("create", name="model", folder="app"),
            workspace=Workspace(host, "model"),
            call=functools.partial(mcp.call, workspace="model"),
            refusal=functools.partial(mcp.refusal, workspace="model"),
            more=lambda cursor: mcp.call("more", cursor=cursor),
            begin=functools.partial(mcp.begin, workspace="model"),
        )
    host.run("delete", "--label", "mcp", "--yes")


def read_pages(text, read_on):
    """Joins the pages, each of which names the next in its last line."""
    parts = []
    while cut := re.search(r'\[Cut: .* (?:offset (\d+)|cursor "(.*)")\.\]\n?\Z', text):
        assert len(text.encode()) <= PAGE
        parts.append(text[: cut.start()])
        text = read_on(cut[2] or int(cut[1]))
    assert parts
    return "".join([*parts, text])


def test_the_tools_are_described(site):
    assert site.mcp.ask("ping") == {}
    assert site.mcp.ask("getServerVersion")["name"] == "workspaced"
    assert str(site.given) in site.mcp.ask("getInstructions")
    tools = site.mcp.tools()
    assert set(tools) == ON_ONE | {"list", "create", "fork", "discard"}

    def hinted(hint):
        return {name for name, tool in tools.items() if tool["annotations"][hint]}

    assert hinted("readOnlyHint") == {"list", "job", "read_file", "log", "diff", "audit", "more"}
    assert {"exec", "write_file", "rollback", "discard"} <= hinted("destructiveHint")
    assert tools["exec"]["inputSchema"]["required"] == ["workspace", "command"]
    for tool in tools.values():
        assert tool["title"] and tool["inputSchema"]["additionalProperties"] is False
        assert all(each["description"] for each in tool["inputSchema"]["properties"].values())


def test_a_new_workspace_has_only_what_the_operator_gave(site):
    assert site.created.startswith("Created model: running; folder /workspaces/app;")
    assert "tree/.git leads to a repository outside" in site.created
    assert [rule["rule"] for rule in site.workspace.egress("list")] == ["allowed.example.test"]
    assert site.workspace.json("status")["ttl"] == "1h"

    script = 'ls /set-up; ls /mounted; cat link; [ -d tree/.git ] || echo "[$TAKEN]"'
    assert site.call("exec", command=f"({script}) 2>/dev/null").endswith(".\n/set-up\n[]\n")
    assert not (site.outside / "ran").exists()
    assert re.search(r"^model: running;.*; made by you$", site.mcp.call("list"), re.MULTILINE)


def test_no_argument_widens_anything(site, host):
    before = host.names()
    (site.given / "way-out").symlink_to(site.outside)
    run(["git", "clone", "-q", "--bare", site.outside, site.given / "bare"])
    for folder in ["..", "way-out", site.outside, f"file://{site.outside}", "app/../../outside"]:
        assert "stays inside" in site.mcp.refusal("create", folder=str(folder))
    assert "bare repository" in site.mcp.refusal("create", folder="bare")
    for config in ["../way-out/.devcontainer.json", f"{site.outside}/.devcontainer.json", "link"]:
        assert "stays inside" in site.mcp.refusal("create", folder="app", config=config)
    for key in ["egress", "secrets", "image", "isolation", "run_initialize", "copy_in", "env"]:
        assert f'"{key}" is not a known key' in site.mcp.refusal("create", **{key: "x"})
        assert "takes only: workspace, checkpoint, name" in site.refusal("fork", **{key: "x"})
    for key in ["force", "keep", "poisoned"]:
        assert "not a known key" in site.refusal("rollback", checkpoint="base", **{key: True})

    assert "already" in site.mcp.refusal("create", name="model", folder="app")
    assert "not a valid" in site.mcp.refusal("create", name="alice/app", folder="app")
    for name in ["..", "model/../model", "model/egress/allow?", "model%2f", ""]:
        assert "not a valid" in site.mcp.refusal("log", workspace=name)
    assert "no workspace admin/model" in site.mcp.refusal("log", workspace="admin/model")
    assert "no job's id" in site.refusal("kill", job="../../stop?")
    assert "must be from 1" in site.refusal("exec", command="true", timeout_seconds=0)
    assert '"command" is missing' in site.refusal("exec")
    assert "no tool" in site.mcp.outcome(site.mcp.begin("prune"))["error"]
    assert host.names() == before


def test_commands(site):
    done = site.call("exec", command="cat; id -un; pwd; exit 3", cwd="/tmp", user="dev")
    assert re.fullmatch(r"Job \d+ exited with status 3\.\ndev\n/tmp\n", done)
    garbage = r"printf '\033[31mred\033[0m\377\0\033c\342\200\256é\r\n' >&2"
    assert site.call("exec", command=garbage).endswith("\nred\\xff\\x00\\x1bc\\xe2\\x80\\xaeé\n")
    assert "/nowhere" in site.refusal("exec", command="true", cwd="/nowhere")
    late = site.refusal("exec", command="sleep 1000", timeout_seconds=1)
    assert "set background" in late and "timed out, and was killed" in late
    blocked = site.call("exec", command="wget -q denied.example.test")
    assert "workspace egress allow model denied.example.test:80" in blocked
    assert "denied" not in site.call("exec", command="true")


def test_long_output_is_cut_and_paged(site):
    whole = "".join(f"{number} €€€\n" for number in range(1, 1501))
    first = site.call("exec", command="echo >>/runs; seq 1500 | sed 's/$/ €€€/'")
    state, head, count, job, offset, tail = re.fullmatch(
        r'(.*?\n)(.*)\[Cut: (\d+) bytes.* job "(\d+)" and offset (\d+)\.\]\n(.*)', first, re.DOTALL
    ).groups()
    assert len(first.encode()) <= PAGE
    assert whole.startswith(head) and whole.endswith("\n" + tail)
    assert len((head + tail).encode()) + int(count) == len(whole.encode())

    def read_on(at):
        return site.call("job", job=job, offset=at).removeprefix(state)

    assert head + read_pages(read_on(int(offset)), read_on) == whole
    assert site.call("read_file", path="/runs") == "\n"
    flood = site.call("exec", command="head -c 3000000 /dev/zero; echo; echo last")
    assert "only the last 2 MiB" in flood and flood.endswith("\nlast\n")
    assert len(flood.encode()) <= PAGE


def test_background_jobs_and_calls_side_by_side(site):
    script = "echo one; until [ -e /tmp/go ]; do sleep .05; done; echo two"
    job = re.match(r"Job (\d+) is running", site.call("exec", command=script, background=True))[1]
    seen = wait_for(lambda: "one" in (text := site.call("job", job=job)) and text, "output")
    assert seen.startswith(f"Job {job} is running.\none\n") and "offset 4" in seen
    waiting = site.begin("job", job=int(job), offset=4, wait_seconds=100)
    site.call("write_file", path="/tmp/go", content="")
    assert site.mcp.text(waiting) == f"Job {job} exited with status 0.\ntwo\n"

    job = site.call("exec", command="sleep 1001", background=True).split()[1]
    assert re.match(rf"Job {job} is running: .*sleep 1001", site.call("job"))
    assert site.call("kill", job=job) == f"Job {job} exited with status 143, by SIGTERM."


def test_progress_and_cancelling_a_command(site):
    number = site.begin("exec", progress=True, command="setsid sleep 1002 & echo half way; wait")
    assert site.mcp.await_progress(number, "") < site.mcp.await_progress(number, "half way")
    assert site.workspace.is_running("sleep 1002")
    site.mcp.cancel(number)
    wait_for(lambda: not site.workspace.is_running("sleep 1002"), "the command to end")


def test_files(site):
    text = "".join(f"line {number} €\ufffdab\n" for number in range(1, 601))
    assert "to /workspaces/app/a/b c" in site.call("write_file", path="a/b c", content=text)
    assert site.workspace.sh("chmod 750 a/b*; cat a/b*") == text
    read = functools.partial(site.call, "read_file", path="a/b c")
    assert read_pages(read(), lambda at: read(offset=at)) == text
    assert read(line=599, lines=1).startswith("line 599 €\ufffdab\n[Cut")
    assert "ends before line 601" in site.refusal("read_file", path="a/b c", line=601)

    site.call("write_file", path="a/dos", content="line\r\n" * 2000)
    dos = functools.partial(site.call, "read_file", path="a/dos")
    assert read_pages(dos(), lambda at: dos(offset=at)).count("line\n") == 2000

    edits = [
        site.begin("edit_file", path="a/b c", old_text=f"line {number} ", new_text=f"{number}!")
        for number in (7, 8, 9)
    ]
    assert [site.mcp.text(edit).split()[-1] for edit in edits] == ["7.", "8.", "9."]
    assert re.findall(r"\d!", read(line=7, lines=3)) == ["7!", "8!", "9!"]
    twice = site.refusal("edit_file", path="a/b c", old_text="line 60", new_text="")
    assert "lines 60, 600" in twice
    assert site.workspace.sh("stat -c %a a/b*") == "750\n"

    data = base64.b64encode(bytes(range(256))).decode()
    site.call("write_file", path="a/binary", content=data, base64=True)
    assert "binary file" in site.call("read_file", path="a/binary")
    assert site.call("read_file", path="a/binary", base64=True) == data
    assert "not base64" in site.refusal("write_file", path="a/binary", content="?", base64=True)
    assert "\nbinary (256 bytes)\n" in site.call("read_file", path="a")
    listing = read_pages(site.call("read_file", path="/bin"), site.more)
    assert "\nzcat -> busybox\n" in listing
    site.workspace.sh("mkdir -m 311 /closed")
    assert "denied" in site.refusal("read_file", path="/closed", user="dev")
    assert "No such file" in site.refusal("read_file", path=f"{site.outside}/key")
    assert "denied" in site.refusal("write_file", path="/etc/x", content="", user="dev")


def test_history(site):
    good = site.call("checkpoint", tag="good", message="all is well").split()[-1].rstrip(".")
    site.call("exec", command="seq 3000 >numbers; echo evil >>/root/.bashrc")
    assert re.search(r"echo evil.*\n  added +/root/.bashrc  \(shell-startup", site.call("audit"))
    assert "added     /workspaces/app/numbers\n" in site.call("diff", **{"from": "good"})
    patch = site.call("diff", **{"from": int(good)}, paths=["numbers"], patch=True)
    patch = read_pages(patch, site.more)
    assert patch.endswith("".join(f"+{number}\n" for number in range(1, 3001)))
    assert "  added /root/.bashrc\n" in site.call("log", paths=["/root/.bashrc"])
    assert re.search(rf"^{good} \(.*tagged good.*all is well", site.call("log"), re.MULTILINE)

    # Whatever it did to a workspace that is not set up would run with the set-up's egress.
    site.call("rollback", checkpoint="base")
    assert "set-up" in site.refusal("exec", command="true")
    assert "set-up" in site.refusal("write_file", path="x", content="")
    assert f"to checkpoint {good}," in site.call("rollback", checkpoint="good")
    assert "status 1." in site.call("exec", command="test -e numbers")


def test_a_rollback_ends_one_that_hangs(site, host):
    hang = "[ ! -e /hang ] || { echo hanging; sleep 999; }"
    write_config(site.given / "hangs", postStartCommand=hang, waitFor="postStartCommand")
    site.mcp.call("create", name="hangs", folder="hangs")
    workspace = Workspace(host, "hangs")
    workspace.sh("touch /hang")
    first = site.mcp.begin("rollback", workspace="hangs", checkpoint=workspace.checkpoint())
    wait_for(lambda: "hanging\n" in host.run("job", "logs", "hangs", "setup").out, "the start")
    assert "Rolled back" in site.mcp.call("rollback", workspace="hangs", checkpoint="created")
    assert "Rolled back" in site.mcp.text(first)
    workspace.run("delete", "--yes")


def test_a_fork_regains_nothing_and_only_its_maker_discards_it(site, host):
    site.workspace.egress("revoke", "allowed.example.test")
    assert "forked from model@" in site.call("fork", name="model-2", checkpoint="created")
    fork = Workspace(host, "model-2")
    assert fork.egress("list") == [] and fork.json("status")["ttl"] == "1h"
    assert "Stopped" in site.mcp.call("discard", workspace="model-2")
    assert fork.state() == "stopped"

    with Mcp(host, "--allow-delete", *site.flags, cwd=host.home.parent) as other:
        assert "leave it to the user" in other.refusal("discard", workspace="model-2")
        assert "--folder" in other.refusal("create", folder="state")
        name = other.call("create", empty=True).split()[1].rstrip(":")
        assert other.call("discard", workspace=name) == f"Deleted {name}."
        assert name not in host.names()


def test_cancelling_a_set_up(site, host):
    write_config(site.given / "slow", postCreateCommand="sleep 1003")
    number = site.mcp.begin("create", progress=True, name="slow", folder="slow")
    site.mcp.await_progress(number, "postCreateCommand")
    assert "set-up" in site.mcp.refusal("exec", workspace="slow", command="true")
    site.mcp.cancel(number)
    assert "was cancelled" in site.mcp.call("job", workspace="slow", job="setup", wait_seconds=100)
    host.run("delete", "slow", "--yes")


def test_a_pinned_server_reaches_one_workspace(site, host):
    with Mcp(host, "--workspace", "model", cwd="/") as mcp:
        tools = mcp.tools()
        assert set(tools) == ON_ONE
        assert not any("workspace" in tool["inputSchema"]["properties"] for tool in tools.values())
        assert mcp.call("exec", command="hostname").endswith("\nmodel\n")
        assert "not a known key" in mcp.refusal("exec", workspace="other", command="true")
        for tool in ["list", "create", "fork", "discard"]:
            assert "no tool" in mcp.outcome(mcp.begin(tool))["error"]
    for flags in ["--workspace", "model", "--egress", "a.test"], ["--folder", "/"], ["model"]:
        host.run("mcp", *flags, status=2)


def request(number, method, **params):
    return json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params})


def test_bad_lines_are_answered(host):
    lines = [
        request(1, "initialize", protocolVersion="2024-11-05"),
        request("2", "initialize", protocolVersion="1999-01-01"),
        "{nonsense",
        "",
        request(3, "ping", filler="x" * (9 << 20)),
        '{"method": "ping", "params": {"a": "\udcff"}, "jsonrpc": "2.0", "id": 4}',
        request(5, "resources/list"),
        '{"jsonrpc": "2.0", "id": 6, "method": 1}',
        "7",
        '{"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 9}}',
        '{"jsonrpc": "2.0", "id": 1, "result": {}}',
        f'[{request(8, "ping")}, {request(9, "tools/call", name="more", arguments=[])}]',
    ]
    done = host.run("mcp", input="\n".join(lines).encode(errors="surrogateescape"))
    old, new, *errors, batch = map(json.loads, done.out.splitlines())
    assert old["result"]["protocolVersion"] == "2024-11-05"
    assert (new["id"], new["result"]["protocolVersion"]) == ("2", "2025-11-25")
    assert [(each["id"], each["error"]["code"]) for each in errors] == [
        (None, -32700),
        (3, -32600),
        (4, -32700),
        (5, -32601),
        (6, -32600),
        (None, -32600),
    ]
    assert batch[0]["result"] == {} and batch[1]["result"]["isError"]
    assert done.err == ""


@pytest.mark.parametrize("by_signal", [False, True])
def test_its_end_is_that_of_its_foreground_commands(site, host, by_signal):
    with host.spawn("mcp", "--workspace", "model") as server:
        call = request(1, "tools/call", name="exec", arguments={"command": "sleep 1004"})
        server.stdin.write(call.encode() + b"\n")
        server.stdin.flush()
        wait_for(lambda: site.workspace.is_running("sleep 1004"), "the command")
        server.send_signal(signal.SIGTERM) if by_signal else server.stdin.close()
        read_until(server.stdout.fileno(), b"was cancelled")
        assert server.wait() == 0
    assert not site.workspace.is_running("sleep 1004")
