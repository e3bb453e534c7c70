"""A network of the tests' own: a namespace with nothing but loopback, and a DNS server on it.

In it the tests can have ports 80 and 443, and no mistake can send a packet anywhere.
"""

import socket
import subprocess
import sys
import threading

from harness import run

SERVERS = "127.0.0.2"

# Runs inside, and hands out listening sockets, so that the servers can run in the tests' process.
KEEPER = """
import fcntl, socket, struct, subprocess, sys
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 0x41))  # SIOCSIFFLAGS: up
subprocess.check_call(["mount", "--bind", sys.argv[1], "/etc/resolv.conf"])
control = socket.socket(fileno=0)
while request := control.recv(100).split():
    with socket.socket(type=int(request[0])) as made:
        made.bind((request[1], int(request[2])))
        socket.send_fds(control, [b"."], [made.fileno()])
"""


class Namespace:
    def __init__(self, folder):
        (folder / "resolv.conf").write_text("nameserver 127.0.0.1\n")
        self.control, inner = socket.socketpair(type=socket.SOCK_SEQPACKET)
        argv = ["unshare", "-rnm", sys.executable, "-c", KEEPER, folder / "resolv.conf"]
        self.keeper = subprocess.Popen(argv, stdin=inner)
        inner.close()
        self.asked = []
        dns = self.bind(53, "127.0.0.1", socket.SOCK_DGRAM)
        threading.Thread(target=self.serve_dns, args=[dns], daemon=True).start()

    def bind(self, port, address=SERVERS, kind=socket.SOCK_STREAM):
        self.control.send(f"{int(kind)} {address} {port}".encode())
        made = socket.socket(fileno=socket.recv_fds(self.control, 1, 1)[1][0])
        if kind == socket.SOCK_STREAM:
            made.listen(512)
        return made

    def serve_dns(self, server):
        """Names that start with "rebind" are the host's own loopback; "absent" ones do not exist."""
        while True:
            query, peer = server.recvfrom(512)
            labels, at = [], 12
            while query[at]:
                labels.append(query[at + 1 : at + 1 + query[at]].decode())
                at += 1 + query[at]
            name = ".".join(labels)
            self.asked.append(name)
            is_absent = name.startswith("absent")
            has_answer = query[at + 1 : at + 3] == b"\0\1" and not is_absent
            reply = query[:2] + bytes([0x85, 0x80 + 3 * is_absent, 0, 1, 0, has_answer, 0, 0, 0, 0])
            reply += query[12 : at + 5]
            if has_answer:
                reply += b"\xc0\x0c\0\1\0\1\0\0\0\0\0\4"
                reply += socket.inet_aton("127.0.0.1" if name.startswith("rebind") else SERVERS)
            server.sendto(reply, peer)

    def start_daemon(self, host):
        enter = ["nsenter", "-t", self.keeper.pid, "-U", "-n", "-m", "--preserve-credentials"]
        run([*enter, host.program, "daemon", "start"], env=host.env)

    def close(self):
        self.control.close()
        self.keeper.wait()
