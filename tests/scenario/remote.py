"""A server that serves TLS on loopback, and machines from which it is used. Neither sees the
other's files."""

import http.client
import json
import shlex
import socket
import ssl

from harness import Host, run


def hiding(folder):
    return ["bwrap", "--dev-bind", "/", "/", "--tmpfs", folder]


class Server(Host):
    def __init__(self, folder, prefix, api=None, **settings):
        super().__init__(
            folder / "server", prefix, api={"listen": "127.0.0.1:0"} | (api or {}), **settings
        )
        self.laptops = folder / "laptops"
        self.laptops.mkdir()

    def start(self):
        argv = [*hiding(self.laptops), self.program, "daemon", "start"]
        api = json.loads(run([*argv, "--json"], env=self.env).out)["api"]
        self.fingerprint = api["fingerprint"]
        self.port = int(api["listen"].rsplit(":", 1)[1])
        self.url = f"https://localhost:{self.port}"
        return self

    def add_user(self, user, *flags):
        self.run("user", "add", user, *flags)
        return self.laptop(user)

    def laptop(self, user):
        laptop = Laptop(self.laptops / user, self)
        laptop.token = self.run("token", "create", "--user", user).out.strip()
        laptop.run(
            "login", self.url, "--fingerprint", self.fingerprint, input=laptop.token.encode()
        )
        return laptop

    def connect(self):
        """Bare TLS, as a stranger has it."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(self.home / "tls/server.pem")
        plain = socket.create_connection(("127.0.0.1", self.port), timeout=60)
        return context.wrap_socket(plain, server_hostname="localhost")

    def request(self, token, method, path, body=None, headers=None):
        connection = http.client.HTTPConnection("localhost")
        connection.sock = self.connect()
        headers = ({"Authorization": f"Bearer {token}"} if token else {}) | (headers or {})
        connection.request(method, path, json.dumps(body) if type(body) is dict else body, headers)
        response = connection.getresponse()
        return response.status, json.loads(response.read())


class Laptop(Host):
    """It has no state folder, and notes which commands it has run."""

    def __init__(self, folder, server):
        folder.mkdir()
        self.folder = folder
        self.home = folder / ".local"
        self.used = set()
        self.env = server.env | {"HOME": str(folder), "SHELL": "/bin/sh"}
        del self.env["WORKSPACED_HOME"]
        self.enter = [*hiding(server.home.parent), "--die-with-parent"]
        self.program = folder / "workspace"
        words = shlex.join(map(str, [*self.enter, server.program]))
        self.program.write_text(f'#!/bin/sh\nexec {words} "$@"\n')
        self.program.chmod(0o755)

    def run(self, *arguments, **options):
        self.used.add(arguments[0])
        return super().run(*arguments, **options)

    def spawn(self, *arguments, **options):
        self.used.add(arguments[0])
        return super().spawn(*arguments, **options)

    def other(self, *argv, **options):
        """Runs another program on it."""
        return run([*self.enter, *argv], env=self.env, **{"cwd": self.folder} | options)
