"""What a config is granted and what it is not, from `plan` to the running workspace."""

import pytest


@pytest.fixture
def source(project, scratch):
    (scratch / "private").mkdir()
    (scratch / "private/key").write_text("key")
    source = project(
        containerEnv={"TOKEN": "${localEnv:TOKEN}", "HIDDEN": "${localEnv:HIDDEN}"},
        remoteEnv={"AUTH": "Bearer ${localEnv:TOKEN}", "WHO": "${localEnv:USER}"},
        runArgs=["--env-file", "cfg/dev.env", "--gpus=all", "-v", f"{scratch}/private:/private"],
        mounts=["type=bind,source=${localWorkspaceFolder}/cfg,target=/ref,readonly"],
        postCreateCommand="mkdir '/tmp/a b'",
        postStartCommand=["mkdir", "/tmp/$c d"],
        forwardPort=[80],
    )
    (source / "cfg").mkdir()
    (source / "cfg/dev.env").write_text("A=1\r\n")
    return source


def test_plan_shows_what_stands_at_each_target(host, source, scratch):
    def rows(*flags):
        return [line.split(None, 1) for line in host.run("plan", source, *flags).out.splitlines()]

    assert [text for label, text in rows() if label == "mount"] == [
        "/private: an empty folder",
        "/ref: the source's ./cfg, read-only",
    ]
    assert ["mount", f"/private: a copy of {scratch}/private"] in rows("--copy-in", scratch)


def test_a_workspace_comes_up_with_only_what_is_granted(host, name, source, scratch):
    host.run("secret", "add", "TOKEN", "--host", "api.example.test", input=b"s3cr3t\n")
    try:
        env = {"TOKEN": "the host's", "HIDDEN": "the host's", "USER": "someone"}
        workspace = host.up(name, source, "--secret", "TOKEN", env=env)
        seen = dict(line.split("=", 1) for line in workspace.sh("env").splitlines())
    finally:
        host.run("secret", "remove", "TOKEN")

    warnings = workspace.created.err
    for part in ["--env HIDDEN", f"--copy-in {scratch}/private", "--gpus", '"forwardPorts"?']:
        assert part in warnings
    assert "TOKEN" not in warnings
    assert seen["TOKEN"] not in ("", "s3cr3t", "the host's") and "${" not in seen["TOKEN"]
    assert seen["AUTH"] == "Bearer " + seen["TOKEN"]
    assert (seen["HIDDEN"], seen["WHO"], seen["A"]) == ("", "someone", "1")
    assert workspace.sh("ls -A /private; ls /tmp; ls /ref") == "$c d\na b\ndev.env\n"
    workspace.sh("touch cfg/new && test -e /ref/new && ! touch /ref/other")
