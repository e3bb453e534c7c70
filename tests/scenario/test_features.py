"""Features from a folder, a registry and a URL."""

import json
import shutil
import socket
import types

import pytest
from features import files_of, publish, tarball, write_folder
from harness import ROOT, SMALL, Workspace, read_until
from images import compress, digest, write_layout
from servers import Proxy, Web, serve

BUILDER = "Starting a builder VM"
TARBALL = "/devcontainer-feature-web.tgz"

# Its error shows that it was fetched, at the cost of no VM.
BROKEN = files_of("broken") | {"devcontainer-feature.json": '{\n  "entrypoint": 1\n}'}
WAS_FETCHED = 'devcontainer-feature.json:2:17: "entrypoint" must be a string'

# Read now: later the tests may be another user.
EXAMPLE = {
    path.relative_to(ROOT / "examples"): path.read_bytes()
    for path in (ROOT / "examples/features").rglob("*")
    if path.is_file()
}


def write_config(folder, lock=None, **config):
    files = {"devcontainer.json": json.dumps(config)}
    if lock:
        entries = {name: {"integrity": integrity} for name, integrity in lock.items()}
        files["devcontainer-lock.json"] = json.dumps({"features": entries})
    write_folder(folder / ".devcontainer", files)
    return folder


def answer_with(head):
    """A server that gives one answer to everything."""

    def handle(connection):
        connection.recv(65536)
        connection.sendall(head.encode() + b"\r\n\r\n")
        while "Content-Length" not in head:
            connection.sendall(bytes(1 << 20))

    return f"http://127.0.0.1:{serve(socket.create_server(('127.0.0.1', 0)), handle)}"


def redirect_to(url):
    return answer_with(f"HTTP/1.1 302 Found\r\nLocation: {url}\r\nContent-Length: 0")


@pytest.fixture(scope="module")
def web(stage):
    web = Web(stage)
    web.url = f"http://127.0.0.1:{web.listen(socket.create_server(('127.0.0.1', 0)))}"
    return web


@pytest.fixture
def failure(host, name, scratch, image):
    """The error of `up` with one Feature."""

    def up(reference, lock=None, on=host, image=image):
        source = write_config(scratch / "app", lock, features={reference: {}})
        return on.up(name, source, "--image", image, status=1).created.err

    return up


@pytest.fixture(scope="module")
def rich(stage, host, registry, busybox, web):
    """One workspace with every kind of Feature."""
    label = json.dumps({"onCreateCommand": "echo image >>/tmp/hooks"})
    config = {"Env": ["PATH=/bin"], "User": "dev", "Labels": {"devcontainer.metadata": label}}
    image = registry.push(write_layout(stage / "rich", busybox, config=config), "rich")
    space = f"{registry.address}/features"

    base = files_of("base", "mkdir -p /opt/bin; cp tool /opt/bin", legacyIds=["former"])
    base["tool"] = "#!/bin/sh\necho locked"
    locked = publish(registry, "features/base", "1", tarball(base))
    publish(registry, "features/base", "1", tarball(base | {"tool": "#!/bin/sh\necho moved"}))
    top = files_of(
        "top",
        "env >/top.env; id -u >/top.id; cp devcontainer-features.env /top.options\n"
        "mkdir /cache; echo seed >/cache/seed; sleep 1000 &",
        options={"version": {"default": "1"}, "installZsh": {"default": True}},
        dependsOn={f"{space}/base:1": {}},
        containerEnv={"TOOLS": "/opt", "PATH": "${TOOLS}/bin:${PATH}"},
        mounts=[{"type": "volume", "source": "c-${devcontainerId}", "target": "/cache"}],
        entrypoint="echo ${containerWorkspaceFolderBasename} >/tmp/entered",
        onCreateCommand="echo top >>/tmp/hooks",
    )
    publish(registry, "features/top", "latest", compress(tarball(top), "gzip"))
    packed = compress(tarball(files_of("web", installsAfter=[f"{space}/former"])), "gzip")
    web.files[TARBALL] = ("application/gzip", packed)

    source = write_config(
        stage / "rich-app",
        {f"{space}/base:1": locked, web.url + TARBALL: digest(packed)},
        image=image,
        remoteUser="late",
        onCreateCommand="echo config >>/tmp/hooks",
        overrideFeatureInstallOrder=["./windows"],
        features={
            f"{space}/top": {"version": 'a "b" $_CONTAINER_USER_HOME', "odd-one": False},
            web.url + TARBALL: {},
            **{f"./{name}": {} for name in ("a", "bare", "windows", "z")},
        },
    )
    windows = files_of("windows", "exit $STATUS")
    local = {
        "a": files_of("a", 'echo "$_REMOTE_USER_HOME" >/a.home', installsAfter=["./z"]),
        "z": files_of("z", "echo late:x:1001:1001::/home/late:/bin/sh >>/etc/passwd"),
        "bare": files_of("bare") | {"install.sh": "echo bare >>/order"},
        "windows": {k: "\ufeff" + v.replace("\n", "\r\n") for k, v in windows.items()},
    }
    for name, files in local.items():
        write_folder(source / ".devcontainer" / name, files)
    workspace = host.up("rich", source)
    yield types.SimpleNamespace(workspace=workspace, source=source, sh=workspace.sh)
    workspace.run("delete", "--yes")


def test_alphabetical_install_order(rich):
    assert rich.sh("cat /order").split() == ["windows", "bare", "z", "base", "a", "top", "web"]


def test_empty_home_variable(rich):
    assert rich.sh("cat /a.home") == "/home/late\n"


def test_what_a_script_is_given(rich):
    assert set(rich.sh("cat /top.env /top.id /top.options").splitlines()) >= {
        'VERSION=a "b" /home/dev',
        "INSTALLZSH=true",
        "ODD_ONE=false",
        "PATH=/opt/bin:/bin",
        "_CONTAINER_USER=dev",
        "_REMOTE_USER=late",
        "0",
        'INSTALLZSH="true"',
    }
    assert 'has no option "odd-one"' in rich.workspace.created.err


def test_what_a_workspace_is_given(rich):
    script = """echo $PATH ${VERSION-no options}; cat /tmp/hooks /cache/seed
        grep -c ' /cache ' /proc/mounts; until [ -s /tmp/entered ]; do sleep 0.1; done
        cat /tmp/entered; stat -c %U /tmp/entered"""
    assert rich.sh(script).splitlines() == [
        "/opt/bin:/bin no options",
        *["image", "top", "config"],
        *["seed", "1"],
        *["rich-app", "dev"],
    ]
    assert rich.sh("find / -xdev -name 'devcontainer-features*'", "--user", "root") == ""


def test_the_lockfile_beats_a_tag_that_has_moved(rich):
    assert rich.sh("tool") == "locked\n"
    assert "features/top is not in .devcontainer/devcontainer-lock" in rich.workspace.created.err


def test_an_unchanged_config_needs_no_server_and_no_builder(rich, host, name, scratch, web):
    assert BUILDER in rich.workspace.created.err
    web.requests.clear()
    source = shutil.copytree(rich.source, scratch / "copy")
    (source / "unrelated").write_text("changed")
    again = host.up(name, source)
    assert BUILDER not in again.created.err and "Fetching" not in again.created.err
    assert web.requests == []
    assert again.sh("tool") == "locked\n"


def test_a_changed_option_or_file_is_installed_again(rich, host, name, scratch):
    """Each change makes the first script fail, which is quick."""
    for status, file, old, new in [
        (3, "devcontainer.json", b'"./windows": {}', b'"./windows": {"status": 3}'),
        (4, "windows/install.sh", b"exit $STATUS", b"exit 4"),
    ]:
        source = shutil.copytree(rich.source, scratch / str(status))
        path = source / ".devcontainer" / file
        path.write_bytes(path.read_bytes().replace(old, new))
        error = host.up(name, source, status=1).created.err
        assert f"the Feature ./windows: install.sh failed with exit status {status}" in error


def test_a_download_that_stalls_can_be_ended(host, name, scratch, image):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        url = f"http://127.0.0.1:{server.getsockname()[1]}{TARBALL}"
        source = write_config(scratch / "app", image=image, features={url: {}})
        with host.spawn("up", "--name", name, *SMALL, source) as up, server.accept()[0]:
            host.run("delete", name, "--yes", status=None)
            assert up.wait(60) == 1
            assert b"cancelled" in up.stderr.read()


def test_output_is_live_and_a_build_can_be_ended(host, name, scratch, image):
    source = write_config(scratch / "app", image=image, features={"./slow": {}})
    write_folder(source / ".devcontainer/slow", files_of("slow", "echo under way; sleep 1000"))
    before = host.vm_groups()
    with host.spawn("up", "--name", name, *SMALL, source) as up:
        read_until(up.stderr.fileno(), b"under way")
        host.run("delete", name, "--yes", status=None)
        assert up.wait(60) == 1
    assert host.vm_groups() == before


def test_a_script_that_fails_is_named(failure, scratch):
    files = files_of("a") | {"install.sh": "#!/bin/bash -e\n"}
    write_folder(scratch / "app/.devcontainer/a", files)
    error = failure("./a")
    assert "the Feature ./a: install.sh failed with exit status 127" in error
    assert "install.sh needs /bin/bash, which the image lacks" in error


def test_a_local_feature_is_inside_the_source(failure, scratch):
    write_folder(scratch / "outside", BROKEN)
    write_folder(scratch / "app/.devcontainer/inside", BROKEN)
    (scratch / "app/.devcontainer/link").symlink_to(scratch / "outside")
    assert ".devcontainer/inside/" + WAS_FETCHED in failure("./inside")
    assert "out of the source" in failure("./link")
    assert "outside the source" in failure("../../outside")
    assert "devcontainer.json:1:15: cannot get the Feature ./absent" in failure("./absent")


def test_what_a_registry_gives_is_verified(failure, registry, image):
    layer = tarball(files_of("honest"))
    publish(registry, "features/honest", "1", layer)
    honest = f"{registry.address}/features/honest:1"
    registry.blob_file(digest(layer)).write_bytes(layer.replace(b"/order", b"/other"))
    assert "does not match its digest" in failure(honest)
    assert "it has no devcontainer-feature.json" in failure(image)
    assert f"lock.json holds it at {digest(b'')}" in failure(honest, {honest: digest(b"")})


def test_a_tarball_that_differs_from_the_lockfile(failure, web):
    path, packed = "/devcontainer-feature-changed.tgz", tarball(files_of("changed"))
    web.files[path] = ("application/x-tar", packed)
    error = failure(web.url + path, {web.url + path: digest(b"")})
    assert f"its digest is {digest(packed)}, but" in error


def test_what_a_server_may_answer(failure, web):
    web.files["/devcontainer-feature-page.tgz"] = ("text/html", b"<p>Log in</p>" * 100)
    assert "not a sound tar file" in failure(web.url + "/devcontainer-feature-page.tgz")
    assert "status 404" in failure(web.url + "/devcontainer-feature-absent.tgz")
    assert "status 500" in failure(answer_with("HTTP/1.1 500 Endless") + TARBALL)
    assert "larger than 100 MiB" in failure(answer_with("HTTP/1.1 200 Endless") + TARBALL)
    assert "more than 10 times" in failure(redirect_to(TARBALL) + TARBALL)
    web.requests.clear()
    assert "redirects to the host's loopback" in failure(redirect_to(web.url + TARBALL) + TARBALL)
    assert "a plain path" in failure(web.url + "/hello")
    assert web.requests == []


def test_pull_and_prune_make_it_fetch_again(own_host, scratch, image, web):
    host, path = own_host(), "/devcontainer-feature-kept.tgz"
    # A mistake that shows only once the Feature is kept.
    web.files[path] = ("application/x-tar", tarball(files_of("kept", dependsOn={"fish": {}})))
    source = write_config(scratch / "app", image=image, features={web.url + path: {}})

    def fetches(*flags):
        web.requests.clear()
        assert '"fish" cannot name a Feature' in host.up("a", source, *flags, status=1).created.err
        return len(web.requests)

    assert [fetches(), fetches(), fetches("--pull")] == [1, 0, 1]
    host.run("prune", "--images")
    assert fetches() == 1


def test_https_reaches_a_closed_address_only_by_the_operators_word(failure, net):
    net.web.files[TARBALL] = ("application/x-tar", tarball(BROKEN))
    host = net.make_host(setup=["www.example.test", "example.test"])

    def error(url):
        net.web.requests.clear()
        return failure(f"https://{url}{TARBALL}", on=host, image=net.tiny)

    assert WAS_FETCHED in error("www.example.test/redirect/www.example.test")
    assert "certificate" in error("example.test")
    assert "other.example.test leads to" in error("www.example.test/redirect/other.example.test")
    assert len(net.web.requests) == 1


def test_a_tarball_comes_through_the_proxy(failure, net):
    proxy = Proxy(net.namespace.bind(0, "127.0.0.1"), net.web)
    host = net.make_host(setup=["www.example.test:81"], proxy=f"http://127.0.0.1:{proxy.port}")
    for name in ("other", "www"):
        failure(f"https://{name}.example.test:81{TARBALL}", on=host, image=net.tiny)
    assert [request.split()[1] for request in proxy.requests] == ["www.example.test:81"]


@pytest.mark.slow
def test_the_example(host, name, scratch, registry, busybox):
    """On a tiny image that has a user and a label. BuildKit is slow to start when emulated."""
    label = json.dumps([{"remoteEnv": {"FROM_LABEL": "label"}}])
    config = {"User": "dev", "Labels": {"devcontainer.metadata": label}}
    base = registry.push(write_layout(scratch / "oci", busybox, config=config), "example-base")
    for path, data in EXAMPLE.items():
        (scratch / path).parent.mkdir(parents=True, exist_ok=True)
        (scratch / path).write_bytes(data)
    flags = ["--name", name, *SMALL, "--env", f"BASE_IMAGE={base}"]
    up = host.spawn("up", *flags, scratch / "features")
    said = up.communicate(timeout=600)[1]
    assert up.returncode == 0, said
    workspace = Workspace(host, name)
    assert workspace.sh("echo $STAGE $FROM_LABEL; journal; cat /etc/motd").splitlines() == [
        "dev label",
        "The workspace was created",
        "Good morning, dev",
        'Type "journal" to see what has happened here.',
    ]
