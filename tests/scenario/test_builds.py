"""Dockerfiles, on real BuildKit. Starting it is slow, so one project covers much."""

import hashlib
import json
import shutil
import types

import pytest
from harness import SMALL, Host, Workspace, read_until
from images import entry, tar, write_layout
from registry import files_with_password

pytestmark = pytest.mark.beside

BUILD_TIMEOUT = 600
STARTED = "Starting a builder VM"

DOCKERFILE = """# syntax=docker/dockerfile:1
ARG BASE=127.0.0.1:1/base
FROM ${BASE} AS One
ARG WORD
RUN <<END
echo live-$((6 * 7))
echo "$WORD" >/word; ln /word /hard; chown dev /word
END
USER dev

FROM 127.0.0.1:1/other AS unused
RUN false

FROM one AS two
COPY --from=TOOLS /tool /tool
COPY app/ /app/
ENV BUILT=yes
ENTRYPOINT ["sh", "-c", "touch /tmp/booted; exec sleep infinity"]

FROM two AS beyond
COPY . /all
"""


def write(folder, files):
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(content if isinstance(content, str) else json.dumps(content))


@pytest.fixture(scope="module")
def built(stage, host, shared, big_template, busybox, private_registry):
    """A workspace from DOCKERFILE and a Feature, with a daemon of its own."""
    folder = stage / "builds"
    own = Host(folder / "host", stage / "prefix")
    own.borrow_templates(host)
    private_registry.log_in(folder / "host/.docker/config.json")
    label = json.dumps([{"remoteEnv": {"FROM_LABEL": "label"}}])
    base = write_layout(
        folder / "base", busybox, config={"Labels": {"devcontainer.metadata": label}}
    )
    tools = write_layout(folder / "tools", (tar(entry("tool", b"tool\n")), "gzip"))
    digest = json.loads((folder / "tools/index.json").read_text())["manifests"][0]["digest"]
    pinned = f"{private_registry.push(tools, 'tools')}@{digest}"
    args = {"BASE": private_registry.push(base, "base"), "WORD": "two words"}
    config = {
        "build": {"dockerfile": "Dockerfile", "context": "..", "target": "two", "args": args},
        "features": {"./top": {}},
    }
    source = folder / "project"
    write(
        source,
        {
            ".devcontainer/devcontainer.json": config | {"overrideCommand": False},
            ".devcontainer/Dockerfile": DOCKERFILE.replace("TOOLS", pinned).replace(
                "\n", "\r\n", 2
            ),
            ".devcontainer/top/devcontainer-feature.json": {"id": "top", "version": "1.0.0"},
            ".devcontainer/top/install.sh": "#!/bin/sh\necho $BUILT $_REMOTE_USER >/feature\n",
            ".dockerignore": "**/*.log\n!app/kept.log\n",
            "app/main": "main\n",
            "app/kept.log": "",
            "app/debug.log": "",
        },
    )
    try:
        up = own.spawn("up", source, "--name", "built", *SMALL)
        early = read_until(up.stderr.fileno(), b"live-42", BUILD_TIMEOUT).decode()
        late = up.communicate(timeout=BUILD_TIMEOUT)[1].decode()
        assert up.returncode == 0, early + late
        yield types.SimpleNamespace(
            host=own,
            workspace=Workspace(own, "built"),
            source=source,
            config=config,
            early=early,
            late=late,
        )
    finally:
        own.close()
    assert "warning: " not in (own.home / "daemon.log").read_text()


def test_stages_args_target_and_dockerignore(built):
    assert built.workspace.sh("cat /word /tool; ls /app; stat -c '%h %U' /hard; ! [ -e /all ]") == (
        "two words\ntool\nkept.log\nmain\n2 dev\n"
    )


def test_output_comes_while_the_build_runs(built):
    assert STARTED in built.early
    assert "exporting layers" not in built.early and "exporting layers" in built.late


def test_multi_stage_dockerfile_plus_a_feature(built):
    assert built.workspace.sh("cat /feature; id -un; echo $FROM_LABEL") == "yes dev\ndev\nlabel\n"


def test_override_command_false_ignored(built):
    built.workspace.sh("until [ -e /tmp/booted ]; do sleep 0.1; done", "--timeout", "60s")


def test_the_registrys_password_is_in_no_disk_and_no_commit(built):
    built.workspace.log()
    assert list(built.host.home.glob("builders/*/top"))
    assert files_with_password(built.host.home) == []


def test_only_an_edit_of_what_the_build_reads_starts_a_builder(built, scratch):
    source = shutil.copytree(built.source, scratch / "copy")
    write(source, {".devcontainer/devcontainer.json": built.config})
    write(source, {"app/debug.log": "ignored", "README": "unrelated"})
    again = built.host.up("again", source)
    assert STARTED not in again.created.err
    assert again.sh("cat /feature; ls /tmp; ps -o args | grep -c '[i]nfinity'; :") == "yes dev\n0\n"
    again.run("delete", "--yes")

    write(source, {"app/main": "edited"})
    up = built.host.spawn("up", source, "--name", "again", *SMALL)
    read_until(up.stderr.fileno(), STARTED.encode())
    again.run("delete", "--yes")
    assert up.wait(60) == 1
    assert built.host.names() == ["built"] and len(built.host.vm_groups()) == 1


def test_a_rebuild_of_the_same_files_starts_no_builder(built):
    done = built.workspace.run("rebuild")
    assert STARTED not in done.err and "has been changed" not in done.err
    assert built.workspace.sh("cat /word") == "two words\n"


def test_prune_frees_built_images_and_the_builders_cache(built):
    host = built.host
    built.workspace.sh("touch /tmp/later")
    assert "keeps whatever the build copied" in host.run("prune", "built", "base").err
    host.run("prune", "--images")
    assert len(host.ostree("refs", "images/builds").out.split()) == 1
    assert not list(host.home.glob("builders/*"))
    host.run("fsck")

    built.workspace.run("delete", "--yes")
    assert host.json("usage")["unused_images"] > 0
    host.run("prune", "--images")
    assert host.ostree("refs").out == ""


@pytest.mark.slow
def test_a_failing_step_is_quoted_and_leaves_no_workspace(net, scratch):
    """The stage has its image's name, which is that of one on Docker Hub that the store knows."""
    host = net.host
    seed = host.up("seed", "--image", net.tiny)
    name = hashlib.sha256(b"docker://docker.io/library/tiny:latest").hexdigest()
    image = host.ostree("rev-parse", seed.log()[1]["commit"] + "^").out.strip()
    host.ostree("refs", f"--create=images/names/{name}", image)
    seed.run("delete", "--yes")

    build = {"dockerfile": "Dockerfile", "options": ["--pull"]}
    dockerfile = "FROM tiny AS tiny\n\nRUN wget -q http://www.example.test/hello\n"
    write(scratch, {".devcontainer.json": {"build": build}, "Dockerfile": dockerfile})
    machines = host.vm_groups()
    up = host.spawn("up", scratch, "--name", "broken", *SMALL)
    output = up.communicate(timeout=BUILD_TIMEOUT)[1].decode()
    assert up.returncode == 1
    error = output[output.index("Building Dockerfile failed") :]
    assert "Dockerfile:3" in error and "403" in error
    assert "blocked: www.example.test:80; allow with egress.setup" in error
    assert "broken" not in host.names() and host.vm_groups() == machines


@pytest.mark.parametrize(
    "dockerfile, words",
    [
        (None, "there is no .devcontainer/Dockerfile"),
        ("FROM {}/absent", "cannot get the image"),
        ("# syntax={}/absent\nFROM scratch", "cannot get the image"),
    ],
)
def test_what_is_missing_is_named_before_a_builder_starts(
    host, name, scratch, registry, dockerfile, words
):
    write(scratch, {".devcontainer/devcontainer.json": {"build": {"dockerfile": "Dockerfile"}}})
    if dockerfile:
        write(scratch, {".devcontainer/Dockerfile": dockerfile.format(registry.address)})
    error = host.up(name, scratch, status=1).created.err
    assert words in error and STARTED not in error


@pytest.mark.slow
def test_what_one_user_built_serves_no_other(own_host, big_template, image, scratch):
    host = own_host()
    source = scratch / "app"
    dockerfile = f"FROM {image}\nRUN cat /proc/sys/kernel/random/uuid >/stamp"
    config = {"build": {"dockerfile": "Dockerfile"}}
    write(source / ".devcontainer", {"Dockerfile": dockerfile, "devcontainer.json": config})
    tokens = {}
    for user in ["alice", "bob"]:
        host.run("user", "add", user)
        tokens[user] = {"WORKSPACED_TOKEN": host.run("token", "create", "--user", user).out.strip()}

    def stamp(user, name):
        workspace = host.up(name, source, env=tokens[user], timeout=BUILD_TIMEOUT)
        return workspace.sh("cat /stamp", env=tokens[user])

    assert stamp("alice", "app") == stamp("alice", "again") != stamp("bob", "app")
