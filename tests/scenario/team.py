"""A daemon with several users."""

from api import Caller
from harness import Workspace, run


class Member(Caller):
    """A user with a token and an SSH key. The local account, which is an admin, makes all three."""

    def __init__(self, team, name, *flags):
        host = team.host
        host.run("user", "add", name, *flags)
        super().__init__(host, host.run("token", "create", "--user", name).out.strip())
        self.team = team
        self.name = name
        self.key = team.make_key(name)
        self.fingerprint = host.run("key", "add", f"{self.key}.pub", "--user", name).out.strip()

    def up(self, name):
        """Gives the workspace as the local account sees it."""
        return self.host.up(f"{self.name}/{name}", "--image", self.team.image)

    def bound_to(self, workspace, **settings):
        token = self.call("POST", "/v1/tokens", {"workspace": workspace} | settings)
        return Caller(self.host, token["token"])


class Team:
    def __init__(self, host, image):
        self.host = host
        self.image = image
        self.folder = host.home.parent
        self.admin_token = host.run("token", "create").out.strip()

    def add(self, name, *flags):
        return Member(self, name, *flags)

    def workspace(self, name):
        return Workspace(self.host, name)

    def make_key(self, name):
        run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", name, "-f", self.folder / name])
        return self.folder / name

    def ssh_options(self, key, workspace):
        """For ssh, scp and sftp on a laptop that has only the address and the host key."""
        gateway = Caller(self.host, self.admin_token).call("GET", "/v1/ssh")
        (self.folder / "hosts").write_text(f"server {gateway['host_key']}\n")
        options = {
            "UserKnownHostsFile": self.folder / "hosts",
            "HostKeyAlias": "server",
            "BatchMode": "yes",
            "IdentitiesOnly": "yes",
            "IdentityAgent": "none",
            "IdentityFile": key,
            "HostName": gateway["host"],
            "Port": gateway["port"],
            "User": workspace,
        }
        return ["-F", "/dev/null", *(f"-o{name}={value}" for name, value in options.items())]
