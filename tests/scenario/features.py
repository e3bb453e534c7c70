"""Features, as folders, tarballs and artifacts in a registry."""

import http.client
import json

from images import digest, entry, tar

# What each script starts with, so that the order can be read afterwards.
SCRIPT = "#!/bin/sh\nset -e\necho {id} >>/order\n{script}\n"


def files_of(id, script="", **properties):
    return {
        "devcontainer-feature.json": json.dumps({"id": id, "version": "1.0.0"} | properties),
        "install.sh": SCRIPT.format(id=id, script=script),
    }


def write_folder(path, files):
    path.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (path / name).write_bytes(text.encode())


def tarball(files):
    return tar(*[entry(f"./{name}", text.encode()) for name, text in files.items()])


def publish(registry, name, tag, layer):
    """As `devcontainer features publish` does. Gives the manifest's digest."""

    def send(method, path, body=b"", kind="application/octet-stream"):
        connection = http.client.HTTPConnection(registry.address)
        connection.request(method, path, body, {"Content-Type": kind})
        answer = connection.getresponse()
        assert answer.status in (201, 202), answer.read()
        connection.close()
        return answer.headers["Location"]

    def blob(data, kind):
        send("PUT", f"{send('POST', f'/v2/{name}/blobs/uploads/')}&digest={digest(data)}", data)
        return {"mediaType": kind, "digest": digest(data), "size": len(data)}

    manifest = {
        "schemaVersion": 2,
        "mediaType": "application/vnd.oci.image.manifest.v1+json",
        "config": blob(b"", "application/vnd.devcontainers"),
        "layers": [blob(layer, "application/vnd.devcontainers.layer.v1+tar")],
    }
    text = json.dumps(manifest).encode()
    send("PUT", f"/v2/{name}/manifests/{tag}", text, manifest["mediaType"])
    return digest(text)
