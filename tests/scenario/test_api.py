"""What all routes have in common: pages, retries, the event stream, bad requests and hang-ups."""

import json
import re
import socket

import images
import pytest
from api import Caller
from harness import Host, Workspace, kill
from team import Team

pytestmark = pytest.mark.beside

SIZE = {"cpus": 1, "memory": 256 << 20, "disk": 512 << 20}
EVENTS = {"Accept": "application/x-ndjson"}
IT = "/v1/workspaces/it"


@pytest.fixture(scope="module")
def team(stage, host, shared, image):
    own = Host(stage / "api", stage / "prefix")
    own.borrow_templates(host)
    own.up("it", "--image", image, "--auto-checkpoint", "off")
    yield Team(own, image)
    own.close()
    assert "warning: " not in (own.home / "daemon.log").read_text()


@pytest.fixture(scope="module")
def admin(team):
    return Caller(team.host, team.admin_token)


@pytest.fixture(scope="module")
def alice(team):
    return team.add("alice")


@pytest.fixture(scope="module")
def it(team):
    return Workspace(team.host, "it")


def next_line(response, key):
    while key not in (line := json.loads(response.readline())):
        assert "error" not in line
    return line[key]


# Pages


@pytest.fixture(scope="module")
def lists(team, admin, alice, it):
    it.sh("cd /etc; mkdir -p profile.d; echo a | tee profile.d/a.sh profile.d/b.sh; echo > /swap")
    it.checkpoint("--tag", "file")
    it.sh("rm /swap; mkdir /swap; touch '/swap/a b' /swap/é $(printf '/swap/\\377')")
    it.checkpoint("--tag", "folder")
    admin.call("POST", f"{IT}/egress/allow", {"rules": ["a.example.test", "b.example.test"]})
    it.sh("for host in c d; do wget -q http://$host.example.test; done", status=1)
    for name in "AB":
        admin.call("PUT", f"/v1/secrets/{name}", {"value": "value", "hosts": ["a.example.test"]})
    for _ in range(10):
        admin.call("POST", f"{IT}/jobs", {"argv": ["true"]})
    admin.call("POST", f"{IT}/jobs/latest/wait")
    admin.call("POST", "/v1/keys", {"key": team.make_key("second").with_suffix(".pub").read_text()})
    admin.call("POST", f"{IT}/fork", {"name": "other"})
    admin.call("POST", "/v1/workspaces/other/stop")
    it.log()


def pages(caller, path):
    while path:
        answer = caller.ask("GET", path, status=200)
        yield answer.json
        link = answer.headers["Link"]
        path = link and re.fullmatch(r'<(.*)>; rel="next"', link)[1]
        assert not link or path.endswith("cursor=" + answer.headers["Workspaced-Next-Cursor"])


@pytest.mark.parametrize(
    "path",
    [
        "/v1/workspaces?",
        "/v1/users?",
        "/v1/keys?",
        "/v1/tokens?",
        "/v1/secrets?",
        f"{IT}/checkpoints?",
        f"{IT}/events?type=checkpoint&type=egress&",
        f"{IT}/jobs?",
        f"{IT}/diff?from=file&to=folder&patch=true&path=%2Fswap&",
        f"{IT}/audit?to=folder&",
        f"{IT}/egress?",
        f"{IT}/egress/log?",
        f"{IT}/files?checkpoint=folder&path=/swap&",
    ],
)
def test_the_pages_of_a_list_are_the_whole(admin, lists, path):
    whole = admin.call("GET", path)
    singles = list(pages(admin, f"{path}limit=1"))
    if path.startswith(("/v1/keys", "/v1/tokens")):  # those of one second have no order
        singles.sort(key=lambda page: whole.index(page[0]))
    assert len(whole) > 1 and singles == [[item] for item in whole]
    assert list(map(len, pages(admin, f"{path}limit={len(whole)}"))) == [len(whole)]


def test_what_comes_and_goes_between_pages_shifts_nothing(alice):
    def put(name):
        alice.call("PUT", f"/v1/secrets/{name}", {"value": "value", "hosts": ["a.example.test"]})

    for name in "BCDEF":
        put(name)
    reader = ([secret["name"] for secret in page] for page in pages(alice, "/v1/secrets?limit=2"))
    assert next(reader) == ["B", "C"]
    for name in "BC":
        alice.call("DELETE", f"/v1/secrets/{name}")
    assert next(reader) == ["D", "E"]
    put("A")
    assert list(reader) == [["F"]]


def test_a_cursor_comes_with_events_too_and_fits_only_its_list(admin, lists):
    last = admin.ask("GET", "/v1/secrets?limit=1", headers=EVENTS).json
    cursor = last["next_cursor"]
    rest = admin.call("GET", f"/v1/secrets?cursor={cursor}")
    assert [secret["name"] for secret in last["result"] + rest] == ["A", "B"]
    for path in [f"/v1/users?cursor={cursor}", f"/v1/secrets?cursor={cursor[:-3]}"]:
        assert '"cursor" is not' in admin.ask("GET", path, status=400).message


# Retries


def keyed(key):
    return {"Idempotency-Key": key}


def upload(caller, data):
    return caller.call("POST", "/v1/uploads", data)["id"]


def test_a_creation_is_finished_by_its_retries(team, admin):
    hook = "echo waiting; until [ -e /tmp/go ]; do sleep 0.1; done"
    config = json.dumps({"image": team.image, "onCreateCommand": hook})
    order = SIZE | {"name": "once", "config_path": ".devcontainer.json", "config_text": config}

    def attempt():
        body = order | {
            "upload": upload(admin, images.tar(images.entry("./a"))),
            "folder_name": "a",
        }
        return admin.send("POST", "/v1/workspaces", body, keyed("one") | EVENTS).getresponse()

    first = attempt()
    assert "waiting" in next_line(first, "output")
    made = admin.call("GET", "/v1/workspaces/once")["id"]
    second = attempt()
    first.close()
    assert "waiting" in next_line(second, "output")
    kill(team.host.daemon_pid())
    team.host.run("daemon", "start")
    third = attempt()
    assert "waiting" in next_line(third, "output")
    fourth = attempt()
    team.workspace("once").sh("touch /tmp/go")
    for result in [next_line(third, "result"), next_line(fourth, "result")]:
        assert (result["id"], result["state"], result["set_up"]) == (made, "running", True)

    again = dict(reversed(order.items())) | {"upload": "used", "folder_name": "a"}
    answer = admin.ask("POST", "/v1/workspaces", again, 200, keyed("one"))
    assert (answer.json["id"], answer.headers["Idempotent-Replayed"]) == (made, "true")
    other = admin.ask("POST", "/v1/workspaces", again | {"name": "twice"}, 400, keyed("one"))
    assert "another request" in other.message
    admin.call("DELETE", "/v1/workspaces/once")
    assert "deleted" in admin.ask("POST", "/v1/workspaces", again, 409, keyed("one")).message


def test_an_attempt_that_left_nothing_frees_its_key(team, admin):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        order = SIZE | {"name": "half", "image": f"127.0.0.1:{silent.getsockname()[1]}/a"}
        first = admin.send("POST", "/v1/workspaces", order, keyed("two"))
        silent.settimeout(60)
        with silent.accept()[0]:
            kill(team.host.daemon_pid())
    first.close()
    team.host.run("daemon", "start")
    for body, cause in [({"name": "half", "cpus": "1"}, "cpus"), ({"name": "it"}, "is taken")]:
        assert cause in admin.ask("POST", "/v1/workspaces", body, headers=keyed("two")).message


def test_forks_imports_jobs_and_checkpoints_are_made_once(admin, alice):
    def twice(caller, path, make_body):
        answers = [caller.ask("POST", path, make_body(), 200, keyed(path)) for _ in range(2)]
        assert [answer.headers["Idempotent-Replayed"] for answer in answers] == [None, "true"]
        assert answers[0].json["id"] == answers[1].json["id"]
        return answers[0].json

    admin.ask("POST", f"{IT}/jobs", {"argv": []}, 400, keyed(f"{IT}/jobs"))
    job = twice(admin, f"{IT}/jobs", lambda: {"argv": ["true"]})
    assert admin.call("GET", f"{IT}/jobs/latest")["id"] == job["id"]
    twice(admin, f"{IT}/checkpoints", lambda: {"tag": "once"})
    fork = twice(admin, f"{IT}/fork", lambda: {"checkpoint": "base"})["name"]
    export = admin.ask("GET", f"/v1/workspaces/{fork}/export", status=200).body
    admin.call("DELETE", f"/v1/workspaces/{fork}")
    for caller in [admin, alice]:  # each has keys of their own
        copy = twice(caller, "/v1/imports", lambda: {"upload": upload(caller, export)})
        caller.call("DELETE", f"/v1/workspaces/{copy['name']}")


@pytest.mark.parametrize("key", ["", "x" * 256, "é"])
def test_a_key_is_short_and_plain(admin, key):
    answer = admin.ask("POST", "/v1/workspaces", {"name": "a"}, 400, keyed(key))
    assert "1 to 255 characters" in answer.message
