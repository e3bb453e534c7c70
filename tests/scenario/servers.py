"""The servers that workspaces talk to in the network tests."""

import base64
import gzip
import hashlib
import http.server
import json
import queue
import socket
import ssl
import subprocess
import threading

from harness import run


def serve(listener, handle):
    """Calls handle(connection) on a thread for each connection. Gives the port."""

    def guard(connection):
        with connection:
            try:
                handle(connection)
            except OSError:
                pass

    def accept():
        while True:
            threading.Thread(target=guard, args=[listener.accept()[0]], daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    return listener.getsockname()[1]


def echo(connection):
    while data := connection.recv(65536):
        connection.sendall(data)
    connection.sendall(b"|end")


def make_certificate(folder, name, hosts, issuer=None):
    """With no issuer, it is a CA. Gives the path of the certificate, beside which is the key."""
    argv = [
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "ec",
        "-pkeyopt",
        "ec_paramgen_curve:P-256",
        "-nodes",
        "-subj",
        f"/CN={name}",
        "-keyout",
        f"{name}.key",
        "-out",
        f"{name}.crt",
    ]
    if issuer:
        argv += [
            "-CA",
            f"{issuer}.crt",
            "-CAkey",
            f"{issuer}.key",
            "-addext",
            "basicConstraints=CA:FALSE",
            "-addext",
            "subjectAltName=" + ",".join(f"DNS:{host}" for host in hosts),
        ]
    run(argv, cwd=folder)
    return folder / f"{name}.crt"


class Web:
    """One site, on any number of ports. It keeps each request that it gets."""

    def __init__(self, folder):
        self.folder = folder
        self.files = {}
        self.requests = []
        self.events = queue.Queue()
        self.password = None

    def listen(self, listener, certificate=None):
        def handle(connection):
            if certificate:
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                context.load_cert_chain(certificate, certificate.with_suffix(".key"))
                connection = context.wrap_socket(connection, server_side=True)
            with connection:
                Handler(connection, ("", 0), self)

        return serve(listener, handle)


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *arguments):
        pass

    def pieces(self):
        left = int(self.headers.get("Content-Length", 0))
        while left and (piece := self.rfile.read1(min(left, 65536))):
            left -= len(piece)
            yield piece
        while "Transfer-Encoding" in self.headers and (size := int(self.rfile.readline(), 16)):
            yield self.rfile.read(size + 2)[:-2]
        if "Transfer-Encoding" in self.headers:
            self.rfile.readline()

    def reply(self, body, status=200, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.send_header(
            "Transfer-Encoding" if body is None else "Content-Length",
            "chunked" if body is None else len(body),
        )
        self.end_headers()
        if body and self.command != "HEAD":
            self.wfile.write(body)

    def chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def do_GET(self):
        self.server.requests.append((self.path, self.headers, self.connection))
        action = getattr(self, "serve_" + self.path.split("/")[1], None)
        if action:
            action()
        elif self.path in self.server.files:
            kind, body = self.server.files[self.path]
            self.reply(body, Content_Type=kind)
        else:
            list(self.pieces())
            self.reply(b"", 404)

    do_HEAD = do_POST = do_PUT = do_GET

    def serve_hello(self):
        self.reply(b"hello\n")

    def serve_echo(self):
        """Gives the credentials back in every way that a careless server might."""
        given = self.headers.get("Authorization", "")
        plain = base64.b64decode(given[6:]).decode() if given.startswith("Basic") else given
        self.reply(None, X_Echo=given, X_Plain=plain)
        for byte in json.dumps([given, plain, base64.b64encode(b"x" + plain.encode()).decode()]):
            self.chunk(byte.encode())
        self.chunk(b"")

    def serve_gzip(self):
        self.reply(gzip.compress(self.headers["Authorization"].encode()), Content_Encoding="gzip")

    def serve_redirect(self):
        self.reply(b"", 302, Location="https://" + self.path.split("/", 2)[2])

    def serve_events(self):
        self.reply(None, Content_Type="text/event-stream")
        while event := self.server.events.get():
            self.chunk(event)
        self.chunk(b"")

    def serve_upload(self):
        digest = hashlib.sha256()
        for piece in self.pieces():
            digest.update(piece)
            self.server.uploaded = getattr(self.server, "uploaded", 0) + len(piece)
        self.reply(digest.hexdigest().encode())

    def serve_socket(self):
        self.wfile.write(
            b"HTTP/1.1 101 Switching\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n"
        )
        self.close_connection = True
        while data := self.rfile.read1(65536):
            self.wfile.write(data)

    def serve_git(self):
        body = b"".join(self.pieces())
        expected = base64.b64encode(f"user:{self.server.password}".encode()).decode()
        if self.headers["Authorization"] != f"Basic {expected}":
            return self.reply(b"", 401, WWW_Authenticate='Basic realm="git"')
        path, _, query = self.path.partition("?")
        env = {
            "PATH": "/usr/bin",
            "GIT_PROJECT_ROOT": self.server.folder,
            "GIT_HTTP_EXPORT_ALL": "1",
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "REQUEST_METHOD": self.command,
            "REMOTE_USER": "user",
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        output = subprocess.check_output(["git", "http-backend"], input=body, env=env)
        head, _, content = output.partition(b"\r\n\r\n")
        self.reply(content, Content_Type=head.decode().rpartition("Content-Type: ")[2])


class Proxy:
    """An HTTP proxy that answers each tunnel itself, with the site."""

    def __init__(self, listener, web):
        self.requests = []
        self.web = web
        self.port = serve(listener, self.handle)

    def handle(self, connection):
        request = b""
        while not request.endswith(b"\r\n\r\n"):
            request += connection.recv(1)
        self.requests.append(request.decode())
        if b":81 " in request:
            return connection.sendall(b"HTTP/1.1 407 Who are you\r\n\r\n")
        connection.sendall(b"HTTP/1.1 200 Connected\r\n\r\n")
        Handler(connection, ("", 0), self.web)


def connect(port):
    return socket.create_connection(("127.0.0.1", port), timeout=60)
