"""Users, their keys, tokens, secrets and quotas; and what ends when a right does."""

import hashlib
import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest
from api import Caller, Session
from harness import Host, run, wait_for
from servers import serve
from team import Team

pytestmark = pytest.mark.beside

numbers = itertools.count(1)


@pytest.fixture(scope="module")
def team(stage, host, shared, image):
    own = Host(stage / "users", stage / "prefix")
    own.borrow_templates(host)
    yield Team(own, image)
    assert own.json("fsck") == []
    own.close()
    assert "warning: " not in (own.home / "daemon.log").read_text()


@pytest.fixture(scope="module")
def alice(team):
    """She has the running workspace `api`."""
    alice = team.add("alice")
    alice.up("api")
    return alice


@pytest.fixture
def bob(team, alice):
    """A new user, with whom that is shared."""
    bob = team.add(f"bob{next(numbers)}")
    team.host.run("share", "alice/api", bob.name)
    return bob


def test_an_owner_shows_only_in_the_name(team, alice, scratch):
    api = team.workspace("alice/api")
    assert api.sh("hostname; echo $HOSTNAME") == "api\napi\n"
    (scratch / "a").mkdir()
    (scratch / "a/b:c").write_text("text")
    team.host.run("cp", scratch / "a/b:c", "alice/api:/tmp/file")
    assert api.sh("cat /tmp/file") == "text"
    assert api.run("fork").out == "alice/api-fork\n"
    assert alice.call("GET", "/v1/workspaces/api-fork")["forked_from"].startswith("api@")
    assert "the owner of its origin" in api.run("fork", "admin/mine", status=1).err

    api.run("export", scratch / "api.workspace")
    assert team.host.run("import", scratch / "api.workspace").out == "api\n"
    assert team.host.json("status", "admin/api")["id"] != api.json("status")["id"]
    team.host.run("cp", "a/b:c", "api:/tmp", cwd=scratch)
    for name in ["api", "alice/api-fork"]:
        team.host.run("delete", name, "--yes")


def test_deleting_by_label_spares_what_is_only_shared(team, alice):
    team.host.run("update", "alice/api", "--label", "kind=test")
    team.host.run("share", "alice/api", "admin")
    assert team.host.names() == ["alice/api"]
    assert team.host.json("delete", "--label", "kind", "--yes") == []
    team.host.run("unshare", "alice/api", "admin")
    assert "is not shared with" in team.host.run("unshare", "alice/api", "admin", status=1).err
    assert "is the owner" in team.host.run("share", "alice/api", "alice", status=1).err


def test_only_the_hash_of_a_token_is_stored(team, alice):
    stored = b"".join(path.read_bytes() for path in team.host.home.glob("*.*") if path.is_file())
    assert hashlib.sha256(alice.token.encode()).hexdigest().encode() in stored
    assert alice.token[4:].encode() not in stored
    assert alice.token not in team.host.run("token", "list", "--json").out


def test_a_token_that_expires_ends_its_command(alice):
    brief = alice.bound_to("api", expires="3s")
    assert "has expired" in brief.open_session("api", "sleep 600").last_words()["error"]["message"]
    assert "has expired" in brief.ask("GET", "/v1/me", status=401).message


def test_revoking_a_token_ends_what_it_holds_open_and_nothing_else(team, alice, bob):
    made = alice.call("POST", "/v1/tokens", {"comment": "laptop"})
    laptop = Caller(team.host, made["token"])
    job = alice.call("POST", "/v1/workspaces/api/jobs", {"argv": ["sleep", "600"]})["id"]
    waiting = laptop.send("POST", f"/v1/workspaces/api/jobs/{job}/wait")
    ended, kept = laptop.open_session("api", "sleep 601"), alice.open_session("api", "read line")
    bob.ask("DELETE", f"/v1/tokens/{made['id']}", status=404)
    assert "laptop" in team.host.run("token", "list", "--user", "alice").out

    team.host.run("token", "revoke", made["id"])
    assert "revoked" in ended.last_words()["error"]["message"]
    assert waiting.getresponse().status == 401
    wait_for(lambda: not team.workspace("alice/api").is_running("sleep 601"), "its command to end")
    kept.send({"type": "eof"})
    assert kept.last_words()["type"] == "exit"
    assert alice.call("POST", f"/v1/workspaces/api/jobs/{job}/kill")["signal"] == "TERM"


def test_unsharing_ends_commands_and_bound_tokens(team, bob):
    bound = bob.bound_to("alice/api")
    session = bound.open_session("alice%2Fapi", "sleep 600")
    team.host.run("unshare", "alice/api", bob.name)
    assert session.last_words()["error"]["message"] == "alice/api is no longer open to you"
    bound.ask("GET", "/v1/workspaces/alice%2Fapi", status=404)


def test_what_was_opened_for_a_deleted_workspace_does_not_open_its_successor(team, alice, bob):
    def make():
        alice.call("POST", "/v1/workspaces/api/fork", {"name": "brief"})

    make()
    alice.call("PUT", f"/v1/workspaces/brief/shares/{bob.name}")
    path = "/v1/workspaces/alice%2Fbrief/checkpoints"
    callers = [bob, alice.bound_to("brief")]
    unsent = [caller.send("POST", path, headers={"Content-Length": "2"}) for caller in callers]
    silent = [Session(caller.send("GET", "/v1/sessions/alice%2Fbrief").sock) for caller in callers]
    alice.call("DELETE", "/v1/workspaces/brief")
    make()
    for request, status in zip(unsent, [403, 401]):
        request.send(b"{}")
        assert request.getresponse().status == status
    for session in silent:
        assert session.last_words()["type"] == "error"
    alice.call("DELETE", "/v1/workspaces/brief")


def test_an_admin_who_is_demoted_loses_what_only_an_admin_had(team, alice):
    erin = team.add("erin", "--admin")
    session = erin.open_session("alice%2Fapi", "sleep 600")
    team.host.run("user", "update", "erin", "--no-admin")
    assert session.last_words()["type"] == "error"
    erin.ask("GET", "/v1/fsck", status=403)


def test_disabling_a_user_ends_their_commands_jobs_and_tokens(team, alice, bob):
    own = bob.up("own")
    bob.call("PUT", "/v1/workspaces/own/shares/alice")
    sleep = {"argv": ["sleep", "600"]}
    bob.call("POST", "/v1/workspaces/own/jobs", sleep)
    his = bob.call("POST", "/v1/workspaces/alice%2Fapi/jobs", sleep)["id"]
    hers = alice.call("POST", "/v1/workspaces/api/jobs", sleep)["id"]
    session = bob.open_session("alice%2Fapi", "sleep 600")

    assert team.host.json("user", "disable", bob.name)["disabled"]
    assert session.last_words()["type"] == "error"
    states = {job["id"]: job["state"] for job in alice.call("GET", "/v1/workspaces/api/jobs")}
    assert (states[his], states[hers], own.state()) == ("exited", "running", "stopped")
    bob.ask("GET", "/v1/me", status=401)
    alice.ask("POST", f"/v1/workspaces/{bob.name}%2Fown/start", status=404)
    assert "is disabled" in team.host.run("token", "create", "--user", bob.name, status=1).err
    assert "is disabled" in own.run("fork", status=1).err

    team.host.run("user", "enable", bob.name)
    bob.ask("GET", "/v1/me", status=401)
    alice.call("GET", f"/v1/workspaces/{bob.name}%2Fown")
    alice.call("POST", f"/v1/workspaces/api/jobs/{hers}/kill")
    assert "still owns" in team.host.run("user", "remove", bob.name, status=1).err
    own.run("delete", "--yes")


def test_a_new_user_of_a_removed_name_inherits_nothing(team, bob):
    bob.call("PUT", "/v1/secrets/OLD", {"value": "old value", "hosts": ["a.example.test"]})
    team.host.run("user", "remove", bob.name)
    assert b"old value" not in [file.read_bytes() for file in team.host.home.glob("secrets/*")]
    team.host.run("user", "add", bob.name)
    bob.ask("GET", "/v1/me", status=401)
    heir = Caller(team.host, team.host.run("token", "create", "--user", bob.name).out.strip())
    for path in ["/v1/secrets", "/v1/keys", "/v1/workspaces"]:
        assert heir.call("GET", path) == []


def test_secrets_belong_to_their_owner(team, alice, bob):
    def secret(host):
        return {"value": f"value for {host}", "hosts": [host]}

    bob.call("PUT", "/v1/secrets/TOKEN", secret("bob.example.test"))
    for name in ["TOKEN", f"{bob.name}/TOKEN"]:
        alice.ask("POST", "/v1/workspaces/api/secrets/grant", {"secret": name}, status=404)
        alice.ask("DELETE", f"/v1/secrets/{name.replace('/', '%2F')}", status=404)
    assert alice.call("GET", "/v1/secrets") == team.host.json("secret", "list") == []

    alice.call("PUT", "/v1/secrets/TOKEN", secret("alice.example.test"))
    assert alice.call("POST", "/v1/workspaces/api/secrets/grant", {"secret": "TOKEN"}) == [
        {"name": "TOKEN", "hosts": ["alice.example.test"], "workspaces": ["api"]}
    ]
    assert team.workspace("alice/api").sh("echo $TOKEN").startswith("workspaced-placeholder-")
    bob.call("DELETE", "/v1/secrets/TOKEN")
    rules = alice.call("GET", "/v1/workspaces/api/egress")
    assert [(rule["rule"], rule["secret"]) for rule in rules] == [("alice.example.test", "TOKEN")]
    alice.call("POST", "/v1/workspaces/api/secrets/revoke", {"secret": "TOKEN"})


def test_only_an_admin_opens_a_port_of_the_server(team, alice):
    rules = ["HOST.workspaced.internal.:5432"]
    for method, path, body in [
        ("POST", "/v1/workspaces/api/egress/allow", {"rules": rules}),
        ("POST", "/v1/workspaces/api/fork", {"egress": rules}),
        ("POST", "/v1/workspaces", {"name": "new", "egress": rules}),
        ("PUT", "/v1/secrets/S", {"value": "value", "hosts": rules}),
    ]:
        assert "only an admin" in alice.ask(method, path, body, status=403).message
    team.host.run("egress", "allow", "alice/api", *rules)
    assert alice.call("POST", "/v1/workspaces/api/egress/revoke", {"rules": rules}) == []


def test_a_registry_cannot_send_the_server_on_to_a_closed_address(net):
    """It names a token service, which is the site under one name or another."""
    realm = []

    def demand_a_token(connection):
        if connection.recv(65536).startswith(b"GET"):
            challenge = f'WWW-Authenticate: Bearer realm="{realm[-1]}/token-service"'
            connection.sendall(f"HTTP/1.0 401 No\r\n{challenge}\r\n\r\n".encode())

    port = serve(net.namespace.bind(0, "127.0.0.1"), demand_a_token)
    host = net.make_host(registries=[f"127.0.0.1:{port}", "named.example.test"])
    host.run("user", "add", "alice")
    as_alice = {"WORKSPACED_TOKEN": host.run("token", "create", "--user", "alice").out.strip()}

    def pull(service, env):
        realm.append(service)
        net.web.requests.clear()
        done = host.up("a", "--image", f"127.0.0.1:{port}/a", env=env, status=1).created
        return any("/token-service" in path for path, *_ in net.web.requests), done.err

    was_asked, complaint = pull("https://other.example.test", as_alice)
    assert not was_asked and "name other.example.test:443 in egress.registries" in complaint
    assert not pull("http://other.example.test", as_alice)[0]
    assert pull("https://named.example.test", as_alice)[0]
    assert pull("https://other.example.test", {})[0]


def test_an_upload_is_its_senders_and_counts_against_their_disk(team, alice):
    frank = team.add("frank", "--disk", "1M")
    upload = frank.call("POST", "/v1/uploads", b"x" * 600_000)["id"]
    assert "quota" in frank.ask("POST", "/v1/uploads", b"x" * 600_000, status=429).message
    alice.ask("POST", "/v1/imports", {"upload": upload}, status=404)
    assert "cannot be imported" in frank.ask("POST", "/v1/imports", {"upload": upload}).message
    frank.call("POST", "/v1/uploads", b"x" * 600_000)


def test_quotas(team):
    grace = team.add("grace", "--workspaces", "2", "--cpus", "1", "--disk", "2G")
    first = grace.up("first")

    def refusal(path, body=None, status=429):
        return grace.ask("POST", f"/v1/workspaces/{path}", body, status).message

    def update(*flags):
        team.host.run("user", "update", "grace", *flags)

    assert "grace for cpus is 1, with 1 in use" in refusal("first/fork")
    assert "grace for cpus is 1" in first.run("run", "--", "true", status=125).err
    assert "for cpus is 1" in refusal("first/update", {"cpus": 2}, 422)
    grace.call("POST", "/v1/workspaces/first/rollback", {"checkpoint": "base"})
    update("--cpus", "off", "--memory", "300M")
    assert "for memory is 300M, with 256M in use and 256M asked for" in refusal("first/fork")
    update("--memory", "1G")
    assert "for disk is 2048M, with 512M in use" in refusal("first/fork", {"disk": 1800 << 20})

    with ThreadPoolExecutor(3) as pool:
        forks = pool.map(
            lambda name: grace.ask("POST", "/v1/workspaces/first/fork", {"name": name}), "abc"
        )
    assert sorted(answer.status for answer in forks) == [200, 429, 429]
    me = grace.call("GET", "/v1/me")
    assert [me[key] for key in ["workspaces", "cpus", "memory", "disk"]] == [
        {"used": 2, "limit": 2},
        {"used": 2, "limit": None},
        {"used": 512 << 20, "limit": 1 << 30},
        {"used": 1 << 30, "limit": 2 << 30},
    ]
    assert "2 of 2" in team.host.run("user", "list").out

    update("--memory", "128M")
    assert "for memory is 128M" in refusal("first/rebuild", status=422)
    update("--memory", "256M")
    first.run("suspend")
    assert "for memory is 256M" in first.run("exec", "--", "true", status=125).err
    assert first.state() == "suspended"
    team.host.run("user", "disable", "grace")
    assert {
        each["state"] for each in team.host.json("list", "--all") if "grace" in each["name"]
    } == {"stopped"}


def test_keys(team, alice, bob):
    host = team.host
    assert bob.fingerprint == run(["ssh-keygen", "-lf", bob.key]).out.split()[1]
    assert [(key["comment"], key["user"]) for key in bob.call("GET", "/v1/keys")] == [
        (bob.name, bob.name)
    ]
    line = bob.key.with_suffix(".pub").read_text()
    assert "another user" in alice.ask("POST", "/v1/keys", {"key": line}, status=409).message
    alice.ask("POST", "/v1/ssh/authorize", {"key": line}, status=403)
    alice.ask("POST", "/v1/keys", {"key": line, "user": bob.name}, status=403)
    alice.ask("GET", f"/v1/keys?user={bob.name}", status=403)
    alice.ask("POST", "/v1/tokens", {"user": bob.name}, status=403)

    run(["ssh-keygen", "-s", alice.key, "-I", "id", f"{bob.key}.pub"])
    for text, complaint in [
        (bob.key.read_bytes(), "private key"),
        (line.encode() * 2, "one key at a time"),
        (line.replace("ssh-ed25519", "ssh-rsa").encode(), "not that of a key of the type"),
        (bob.key.with_name(f"{bob.name}-cert.pub").read_bytes(), "certificates"),
    ]:
        user = ["--user", "alice"] if complaint != "one key at a time" else []
        host.run("key", "remove", bob.fingerprint, status=None)
        assert complaint in host.run("key", "add", *user, input=text, status=1).err
    assert bob.call("GET", "/v1/keys") == []


@pytest.mark.parametrize(
    "arguments, status, complaint",
    [
        ("user add Alice", 1, "not a valid user name"),
        ("user add admin", 1, "exists"),
        ("user add x --memory 16", 2, "a size such as 16G"),
        ("user add x --cpus -1", 2, "a whole number"),
        ("user update admin", 2, "needs an option"),
        ("user update admin --no-admin", 1, "always an admin"),
        ("user disable admin", 1, "always an admin"),
        ("user remove admin", 1, "always an admin"),
        ("user disable ghost", 1, "there is no user"),
        ("share absent admin", 1, "no workspace named"),
        ("token create --expires soon", 1, "1s to 3650d"),
        ("token create --workspace absent", 1, "no workspace named"),
        ("token revoke wsd_123", 1, "no token has that id"),
        ("key remove SHA256:a/b+c", 1, 'the fingerprint "SHA256:a/b+c"'),
    ],
)
def test_mistakes(team, arguments, status, complaint):
    assert complaint in team.host.run(*arguments.split(), status=status).err
