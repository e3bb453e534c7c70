"""Images from a real registry, and from files."""

import json
import os
import pty
import tarfile

import pytest
from harness import SMALL, read_until, run
from images import compress, digest, entry, folder, symlink, tar, write_layout
from registry import PASSWORD, USER, Registry, files_with_password

pytestmark = pytest.mark.beside


def test_layers_whiteouts_and_the_image_config(host, name, scratch, registry, busybox):
    lower = tar(entry("data/gone", b"1"), entry("data/kept", b"2"), entry("opaque/old", b"3"))
    upper = tar(entry("data/.wh.gone"), entry("opaque/.wh..wh..opq"), entry("opaque/new", b"4"))
    label = json.dumps([{"remoteEnv": {"FROM_LABEL": "label"}, "onCreateCommand": "touch ~/hook"}])
    config = {"User": "dev", "Labels": {"devcontainer.metadata": label}}
    layout = write_layout(scratch / "oci", busybox, (lower, "gzip"), (upper, "zstd"), config=config)
    workspace = host.up(name, "--image", registry.push(layout, "layered"))
    assert workspace.sh("find /data /opaque -type f | sort; id -Gn; echo $FROM_LABEL; ls ~") == (
        "/data/kept\n/opaque/new\ndev staff\nlabel\nhook\n"
    )


def test_a_known_image_needs_no_registry(host, name, scratch, busybox):
    registry = Registry(scratch / "registry")
    try:
        reference = registry.push(write_layout(scratch / "oci", busybox), "offline")
        host.up(name, "--image", reference).run("delete", "--yes")
    finally:
        registry.close()
    assert reference in host.up(name, "--image", reference, "--pull", status=1).created.err
    assert host.up(name, "--image", reference).sh("echo offline") == "offline\n"


def test_a_layout_by_a_relative_path_and_a_docker_archive(host, name, scratch, registry, busybox):
    layout = write_layout(scratch / "oci", busybox, (tar(entry("mark", b"here")), "gzip"))
    run(["skopeo", "copy", layout, f"docker-archive:{scratch}/image.tar"], env=registry.env)
    for reference in ("oci:oci", "docker-archive:image.tar"):
        workspace = host.up(name, "--image", reference, cwd=scratch)
        assert workspace.sh("cat /mark") == "here"
        workspace.run("delete", "--yes")


def test_each_kind_of_login_to_a_private_registry(own_host, scratch, private_registry, busybox):
    reference = private_registry.push(write_layout(scratch / "oci", busybox), "private")
    host = own_host()
    host.env["PATH"] += f":{scratch}"
    up = lambda status: host.up("private", "--image", reference, "--pull", status=status)
    assert '"docker login"' in up(1).created.err

    config = host.home.parent / ".docker/config.json"
    private_registry.log_in(config)
    up(0).run("delete", "--yes")

    store = scratch / "docker-credential-test"
    answer = json.dumps({"Username": USER, "Secret": PASSWORD})
    store.write_text(f"#!/bin/sh\ngrep -qx {private_registry.address} && echo '{answer}'\n")
    config.write_text(json.dumps({"auths": {private_registry.address: {}}, "credsStore": "test"}))
    assert '"docker login"' in up(1).created.err
    store.chmod(0o755)
    workspace = up(0)
    config.unlink()

    private_registry.log_in(scratch / "config.json")
    for name, path in ("DOCKER_CONFIG", scratch), ("REGISTRY_AUTH_FILE", scratch / "config.json"):
        workspace.run("delete", "--yes")
        host.run("daemon", "stop")
        host.run("daemon", "start", env={name: str(path)})
        workspace = up(0)

    workspace.log()
    assert files_with_password(host.home) == []
    workspace.sh(f"echo {PASSWORD} >/leak")
    workspace.checkpoint()
    workspace.log()
    assert any(path.endswith(".filez") for path in files_with_password(host.home))


def test_a_missing_image(host, name, registry):
    error = host.up(name, "--image", f"{registry.address}/absent:1", status=1).created.err
    assert f"{registry.address}/absent:1" in error.splitlines()[-1]
    assert name not in host.names()


def test_a_layer_that_the_registry_changed(host, name, scratch, registry, busybox):
    layer = tar(entry("file", b"honest"))
    reference = registry.push(write_layout(scratch / "oci", busybox, (layer, "gzip")), "tampered")
    stored = registry.blob_file(digest(compress(layer, "gzip")))
    content = bytearray(stored.read_bytes())
    content[4] ^= 1  # the time in the gzip header, so that only the digest can tell
    stored.write_bytes(content)
    assert "digest" in host.up(name, "--image", reference, status=1).created.err.lower()
    assert name not in host.names()


def test_tar_entries_stay_inside_the_image(host, name, scratch, busybox):
    outside = scratch / "outside"
    outside.mkdir()
    (outside / "secret").write_text("host")
    hostile = tar(
        folder(str(outside).lstrip("/")),
        entry(f"{outside}/absolute", b"1"),
        entry(f"../../../../../../..{outside}/climbed", b"2"),
        symlink("door", str(outside)),
        entry("door/through-link", b"3"),
        symlink("up", "../../../.."),
        entry("up/above", b"4"),
    )
    workspace = host.up(name, "--image", write_layout(scratch / "oci", busybox, (hostile, "gzip")))
    assert workspace.sh(f"cat {outside}/* /above") == "1234"
    assert os.listdir(outside) == ["secret"]
    workspace.run("delete", "--yes")

    theft = tar(entry("stolen", type=tarfile.LNKTYPE, linkname=f"{outside}/secret"))
    layout = write_layout(scratch / "theft", busybox, (theft, "gzip"))
    assert "stolen" in host.up(name, "--image", layout, status=1).created.err


def test_a_bar_is_drawn_only_on_a_terminal(host, name, scratch, registry, busybox):
    def reference(mark):
        layer = tar(entry(mark, os.urandom(1 << 20)))
        return registry.push(write_layout(scratch / mark, busybox, (layer, "gzip")), mark)

    plain = host.up(name, "--image", reference("plain"))
    assert "%" not in plain.created.err and "\033" not in plain.created.err
    plain.run("delete", "--yes")

    master, slave = pty.openpty()
    up = host.spawn("up", "--name", name, *SMALL, "--image", reference("drawn"), stderr=slave)
    assert b"] 100% of " in read_until(master, b"Starting the VM")
    assert up.wait(120) == 0
