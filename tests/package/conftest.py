import json
import os
import shutil
import tempfile
from pathlib import Path

import images
import pytest
from harness import ROOT, run, wait_for
from server import Server, own_cgroup


def pytest_addoption(parser):
    parser.addoption(
        "--compile",
        action="store_true",
        help="compile the package as a release is, and do not pack build/prefix",
    )


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    server = item.funcargs.get("server")
    if report.failed and server is not None and server.keeper is not None:
        report.sections.append(("journal", server.log()))


@pytest.fixture(scope="session")
def folder():
    if os.getuid() != 0 or own_cgroup() is None:
        pytest.skip("running systemd in a clean root takes root, and a cgroup2 to write to")
    path = Path(tempfile.mkdtemp(prefix="workspaced-package-"))
    path.chmod(0o755)
    yield path
    shutil.rmtree(path)


@pytest.fixture(scope="session")
def build_package(request, folder):
    compiles = request.config.getoption("--compile")
    flags = [] if compiles else ["--folder", folder / "deb", "--installed", ROOT / "build/prefix"]

    def build(version):
        argv = [ROOT / "packaging/build-deb", "--version", version, *flags]
        env = os.environ | {"DPKG_DEB_COMPRESSOR_TYPE": "none"}
        return Path(run(argv, env=env, timeout=1800).out.strip())

    return build


@pytest.fixture(scope="session")
def package(build_package):
    return build_package("1")


@pytest.fixture(scope="session")
def server(folder, package):
    """It has what the package depends on, two accounts, an image, and a guest system to copy."""
    tarball = run([ROOT / "tests/package/build-root", package], timeout=1800).out.strip()
    server = Server(
        folder / "root", tarball, (ROOT / "build/prefix/lib/workspaced/guest").resolve()
    )
    try:
        server.boot()
        server.sh("useradd -m alice; useradd -m bob")
        config = {"Env": ["PATH=/bin"]}
        images.write_layout(folder / "tiny", (images.busybox_layer(), "gzip"), config=config)
        server.put(folder, "tiny", to="/srv")
        yield server
    finally:
        server.close()


@pytest.fixture(scope="session")
def pulled_image(server):
    """The name of that image in a registry on the server's loopback."""
    config = {
        "version": 0.1,
        "storage": {"inmemory": {}},
        "http": {"addr": "127.0.0.1:5000"},
    }
    server.put("/usr/bin", "docker-registry", to="/srv")
    server.run("tee", "/srv/registry.yml", input=json.dumps(config).encode())
    server.run("systemd-run", "/srv/docker-registry", "serve", "/srv/registry.yml")
    name = "127.0.0.1:5000/tiny:1"
    push = ["skopeo", "copy", "--dest-tls-verify=false", "oci:/srv/tiny", f"docker://{name}"]
    wait_for(lambda: server.run(*push, status=None).returncode == 0, "the registry")
    return name
