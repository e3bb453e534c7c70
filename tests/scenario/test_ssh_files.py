"""sftp, scp, rsync and git, to an image that has none of them."""

import os
import shlex

import pytest
from harness import run

pytestmark = pytest.mark.beside


@pytest.fixture
def data(scratch):
    (scratch / "tree/sub").mkdir(parents=True)
    (scratch / "tree/sub/a b").write_bytes(os.urandom(300_000) + b"\r\n")
    (scratch / "tree/sub/a b").chmod(0o751)
    return scratch / "tree"


def assert_same(tree, copy):
    run(["diff", "-r", tree, copy])
    assert (copy / "sub/a b").stat().st_mode & 0o777 == 0o751


def use_git(ssh, target, scratch):
    """A repository is copied in, cloned from there, and pushed to."""
    env = {"PATH": "/usr/bin", "GIT_SSH_COMMAND": shlex.join(map(str, ssh))}

    def git(*words):
        author = ["-c", "user.name=Test", "-c", "user.email=test@example.test"]
        return run(["git", *author, *words], env=env, cwd=scratch).out

    git("init", "--bare", "-b", "main", "served.git")
    run(["scp", *ssh[1:], "-r", scratch / "served.git", f"{target}:"])
    git("init", "-b", "main", "tree")
    git("-C", "tree", "add", ".")
    git("-C", "tree", "commit", "-m", "first")
    git("-C", "tree", "push", f"{target}:~/served.git", "main")
    git("clone", f"ssh://{target}/home/dev/served.git", "cloned")
    assert git("-C", "cloned", "rev-parse", "HEAD") == git("-C", "tree", "rev-parse", "HEAD")


def test_each_client_works_as_the_remote_user_and_leaves_nothing_else(
    host, name, project, ssh, data, scratch
):
    workspace = host.up(name, project(remoteUser="dev"))
    target = f"{name}.workspace"
    workspace.sh("! which scp && ! which rsync && ! which git && test ! -e /usr/lib")
    copiers = {
        "/home/dev/new": ["scp", *ssh[1:], "-rp"],
        "/home/dev/old": ["scp", "-O", *ssh[1:], "-rp"],
        "/home/dev/synced": ["rsync", "-az", "-e", shlex.join(map(str, ssh))],
    }
    for place, copier in copiers.items():
        slash = "/" * (copier[0] == "rsync")
        back = scratch / os.path.basename(place)
        run([*copier, f"{data}{slash}", f"{target}:{place}"])
        run([*copier, f"{target}:{place}{slash}", back])
        assert_same(data, back)
        refused = run([*copier, data / "sub/a b", f"{target}:/etc/"], status=None)
        assert refused.returncode != 0 and "Permission denied" in refused.err

    batch = b"pwd\nrename new renamed\nln -s renamed link\nls -l link/sub\n-get absent\n"
    done = run(["sftp", *ssh[1:], "-b", "-", target], input=batch, cwd=scratch)
    assert "directory: /home/dev\n" in done.out and " 300002 " in done.out
    assert "not found" in done.err
    use_git(ssh, target, scratch)

    assert workspace.sh("stat -c %U ~/renamed ~/old ~/synced") == "dev\n" * 3
    assert all(path.startswith("/home/dev/") for path in workspace.diff())
    assert "ssh: (SFTP)" in [each["message"] for each in workspace.log().values()]


def test_a_user_who_is_only_a_number_and_the_images_own_programs(
    host, name, project, ssh, data, scratch
):
    workspace = host.up(name, project(remoteUser="4321:4321"))
    target = f"{name}.workspace"
    for mode in ["-s", "-O"]:
        run(["scp", mode, *ssh[1:], "-rp", data, f"{target}:in{mode}"])
    assert workspace.sh("stat -c %u in-s in-O") == "4321\n" * 2

    workspace.sh("printf '#!/bin/sh\\necho own' > /bin/rsync; chmod +x /bin/rsync", "--user", "0")
    assert run([*ssh, target, "rsync --server ."]).out == "own\n"
