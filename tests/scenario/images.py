"""Tiny images, made from the host's static busybox."""

import gzip
import hashlib
import io
import json
import subprocess
import tarfile
from pathlib import Path

BUSYBOX = Path("/bin/busybox")
PASSWD = b"root:x:0:0::/root:/bin/sh\ndev:x:1000:1000::/home/dev:/bin/sh\n"
GROUP = b"root:x:0:\ndev:x:1000:\nstaff:x:50:dev\n"


def entry(name, data=b"", **fields):
    info = tarfile.TarInfo(name)
    info.size = len(data)
    for field, value in fields.items():
        setattr(info, field, value)
    return info, data


def folder(name, **fields):
    return entry(name, **{"type": tarfile.DIRTYPE, "mode": 0o755} | fields)


def symlink(name, target):
    return entry(name, type=tarfile.SYMTYPE, linkname=target)


def tar(*entries):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as archive:
        for info, data in entries:
            archive.addfile(info, io.BytesIO(data))
    return out.getvalue()


def busybox_layer():
    applets = subprocess.check_output([BUSYBOX, "--list"], text=True).split()
    return tar(
        *[folder(name) for name in ("etc", "home", "root", "usr", "usr/bin")],
        symlink("bin", "usr/bin"),
        folder("tmp", mode=0o1777),
        folder("home/dev", uid=1000, gid=1000),
        entry("etc/passwd", PASSWD),
        entry("etc/group", GROUP),
        entry("usr/bin/busybox", BUSYBOX.read_bytes(), mode=0o755),
        *[symlink(f"usr/bin/{name}", "busybox") for name in applets if name != "busybox"],
    )


def digest(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


def compress(data, method):
    if method == "":
        return data
    if method == "zstd":
        return subprocess.check_output(["zstd", "-q"], input=data)
    return gzip.compress(data, 1, mtime=0)


def write_layout(path, *layers, config=None):
    """Each layer is a tar file and "gzip", "zstd" or "". Gives the image's reference."""
    (path / "blobs/sha256").mkdir(parents=True)

    def blob(data, kind):
        (path / "blobs/sha256" / digest(data)[7:]).write_bytes(data)
        media_type = f"application/vnd.oci.image.{kind}"
        return {"mediaType": media_type, "digest": digest(data), "size": len(data)}

    description = {
        "architecture": "amd64",
        "os": "linux",
        "config": config or {},
        "rootfs": {"type": "layers", "diff_ids": [digest(data) for data, _ in layers]},
    }
    manifest = {
        "schemaVersion": 2,
        "mediaType": "application/vnd.oci.image.manifest.v1+json",
        "config": blob(json.dumps(description).encode(), "config.v1+json"),
        "layers": [
            blob(compress(data, how), f"layer.v1.tar+{how}".rstrip("+")) for data, how in layers
        ],
    }
    top = blob(json.dumps(manifest).encode(), "manifest.v1+json")
    (path / "index.json").write_text(json.dumps({"schemaVersion": 2, "manifests": [top]}))
    (path / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')
    return f"oci:{path}"
