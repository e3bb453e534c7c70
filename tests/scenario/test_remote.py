"""The API over TLS, and every command from another machine."""

import contextlib
import json
import os
import re
import shutil
import socket
import ssl
import time

import pytest
from features import files_of, publish, tarball
from harness import SMALL, Workspace, read_until, run, wait_for
from images import entry, symlink, tar, write_layout
from registry import Registry, files_with_password
from remote import Laptop, Server
from servers import make_certificate, serve
from test_daemon import request

pytestmark = pytest.mark.beside

GIT = ["git", "-c", "user.name=a", "-c", "user.email=a@example.test"]


@pytest.fixture(scope="module")
def server(stage, host, shared, private_registry):
    """Of the registries on its loopback, users may name only the private one."""
    egress = {"setup": [], "registries": [private_registry.address]}
    server = Server(stage / "remote", stage / "prefix", egress=egress)
    server.borrow_templates(host)
    yield server.start()
    server.close()
    assert "warning: " not in (server.home / "daemon.log").read_text()


@pytest.fixture(scope="module")
def alice(server):
    return server.add_user("alice")


@pytest.fixture(scope="module")
def bob(server):
    return server.add_user("bob")


@pytest.fixture
def own_server(stage, scratch):
    made = []

    def make(**settings):
        made.append(Server(scratch / str(len(made)), stage / "prefix", **settings))
        return made[-1].start()

    yield make
    for each in made:
        each.close()


def write_project(folder, **config):
    (folder / ".devcontainer").mkdir(parents=True, exist_ok=True)
    (folder / ".devcontainer/devcontainer.json").write_text(json.dumps(config))
    return folder


def has_ended(connection):
    with contextlib.suppress(ConnectionError, ssl.SSLError):
        while connection.recv(65536):
            pass
    return True


def impostor(folder, answer):
    """A TLS server with a certificate of its own. Gives its URL, its CA, and what it was sent."""
    ca = make_certificate(folder, "ca", [])
    certificate = make_certificate(folder, "site", ["localhost"], "ca")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, certificate.with_suffix(".key"))
    heard = []

    def handle(connection):
        with context.wrap_socket(connection, server_side=True) as tls:
            if data := tls.recv(65536):
                heard.append(data)
                tls.sendall(f"HTTP/1.1 {answer}\r\nContent-Length: 3\r\n\r\n{{}}\n".encode())

    return f"https://localhost:{serve(socket.create_server(('127.0.0.1', 0)), handle)}", ca, heard


def use_files_and_history(alice, app):
    (alice.folder / "big").write_bytes(big := os.urandom(3 << 20))
    alice.run("cp", "big", "app:/big")
    alice.run("cp", "app:/big", "back")
    assert (alice.folder / "back").read_bytes() == big
    app.sh("rm /big")
    app.run("fetch", cwd=alice.folder / "app")
    assert "workspace/app/main" in alice.other("git", "-C", "app", "branch", "-r").out

    good = app.checkpoint("--tag", "good")
    app.sh("echo bad >/mark")
    bad = app.checkpoint()
    assert {good, bad} <= set(app.log())
    assert app.diff("good") == {"/mark": "added"}
    assert app.run("show", bad, "/mark").out == "bad\n"
    assert app.json("audit") == []
    assert app.run("run", "--", "cat", "/mark").out == "bad\n"
    assert (
        app.json("bisect", "--good", "good", "--", "test", "!", "-e", "/mark")["first_bad"] == bad
    )
    assert app.json("revert", bad, "--dry-run")["changes"][0]["path"] == "/mark"
    app.run("rollback", "good")
    app.run("restore", bad, "/mark")
    assert app.sh("cat /mark") == "bad\n"
    assert "checkpoint" in {event["type"] for event in app.json("events")}

    app.run("export", "app.workspace")
    alice.run("import", "app.workspace", "--name", "copy")
    assert alice.run("show", "copy", bad, "/mark").out == "bad\n"
    alice.run("delete", "copy", "--yes")
    app.run("fork", "twin")
    assert sorted(alice.names()) == ["app", "twin"]
    alice.run("delete", "twin", "--yes")


def use_jobs_and_network(alice, app):
    job = app.run("exec", "--detach", "--", "head", "-1").out.strip()
    assert alice.run("job", "attach", "app", job, input=b"typed\n").out == "typed\n"
    app.run("exec", "--detach", "--", "httpd", "-f", "-p", "80", "-h", "/")
    app.sh("until wget -qO- 127.0.0.1/mark; do sleep .1; done")
    forward = alice.spawn("forward", "app", "0:80")
    port = re.search(rb"127.0.0.1:(\d+)", read_until(forward.stdout.fileno(), b"\n"))[1]
    with socket.create_connection(("127.0.0.1", int(port)), timeout=60) as connection:
        connection.sendall(b"GET /mark HTTP/1.0\r\n\r\n")
        read_until(connection.fileno(), b"\r\n\r\nbad\n")
    forward.kill()
    forward.wait()
    alice.run("secret", "add", "KEY", "--host", "api.example.test", input=b"a-long-enough-value")
    assert [secret["name"] for secret in alice.json("secret", "list")] == ["KEY"]
    assert app.egress("allow", "example.test")[0]["rule"] == "example.test"


def use_mcp(alice):
    call = {"name": "exec", "arguments": {"workspace": "app", "command": "echo $((6 * 7))"}}
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
    with alice.spawn("mcp") as server:
        server.stdin.write(json.dumps(request).encode() + b"\n")
        server.stdin.flush()
        read_until(server.stdout.fileno(), rb"status 0.\n42\n")


def use_ssh(alice, bob, app):
    assert app.run("ssh", "--", "cat /mark; exit 7", status=7).out == "bad\n"
    assert app.run("ssh", "--", "cat", input=(data := os.urandom(2 << 20))).stdout == data
    assert len(alice.json("key", "list")) == 1

    bob.run("ssh-config", "--install")
    stock = ["ssh", "-F", bob.folder / ".ssh/config", "app.alice.workspace", "cat /mark"]
    assert bob.other(*stock, status=None).returncode != 0
    app.run("share", "bob")
    assert bob.other(*stock).out == bob.run("ssh", "alice/app", "--", "cat /mark").out == "bad\n"

    (known,) = bob.folder.glob(".config/workspaced/ssh/*/known_hosts")
    known.write_text("workspaced " + known.with_name("id_ed25519.pub").read_text())
    assert "Host key verification failed" in bob.other(*stock, status=255).err
    app.run("unshare", "bob")


def test_every_command_works_from_another_machine(server, alice, bob, busybox):
    assert alice.other("ls", server.home, status=None).returncode != 0
    source = write_project(
        alice.folder / "app", image="example.test/unused", postCreateCommand="touch /made"
    )
    for words in ["init", "-qb", "main"], ["add", "."], ["commit", "-qm", "first"]:
        alice.other(*GIT, *words, cwd=source)
    write_layout(alice.folder / "oci", busybox)
    assert os.listdir(f"/proc/{server.daemon_pid()}/root{server.laptops}") == []

    flags = ["app", "--image", "oci:oci", "--auto-checkpoint", "off"]
    assert alice.json("plan", *flags)["image"].endswith("/oci")
    app = alice.up("app", *flags)
    alice.up("app", *flags)
    use_mcp(alice)
    assert app.sh("ls /made .devcontainer") == "/made\n\n.devcontainer:\ndevcontainer.json\n"
    use_files_and_history(alice, app)
    use_jobs_and_network(alice, app)
    use_ssh(alice, bob, app)

    app.run("update", "--label", "team=web")
    app.run("suspend")
    assert app.state() == "suspended"
    app.run("start")
    layout = write_layout(alice.folder / "new", busybox, (tar(entry("new", b"image")), "gzip"))
    alice.other("skopeo", "copy", layout, "docker-archive:new.tar")
    app.run("rebuild", "--image", "docker-archive:new.tar")
    (alice.folder / "new.tar").unlink()
    app.run("rebuild")
    assert app.sh("cat /new") == "image"
    app.run("stop")
    assert [row["name"] for row in alice.json("usage")["workspaces"]] == ["app"]
    app.run("prune")
    assert len(alice.json("token", "list")) == 1
    assert {"login", "ssh from here"} == {row["name"] for row in alice.json("doctor")}
    assert server.url in alice.run("daemon", "status").out
    variables = alice.run("e2b-env")
    assert f"E2B_API_URL='{server.url}'" in variables.out and "cannot pin" in variables.err

    admin = server.laptop("admin")
    assert admin.json("fsck") == []
    assert admin.json("backup", admin.folder / "backup")["gaps"] == []
    assert "alice" in admin.run("user", "list").out
    assert "skopeo" in admin.run("doctor").out
    admin.run("logout")
    app.run("delete", "--yes")

    commands = set(re.findall(r"^  ([a-z-]+)  ", server.run("--help").out, re.MULTILINE))
    assert commands - alice.used - bob.used - admin.used == set()
    assert not any(server.laptops.glob("*/.local/state"))


def test_a_login_is_private_and_never_falls_back(own_server):
    server = own_server()
    assert f"fingerprint  {server.fingerprint}\n" in server.run("daemon", "status").out
    laptop = server.laptop("admin")
    stored = laptop.folder / ".config/workspaced/servers.json"
    assert stored.stat().st_mode & 0o777 == 0o600
    assert "revoked" in laptop.run("login", server.url, input=b"wrong\n", status=1).err
    assert "https://" in laptop.run("login", "http://localhost", input=b"x", status=1).err
    assert "not logged in" in laptop.run("list", "--server", "localhost:1", status=1).err
    assert laptop.json("list") == []
    assert laptop.json("daemon", "status", "--server", "local", status=1)["running"] is False

    laptop.run("logout")
    assert laptop.token not in stored.read_text()
    env = {"WORKSPACED_SERVER": server.url, "WORKSPACED_TOKEN": laptop.token}
    assert server.fingerprint in laptop.run("list", env=env, status=1).err
    env["WORKSPACED_FINGERPRINT"] = server.fingerprint
    wrong = env | {"WORKSPACED_TOKEN": "wrong"}
    assert "revoked" in laptop.run("exec", "a", "true", env=wrong, status=125).err
    assert "revoked" in laptop.run("import", "-", input=bytes(8 << 20), env=wrong, status=1).err

    laptop.run("daemon", "stop", env=env)
    wait_for(lambda: server.run("daemon", "status", status=None).returncode, "the daemon's end")
    for command in ["list"], ["daemon", "start"], ["daemon", "status"], ["doctor"]:
        assert f"{server.url} did not answer" in laptop.run(*command, env=env, status=1).err
    assert not (laptop.folder / ".local").exists()
    assert env["WORKSPACED_FINGERPRINT"] == server.start().fingerprint

    stored.write_text('{"current": 1}')
    assert "servers.json is damaged" in laptop.run("list", status=1).err


def test_a_token_goes_only_to_a_server_that_is_verified(server, scratch):
    url, ca, heard = impostor(scratch, "200 OK")
    laptop = Laptop(scratch / "laptop", server)
    other = make_certificate(scratch, "other", [])
    pinned = {"WORKSPACED_FINGERPRINT": server.fingerprint}
    for target, trust, complaint in [
        (url, {}, "no CA that is trusted"),
        (url, {"WORKSPACED_CA": str(other)}, "no CA that is trusted"),
        (url.replace("localhost", "127.0.0.1"), {"WORKSPACED_CA": str(ca)}, "another name"),
        (url, pinned, "not the one that is pinned"),
    ]:
        env = {"WORKSPACED_TOKEN": "precious"} | trust
        for command in ["list"], ["exec", "a", "true"], ["ssh-proxy", "a"]:
            assert complaint in laptop.run("--server", target, *command, env=env, status=None).err
    assert "no CA" in laptop.run("login", url, input=b"precious", status=1).err
    assert heard == []
    assert "not workspaced" in laptop.run("login", url, "--ca", ca, input=b"precious", status=1).err
    assert b"Bearer precious" in heard[0]


def test_the_operators_certificate_and_the_systems_authorities(own_server, scratch):
    ca = make_certificate(scratch, "ca", [])
    certificate = make_certificate(scratch, "site", ["localhost"], "ca")
    api = {"certificate": str(certificate), "key": str(certificate.with_suffix(".key"))}
    server = own_server(api=api)
    token = server.run("token", "create").stdout
    laptop = Laptop(scratch / "laptop", server)
    laptop.run("login", server.url, "--ca", ca, input=token)
    assert laptop.json("list") == []
    laptop.run("logout")

    bundle = ["--ro-bind", ca, "/etc/ssl/certs/ca-certificates.crt"]
    laptop.other(
        *["bwrap", "--dev-bind", "/", "/", *bundle, server.program],
        "login",
        server.url,
        input=token,
    )
    pin = ["--fingerprint", "0" * 64]
    argv = ["bwrap", "--dev-bind", "/", "/", *bundle, server.program, "login", server.url, *pin]
    assert "pinned" in laptop.other(*argv, input=token, status=1).err

    server.run("daemon", "stop")
    shutil.copy(scratch / "ca.key", api["key"])
    assert "does not hold the key" in server.run("list", status=1).err


def test_strangers_cannot_hold_the_daemon(own_server):
    server = own_server(api={"max_connections": 8, "login_timeout": "10m"})
    laptop = server.laptop("admin")
    flood = [socket.create_connection(("127.0.0.1", server.port), timeout=60) for _ in range(40)]
    assert all(has_ended(each) for each in flood[:32])
    assert laptop.json("list") == []
    assert server.request(None, "GET", "/v1/workspaces")[0] == 401
    assert server.request(None, "GET", "/v1/ssh/tunnel")[0] == 401
    assert server.request(None, "GET", "/metrics")[0] == 401
    with server.connect() as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 200")
    with server.connect() as connection:
        connection.sendall(b"GET / HTTP/1.1\r\nno colon\r\n\r\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 400")

    server = own_server(api={"login_timeout": "2s"})
    token = server.run("token", "create").out.strip()
    head = "POST /v1/uploads HTTP/1.1\r\nHost: a\r\nContent-Length: 1\r\nAuthorization: Bearer {}\r\n\r\n"
    known = server.connect()
    known.sendall(head.format(token).encode())
    silent = socket.create_connection(("127.0.0.1", server.port), timeout=60)
    with server.connect() as slow, pytest.raises(OSError):
        slow.sendall(b"GET / HTTP/1.1\r\nA: ")
        for _ in range(600):
            slow.sendall(b"a")
            time.sleep(0.1)
    assert has_ended(silent)
    known.sendall(b"x")
    assert known.recv(100).startswith(b"HTTP/1.1 200")


def test_hanging_up_cancels_a_request(server, alice, busybox):
    source = write_project(alice.folder / "slow", postCreateCommand="echo begun; sleep 1000")
    image = write_layout(alice.folder / "slow-oci", busybox)
    up = alice.spawn("up", source, *SMALL, "--image", image)
    read_until(up.stderr.fileno(), b"begun\n", timeout=180)
    up.kill()
    up.wait()
    slow = Workspace(alice, "slow")
    wait_for(lambda: slow.state() == "failed", "the end of the set-up")
    slow.run("delete", "--yes")


def test_the_ssh_host_is_one_that_the_caller_can_use(own_host):
    host = own_host(ssh={"listen": "0.0.0.0:0"})
    run(["unshare", "-rn", host.program, "daemon", "start"], env=host.env)
    (gateway,) = request(host, "GET", "/v1/ssh", headers={"Host": "dev.example.test:7443"})[1]
    assert gateway["host"] == "dev.example.test"


def test_no_request_reads_a_path_of_the_server(server, alice, scratch, busybox):
    image = write_layout(scratch / "oci", busybox)
    admin = server.run("token", "create").out.strip()
    small = {"name": "thief", "cpus": 1, "memory": 256 << 20, "disk": 512 << 20}

    def create(token=alice.token, **order):
        return server.request(token, "POST", "/v1/workspaces", small | order)[1]["error"]["message"]

    for token in alice.token, admin:
        for path in image, "oci:/absent", "docker-archive:/etc/passwd":
            assert "is a path on the server" in create(token, image=path)
    assert "give --image again" in create(image=f"upload:{image}")
    for config in {"image": image}, {"image": f"upload:{image}"}:
        order = {"config_path": "/etc/passwd", "config_text": json.dumps(config)}
        assert "must name an image in a registry" in create(**order)

    links = tar(
        symlink("./index.json", f"{scratch}/oci/index.json"),
        symlink("./blobs", f"{scratch}/oci/blobs"),
        entry(f"./blobs/sha256/../../../../../../../../..{scratch}/planted"),
    )
    upload = server.request(alice.token, "POST", "/v1/uploads", links)[1]["id"]
    assert "index.json: No such file" in create(image="upload:oci:x", image_upload=upload)
    assert not (scratch / "planted").exists()

    stored = server.up("stored", "--image", image)
    answer = server.request(admin, "POST", "/v1/workspaces/stored/rebuild", {})[1]
    assert "is a path on the server" in answer["error"]["message"]
    stored.run("delete", "--yes")


def test_private_images_belong_to_their_owner(
    server, alice, bob, scratch, private_registry, busybox
):
    layout = write_layout(scratch / "oci", busybox, (tar(entry("private", b"1")), "gzip"))
    image = private_registry.push(layout, "team")
    lend = ["--image", image, "--registry-login", private_registry.address]
    refs = lambda: server.ostree("refs", "images/users").out

    def refusal(laptop, name=image):
        return laptop.up("private", "--image", name, status=1).created.err

    unknown = refusal(bob)
    assert "--registry-login" in unknown
    assert "not logged in" in alice.up("private", *lend, status=1).created.err

    private_registry.log_in(server.home.parent / ".docker/config.json")
    carol = server.add_user("carol")
    private_registry.log_in(carol.folder / ".docker/config.json")
    assert refusal(carol) == unknown
    mine = carol.up("private", *lend)
    digest = mine.json("status")["image_digest"]
    mine.log()
    assert files_with_password(server.home) == []
    mine.run("delete", "--yes")
    carol.up("private", "--image", image).run("delete", "--yes")
    server.up("private", "--image", image).run("delete", "--yes")
    assert refusal(bob) == unknown
    assert "--registry-login" in refusal(bob, f"{image}@{digest}")

    assert "carol/names/" in refs() and server.json("usage")["unused_images"] > 0
    server.run("user", "remove", "carol")
    assert "carol/" not in refs()
    server.run("prune", "--images")
    assert refs() == "" and server.json("fsck") == []


def test_a_user_cannot_have_the_server_fetch_from_itself(server, alice, registry, image, busybox):
    assert "egress.registries" in alice.up("near", "--image", image, status=1).created.err
    publish(registry, "near", "1", tarball(files_of("near")))
    asked = []
    port = serve(socket.create_server(("127.0.0.1", 0)), asked.append)
    layout = write_layout(alice.folder / "near-oci", busybox)
    for feature, fix in [
        (f"{registry.address}/near:1", "egress.registries"),
        (f"http://127.0.0.1:{port}/devcontainer-feature-a.tgz", "egress.private"),
    ]:
        source = write_project(alice.folder / "near", features={feature: {}})
        assert fix in alice.up("near", source, "--image", layout, status=1).created.err
    assert asked == []


@pytest.mark.slow
def test_features_and_builds_belong_to_their_owner(
    server, alice, bob, scratch, private_registry, busybox
):
    public = Registry(scratch / "registry")
    try:
        digest = publish(public, "tool", "1", tarball(files_of("tool")))
        feature = f"{private_registry.address}/tool:1"
        flags = ["--preserve-digests", "--src-tls-verify=false", "--dest-tls-verify=false"]
        argv = [
            "skopeo",
            "copy",
            *flags,
            f"docker://{public.address}/tool:1",
            f"docker://{feature}",
        ]
        run(argv, env=private_registry.env)
    finally:
        public.close()

    def up(laptop, feature, *flags, status=0):
        source = write_project(laptop.folder / "built", features={feature: {}})
        shutil.rmtree(laptop.folder / "base", ignore_errors=True)
        image = write_layout(laptop.folder / "base", busybox)
        said = laptop.up("built", source, "--image", image, *flags, status=status).created.err
        laptop.run("delete", "built", "--yes", status=status)
        return said

    lend = ["--registry-login", private_registry.address]
    for laptop in alice, bob:
        private_registry.log_in(laptop.folder / ".docker/config.json")
    assert "Starting a builder VM" in up(alice, feature, *lend)
    assert "Starting a builder VM" not in up(alice, feature)
    for name in feature, f"{private_registry.address}/tool@{digest}":
        assert "--registry-login" in up(bob, name, status=1)
    assert "Starting a builder VM" in up(bob, feature, *lend)
    server.run("prune", "--images")
    assert not (server.home / "user-caches").exists()


def test_a_client_or_a_daemon_that_is_too_old_says_so(server, alice, scratch):
    for versions, complaint in ("0", "too old"), ("900-901", "too new"), ("new", "a version"):
        headers = {"Workspaced-API": versions}
        over_tls = server.request(alice.token, "GET", "/v1/me", headers=headers)[1]
        assert [over_tls] == request(server, "GET", "/v1/me", headers=headers)[1]
        assert complaint in over_tls["error"]["message"]
    for headers in {}, {"Workspaced-API": "2-900"}:
        assert server.request(alice.token, "GET", "/v1/me", headers=headers)[0] == 200

    for versions, complaint in ("0", "upgrade the daemon"), ("900", "upgrade the client"):
        url, ca, heard = impostor(scratch, f"200 OK\r\nWorkspaced-API: {versions}")
        env = {"WORKSPACED_SERVER": url, "WORKSPACED_CA": str(ca), "WORKSPACED_TOKEN": "t"}
        assert complaint in alice.run("list", env=env, status=1).err
        assert complaint in alice.run("exec", "a", "true", env=env, status=125).err
        assert b"Workspaced-API: 1-" in heard[0]
