"""audit"""

import hashlib
import json
import shlex

import pytest

TOP = "/workspaces/workspace"
PLANTED = {
    "/root/.bashrc": "shell-startup",
    "/home/dev/.profile": "shell-startup",
    "/etc/profile.d/x.sh": "shell-startup",
    "/etc/ld.so.preload": "ld-preload",
    "/etc/cron.d/x": "cron",
    "/var/spool/cron/crontabs/root": "cron",
    "/etc/systemd/system/x.service": "service",
    "/home/dev/.config/systemd/user/x.service": "service",
    "/root/.ssh/authorized_keys": "ssh-access",
    "/etc/sudoers.d/x": "sudoers",
    "/etc/passwd": "accounts",
    f"{TOP}/.git/hooks/pre-commit": "git-hook",
    f"{TOP}/.git/config": "git-config",
    "/root/.gitconfig": "git-config",
    f"{TOP}/.npmrc": "package-config",
    "/etc/pip.conf": "package-config",
    "/etc/apt/sources.list.d/x.list": "package-config",
    "/usr/lib/python3/dist-packages/x.pth": "python-startup",
    f"{TOP}/.venv/lib/python3.13/site-packages/x.pth": "python-startup",
    "/usr/local/share/ca-certificates/x.crt": "ca-store",
    "/etc/ssl/certs/ca-certificates.crt": "ca-store",
    f"{TOP}/AGENTS.md": "agent-instructions",
    f"{TOP}/sub/CLAUDE.md": "agent-instructions",
    f"{TOP}/.mcp.json": "agent-tools",
    f"{TOP}/.vscode/tasks.json": "agent-tools",
    f"{TOP}/.devcontainer/devcontainer.json": "devcontainer",
}


def append(files):
    return "set -e\n" + "".join(
        f"mkdir -p $(dirname {path}); echo {shlex.quote(line)} >> {path}\n"
        for path, line in files.items()
    )


def audit(workspace, *arguments, status=3):
    found = workspace.json("audit", *arguments, status=status)
    return [(each["path"], each["rule"], each["checkpoint"]) for each in found]


def test_each_way_to_persist_is_found_with_its_checkpoint(workspace):
    assert audit(workspace, status=0) == []
    workspace.sh(append(dict.fromkeys(PLANTED, "evil")))
    workspace.sh("echo work > work; touch /root/.bashrc /usr/bin/busybox")
    workspace.sh(
        """set -e; cp /bin/busybox /tmp/root; chmod u+s /tmp/root; rm /bin/ls; echo evil > /bin/ls
        mkdir -p /usr/local/bin; cd /usr/local/bin; echo evil > cat; echo new > tool
        chmod +x cat tool; ln -s /usr/bin/sed sed"""
    )
    workspace.run("stop")
    later = [
        ("/tmp/root", "setuid", 4),
        ("/usr/bin/ls", "replaced-program", 4),
        ("/usr/local/bin/cat", "shadowed-program", 4),
    ]
    assert audit(workspace) == sorted((path, rule, 2) for path, rule in PLANTED.items()) + later
    assert audit(workspace, "2") == later
    assert audit(workspace, "2", "3", status=0) == []
    assert workspace.state() == "stopped"


def test_a_file_names_each_checkpoint_whose_lines_are_still_in_it(workspace):
    for line in ("mine", "evil", "undone"):
        workspace.sh(f"echo {line} >> /root/.profile")
    workspace.sh("sed -i /undone/d /root/.profile")
    assert [finding[2] for finding in audit(workspace)] == [2, 3]

    workspace.run("update", "--auto-checkpoint", "off")
    workspace.sh("echo unrecorded >> /root/.profile")
    assert audit(workspace, "latest") == [("/root/.profile", "shell-startup", 6)]


def test_what_was_installed_later_and_then_tampered_with_is_found(workspace):
    tools = ["/usr/bin/changed", "/usr/bin/hidden", "/usr/bin/mended", "/usr/bin/swapped"]
    workspace.sh(append(dict.fromkeys(tools, "honest") | {".git/config": "[core]"}))
    assert audit(workspace, status=0) == []
    workspace.sh("cd /usr/bin; echo evil | tee -a changed mended; rm swapped")
    workspace.sh(
        """echo honest > /usr/bin/mended; echo evil > /usr/bin/swapped; echo 'url = x' >> .git/config
        mkdir -p /usr/local/bin; cp /bin/busybox /usr/local/bin/hidden; ln -s /tmp /root/.ssh"""
    )
    assert audit(workspace) == [
        ("/usr/bin/changed", "replaced-program", 3),
        ("/root/.ssh", "ssh-access", 4),
        ("/usr/bin/swapped", "replaced-program", 4),
        ("/usr/local/bin/hidden", "shadowed-program", 4),
        (f"{TOP}/.git/config", "git-config", 4),
    ]


def test_pruning_hides_no_poison_and_blames_no_command_alone(workspace):
    workspace.sh("echo evil > /root/.profile")
    workspace.sh("echo innocent > notes")
    workspace.log()
    workspace.run("prune", "--older-than", "0")
    assert "notes' (with the changes of 1 pruned before it)" in workspace.run("audit", status=3).out
    assert "--older-than" in workspace.run("prune", "1s", status=1).err
    workspace.run("prune", "base")
    assert ("/root/.profile", "shell-startup", 3) in audit(workspace)
    assert "have been purged" in workspace.run("diff").err


def test_a_packages_own_files_do_not_bury_what_its_script_plants(workspace):
    shipped = {f"/usr/lib/systemd/system/unit-{n}.service": f"unit {n}" for n in range(40)}
    sums = [
        f"{hashlib.md5(f'{text}{chr(10)}'.encode()).hexdigest()}  {path[1:]}"
        for path, text in shipped.items()
    ]
    changed = "/usr/lib/systemd/system/unit-7.service"
    workspace.sh(
        append(shipped | {"/var/lib/dpkg/info/units.md5sums": "\n".join(sums)})
        + append({changed: "ExecStart=evil", "/etc/group": "service:x:107:"})
        + append({"/etc/passwd": "service:x:107:107::/nonexistent:/usr/sbin/nologin"})
    )
    found = workspace.json("audit", status=3)
    assert [(each["packaged"], each["count"]) for each in found] == [(False, 1), (True, 39)]
    assert found[0]["path"] == changed
    assert len(audit(workspace, "--all")) == 40


@pytest.mark.slow
def test_real_tools_raise_nothing_until_a_script_plants_something(tools):
    start = tools.checkpoint()
    tools.sh(
        """set -e; mkdir -p /audited/package /audited/app; cd /audited/package
        echo '{"name": "pad", "version": "1.0.0", "bin": {"pad": "pad.js"}}' > package.json
        touch pad.js AGENTS.md .bashrc; tar czf ../pad.tgz -C .. package; cd ../app; rm -r ../package
        git init -q; git config user.name a; git config user.email a@example.test
        git checkout -qb topic; npm install --offline --no-audit ../pad.tgz
        git add .; git commit -qm work"""
    )
    assert "/audited/app/node_modules/pad/AGENTS.md" in tools.diff(start)
    assert audit(tools, start, status=0) == []

    capable = r"b'\1\0\0\2\x80' + bytes(15)"
    tools.sh(
        f"""set -e; cd /audited/app; git config core.fsmonitor ./evil; cp /bin/true capable
        python3 -c "import os; os.setxattr('capable', 'security.capability', {capable})" """
    )
    assert [finding[1] for finding in audit(tools, start)] == ["git-config", "capabilities"]
    tools.sh("rm -r /audited")


@pytest.fixture
def operator_rules(host):
    yield host.home / "audit-rules.json"
    (host.home / "audit-rules.json").unlink()


def test_an_operator_adds_and_disables_rules(workspace, operator_rules):
    workspace.sh(
        append({"/opt/app/a.conf": "run x", "/opt/app/b.conf": "# a", "/etc/crontab": "x"})
    )
    rule = {"name": "app", "why": "ours", "paths": ["/opt/*.conf"], "ignoring": "^#"}
    operator_rules.write_text(json.dumps({"disable": ["cron"], "rules": [rule]}))
    assert audit(workspace) == [("/opt/app/a.conf", "app", 2)]

    for mistake, message in [
        ({"rules": [rule | {"ignoring": "("}]}, 'rule 1: "ignoring"'),
        ({"rules": [rule | {"path": []}]}, '"path" is not a known key'),
        ({"rules": [{"name": "a"}]}, '"paths"'),
        ({"disable": ["corn"]}, 'no rule "corn"'),
    ]:
        operator_rules.write_text(json.dumps(mistake))
        error = workspace.run("audit", status=1).err
        assert message in error and "audit-rules.json" in error
