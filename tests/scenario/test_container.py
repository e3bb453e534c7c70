"""What a config asks of the running container: mounts, the probe, entrypoints and waitFor."""

import json

import images
import pytest
from harness import wait_for

PROFILE = b'PATH="/bin"\necho a banner\nexport FROM_PROFILE=1 BOTH=profile PATH="$PATH:/opt/tool"\n'


@pytest.fixture(scope="module")
def rich_image(stage, busybox, registry):
    layer = images.tar(
        images.entry("etc/profile", PROFILE),
        images.entry("etc/localtime", b"UTC"),
        images.folder("cache", uid=1000, gid=1000),
        images.entry("cache/seed", b"from the image\n", uid=1000),
    )
    config = {
        "Env": ["PATH=/image/bin:/bin"],
        "Entrypoint": ["sh", "-c"],
        "Cmd": ['echo "$(id -un) $PWD $C" >>/tmp/booted; exec sleep 9999'],
        "WorkingDir": "/cache",
        "Labels": {"devcontainer.metadata": json.dumps({"entrypoint": "echo first >>/tmp/booted"})},
    }
    layout = images.write_layout(stage / "with-command", busybox, (layer, ""), config=config)
    return registry.push(layout, "with-command:1")


def test_mounts_are_on_the_disk_and_history_names_them_as_they_are_seen(
    host, project, name, rich_image
):
    mounts = [
        "source=cache,target=/cache",
        "source=modules,target=${containerWorkspaceFolder}/node_modules",
        "source=above,target=/workspaces",
        "source=parts,target=/home,volume-subpath=one",
        "type=tmpfs,target=/fast",
        "type=bind,source=/elsewhere/.gitconfig,target=/home/dev/.gitconfig",
        "type=bind,source=/etc/localtime,target=/etc/localtime",
        "type=bind,source=/elsewhere/.ssh,target=/home/dev/.ssh",
    ]
    arguments = ["--add-host=db.internal:198.18.0.2", "--sysctl=net.core.somaxconn=777"]
    source = project(image=rich_image, remoteUser="dev", mounts=mounts, runArgs=arguments)
    (source / "node_modules").mkdir()
    (source / "node_modules/from-the-host").touch()
    workspace = host.up(name, source)

    assert workspace.sh("cat /cache/seed /etc/localtime") == "from the image\nUTC"
    assert workspace.sh("ls -A . node_modules ~").split() == [
        *[".:", ".devcontainer", "node_modules"],
        *["/home/dev:", ".ssh", "node_modules:"],
    ]
    assert workspace.sh("cat /proc/sys/net/core/somaxconn; ls /.workspaced") == "777\n"
    assert "198.18.0.2" in workspace.sh("ping -c1 db.internal || true")

    written = ["/cache/new", "/home/dev/.ssh/authorized_keys", "/workspaces/app/node_modules/new"]
    workspace.sh(f"touch /fast/gone {' '.join(written)}", "--user", "root")
    changes = workspace.diff()
    changes.pop("/tmp/booted", None)
    assert changes == dict.fromkeys(written, "added")
    assert [finding["path"] for finding in workspace.json("audit", status=3)] == [written[1]]
    assert workspace.run("show", "latest", "/cache/seed").out == "from the image\n"

    workspace.run("stop")
    assert workspace.sh(f"ls {' '.join(written)} /fast").split() == [*written, "/fast:"]
    workspace.run("rollback", "created", "--keep", "/cache/new")
    assert workspace.sh("ls /cache node_modules").split() == [
        "/cache:",
        "new",
        "seed",
        "node_modules:",
    ]


def test_the_probe_and_the_command_of_an_image(host, project, name, rich_image):
    source = project(
        image=rich_image,
        overrideCommand=False,
        containerUser="dev",
        containerEnv={"C": "container"},
        remoteEnv={"BOTH": "remote"},
        postCreateCommand="echo export FROM_HOOK=1 >~/.profile",
    )
    workspace = host.up(name, source)
    shown = workspace.sh('echo "$FROM_PROFILE $FROM_HOOK $BOTH $PATH"')
    assert shown == "1 1 remote /image/bin:/bin:/opt/tool\n"
    wait_for(lambda: workspace.is_running("sleep 9999"), "the command")
    assert workspace.sh("cat /tmp/booted") == "first\ndev /cache container\n"

    workspace.run("stop")
    wait_for(lambda: workspace.is_running("sleep 9999"), "the command")
    assert workspace.sh("cat /tmp/booted") == "first\ndev /cache container\n" * 2


def test_image_without_a_metadata_label(host, name, scratch, busybox):
    image = images.write_layout(scratch / "oci", busybox, config={"Labels": {"team": "x"}})
    workspace = host.up(name, "--image", image)
    assert workspace.sh("id -un") == "root\n" and "label" not in workspace.created.err


def test_no_probe_and_no_command(host, project, name, rich_image):
    workspace = host.up(name, project(image=rich_image, userEnvProbe="none"))
    wait_for(lambda: workspace.sh("cat /tmp/booted", status=None), "the entrypoint")
    assert workspace.sh('echo "[$FROM_PROFILE]"; cat /tmp/booted') == "[]\nfirst\n"


def test_what_is_not_waited_for_goes_on_in_the_background(host, project, name):
    source = project(
        waitFor="onCreateCommand",
        onCreateCommand="mkfifo /tmp/create /tmp/start /tmp/attach",
        postCreateCommand="cat /tmp/create >/tmp/created",
        postStartCommand="cat /tmp/start",
        postAttachCommand="cat /tmp/attach >>/tmp/attached",
    )
    workspace = host.up(name, source)
    assert "egress.setup applies to all that runs in it" in workspace.created.err
    assert workspace.state() == "creating"
    workspace.sh("echo go >/tmp/create")
    wait_for(lambda: workspace.json("status")["set_up"], "the set-up")
    assert workspace.run("show", "created", "/tmp/created").out == "go\n"
    workspace.checkpoint()
    workspace.sh("echo go >/tmp/start")

    def attach(word):
        workspace.sh(f"echo {word} >/tmp/attach")
        wait_for(lambda: not workspace.is_running("cat /tmp/attach"), "postAttachCommand")

    attach("up")
    workspace.run("ssh", input=b"exit\n")
    attach("login")
    assert workspace.sh("cat /tmp/attached") == "up\nlogin\n"


def test_host_requirements_count_within_the_limits(own_host, project):
    host = own_host(limits={"cpus": 1, "memory": "256M", "disk": "40G"})
    source = project(hostRequirements={"cpus": 4, "memory": "8gb", "storage": "36gb"})
    warnings = host.run("up", source).err
    status = host.json("status", "app")
    assert (status["cpus"], status["memory"], status["disk"]) == (1, 256 << 20, 36 << 30)
    assert "hostRequirements.cpus asks for 4, and the workspace has 1" in warnings
    assert "hostRequirements.memory asks for 8192M, and the workspace has 256M" in warnings
    assert "storage" not in warnings
    assert "limits.cpus" in host.run("update", "app", "--cpus", "2", status=1).err


@pytest.mark.slow
def test_what_warms_the_emulator_can_change_nothing(host, name, scratch, busybox):
    """It runs the image's cat, and only beside a second processor."""
    script = b"#!/bin/sh\necho x > /tmp/written; mkdir /tmp/made; while :; do :; done\n"
    layer = images.tar(images.entry("usr/bin/cat", script, mode=0o755))
    workspace = host.up(
        name, "--image", images.write_layout(scratch / "image", busybox, (layer, "")), "--cpus", "2"
    )
    assert workspace.sh("sleep 3; ls -A /tmp") == ""
    assert "did not shut down cleanly" not in workspace.run("stop").err
