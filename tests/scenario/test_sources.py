"""What goes into a workspace from the host, and the commits that come back out."""

import json
import socket

import pytest
from harness import run
from servers import Web

TOKEN = "t0ken-of-the-caller"


@pytest.fixture
def git(host):
    def git(folder, *arguments):
        settings = ["user.name=test", "user.email=test@example.test", "protocol.file.allow=always"]
        flags = [word for setting in settings for word in ("-c", setting)]
        return run(["git", "-C", folder, *flags, *arguments], env=host.env).out.strip()

    return git


@pytest.fixture
def commit(git):
    """Commits a file of that name, in a repository that is made if need be."""

    def commit(folder, name):
        folder.mkdir(parents=True, exist_ok=True)
        git(folder, "init", "-b", "main")
        (folder / name).write_text(f"{name}\n")
        git(folder, "add", ".")
        git(folder, "commit", "-m", name)
        return git(folder, "rev-parse", "HEAD")

    return commit


def assert_token_is_nowhere(host, workspace):
    assert TOKEN not in workspace.created.err
    assert workspace.sh(f"grep -rl {TOKEN[:-1]}[r] /workspaces", status=1) == ""
    for file in [*host.home.glob("catalog.db*"), host.home / "daemon.log"]:
        assert TOKEN.encode() not in file.read_bytes()


def test_private_repositories_with_submodules_and_copies(host, name, project, scratch, git, commit):
    web = Web(scratch)
    web.password = TOKEN
    server = f"127.0.0.1:{web.listen(socket.create_server(('127.0.0.1', 0)))}"
    home = scratch / "home"
    for path in ("data/sub/table", "rc", "spare", "withheld/key"):
        (home / path).parent.mkdir(parents=True, exist_ok=True)
        (home / path).write_text(f"{path}\n")
    (home / "data/link").symlink_to(home / "withheld/key")
    (home / ".git-credentials").write_text(f"http://user:{TOKEN}@{server}\n")
    (home / ".gitconfig").write_text("[credential]\nhelper = store\n")

    binds = {"data": "/data", "data/sub": "/sub", "rc": "/home/dev/.rc", "withheld": "/withheld"}
    mounts = [f"type=bind,source=${{localEnv:HOME}}/{a},target={b}" for a, b in binds.items()]
    (scratch / "git").mkdir()
    app = project(remoteUser="dev", mounts=mounts).rename(scratch / "git/app")
    commit(scratch / "git/lib", "library")
    commit(app, "first")
    git(app, "submodule", "add", "../lib")
    commit(app, "second")
    manual = commit(scratch / "git/docs", "manual")
    commit(scratch / "git/docs", "later")

    source = [f"http://{server}/git/app"]
    repo = ["--repo", f"http://user:{TOKEN}@{server}/git/docs#{manual}"]
    copies = ["--copy-in", home / "data", "--copy-in", "rc", "--copy-in", "spare"]
    caller = {"env": {"HOME": str(home)}, "cwd": home}
    workspace = host.up(name, *source, *repo, *copies, **caller)
    assert f"--copy-in {home}/spare: no mount" in workspace.created.err
    assert f"--copy-in {home}/data: no mount" not in workspace.created.err
    assert f"--copy-in {home}/withheld" in workspace.created.err
    assert workspace.sh("cat lib/library /sub/table ~/.rc; ls ../docs; ls /withheld") == (
        "library\ndata/sub/table\nrc\nmanual\n"
    )
    assert workspace.sh("stat -c %U ../docs /data ~/.rc; test ! -e /data/link") == "dev\n" * 3
    assert_token_is_nowhere(host, workspace)
    assert workspace.json("status")["repos"] == [f"http://{server}/git/docs#{manual}"]

    host.up(name, *source, *repo, *copies, **caller)
    assert "--repo differs" in host.up(name, "--repo", app, status=1).created.err
    assert "--copy-in differs" in host.up(name, "--copy-in", app, status=1).created.err

    git(home, "init", "out")
    fetched = workspace.json("fetch", "HEAD", "--repo", "docs", cwd=home / "out")
    assert [ref["commit"] for ref in fetched] == [manual]
    workspace.run("fetch", "--repo", "lib", cwd=home / "out")
    assert git(home / "out", "show", f"workspace/{name}:library") == "library"
    assert "no git repository at /data" in (
        workspace.run("fetch", "--repo", "/data", cwd=home / "out", status=1).err
    )


def test_a_worktree_goes_in_and_its_commits_come_back(host, name, project, scratch, git, commit):
    app = project()
    commit(app, "first")
    git(app, "gc")
    git(app, "remote", "add", "origin", f"https://{TOKEN}@example.test/app")
    git(app, "worktree", "add", "-b", "topic", "../tree")
    (scratch / "tree/staged").touch()
    git(scratch / "tree", "add", "staged")
    workspace = host.up(name, scratch / "tree")
    assert_token_is_nowhere(host, workspace)

    # The image has no git, so the work is done on a copy.
    work = scratch / "work"
    host.run("cp", f"{name}:.", work)
    assert git(work, "status", "--short", "--branch") == "## topic\nA  staged"
    done = commit(work, "done")
    git(work, "config", "uploadpack.packObjectsHook", f"touch {scratch}/ran;")
    git(work, "config", "core.alternateRefsCommand", f"touch {scratch}/ran;")
    host.run("cp", f"{work}/.", f"{name}:.")

    before = git(app, "status", "--short", "--branch"), (app / ".git/config").read_text()
    assert workspace.run("fetch", "topic", cwd=app).out.split() == [
        f"workspace/{name}/topic",
        done[:12],
        "new",
    ]
    workspace.run("stop")
    refs = {ref["branch"]: ref for ref in workspace.json("fetch", cwd=app)}
    assert workspace.state() == "stopped"
    assert sorted(refs) == ["HEAD", "main", "topic"]
    assert refs["topic"]["previous"] == refs["HEAD"]["commit"] == done
    assert git(app, "show", f"{refs['topic']['ref']}:done") == "done"
    assert (git(app, "status", "--short", "--branch"), (app / ".git/config").read_text()) == before
    assert not (scratch / "ran").exists()
    assert "no repository here" in workspace.run("fetch", cwd=scratch, status=1).err


def test_host_hook_in_the_wrong_folder(host, name, project, image):
    source = project(
        initializeCommand="test -f .devcontainer/devcontainer.json && echo A=1 > made.env",
        runArgs=["--env-file", "made.env"],
    )
    workspace = host.up(name, source, "--run-initialize", cwd="/")
    assert workspace.sh("echo $A") == "1\n"

    (source / ".devcontainer/other").mkdir()
    (source / ".devcontainer/other/devcontainer.json").write_text(json.dumps({"image": image}))
    again = host.up(name, source, "--config", ".devcontainer/other", status=1)
    assert "--config differs" in again.created.err


def test_a_refusal_comes_before_anything_is_run(host, name, project):
    source = project(initializeCommand="touch ran", hostRequirements={"gpu": True})
    said = host.up(name, source, "--run-initialize", status=1).created.err
    assert "GPU" in said and "Reading" not in said
    assert not (source / "ran").exists()


def test_plan_takes_the_flags_and_reads_the_files(host, project, scratch):
    source = project(runArgs=["--env-file", "absent.env"], name="${localEnv:USER}")
    (source / ".git").write_text("gitdir: /\n")
    flags = ["--copy-in", source / ".git", "--repo", f"https://{TOKEN}@example.test/lib#v1"]
    plan = host.json("plan", source, *flags, env={"USER": "me"})
    assert plan["configuration"]["name"] == "me"
    assert "/workspaces/lib" in json.dumps(plan) and TOKEN not in json.dumps(plan)
    for part in ("absent.env", "no mount", "leads to no repository"):
        assert part in "\n".join(plan["warnings"])

    for flags, message in [
        (["--copy-in", scratch / "absent"], "cannot read"),
        (["--copy-in", "/dev/null"], "neither a file nor a folder"),
        (["--repo", f"{scratch}#main"], "takes no #REF"),
        (["--repo", "https://example.test/app"], "/workspaces/app"),
    ]:
        assert message in host.run("plan", source, *flags, status=1).err
