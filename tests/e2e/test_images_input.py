"""Archives and registries as input: their forms, their faults, and what they must not reach."""

import contextlib
import gzip
import http.server
import itertools
import os
import shutil
import socket
import sqlite3
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from e2e.archives import member
from e2e.containers import (
    Container, Registry, blob_path, digest, directory, file, image_names, import_image, link, tar,
    zstd,
)
from harness import BUILD, ROOT, Daemon, refused, wait_for

LIMIT_MB = 16
SETTINGS = {"Env": ["A=1"], "WorkingDir": "/app"}


def tiny(**options):
    return Container(tar(file("a", b"1")), tar(file("b", b"2")), **SETTINGS, **options)


class Bystander:
    """A port on loopback that nothing must connect to."""

    def __init__(self):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.listener.setblocking(False)
        self.port = self.listener.getsockname()[1]

    def assert_undisturbed(self):
        with self.listener, pytest.raises(BlockingIOError):
            self.listener.accept()


class Impostor(http.server.ThreadingHTTPServer):
    """A registry that answers as the test says: `answer(path)` gives status, headers and body."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def handle(self):
            with contextlib.suppress(ConnectionError):
                if self.rfile.peek(1).startswith(b"G"):
                    super().handle()

        def do_GET(self):
            status, headers, body = self.server.answer(self.path)
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    def __init__(self):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.address = f"127.0.0.1:{self.server_port}"

    def hang(self):
        """Gives events: that a pull is waiting, and one that lets it go."""
        reached, released = threading.Event(), threading.Event()

        def answer(path):
            reached.set()
            released.wait()
            return 404, {}, b""

        self.answer = answer
        return reached, released


@pytest.fixture
def bystander():
    bystander = Bystander()
    yield bystander
    bystander.assert_undisturbed()


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    with Registry(tmp_path_factory.mktemp("registry")).running() as registry:
        yield registry


@pytest.fixture(scope="module")
def impostor():
    with Impostor() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def importer(registry, impostor):
    with_tls = registry.address.replace("127.0.0.1", "localhost")
    named = f"http://{registry.address},http://{impostor.address},{with_tls}"
    with Daemon(private_registries=named, image_limit_mb=LIMIT_MB) as daemon:
        yield daemon


def assert_nothing_is_left(daemon):
    for name in image_names(daemon.api)[1:]:
        daemon.api.call("DELETE", f"/v1/images/{name}")
    wait_for(lambda: not list(daemon.state.glob("imports/*")), "the scratch files to go")


@pytest.fixture
def api(importer):
    yield importer.api
    assert_nothing_is_left(importer)


def pull(api, reference, **fields):
    return api.call("POST", "/v1/images/pull", {"name": "app", "reference": reference, **fields})


def log_in(registry):
    return {"username": registry.USERNAME, "password": registry.PASSWORD}


FORMS = {
    "oci": lambda: tiny().oci_archive(),
    "oci with zstd layers": lambda: tiny(compression="+zstd").oci_archive(),
    "oci in zstd": lambda: zstd(tiny(compression="").oci_archive()),
    "old docker": lambda: tiny().old_docker_archive(),
    "old docker in gzip": lambda: gzip.compress(tiny().old_docker_archive()),
    "new docker": lambda: tiny(compression="").new_docker_archive(),
    "new docker with gzipped layers": lambda: tiny().new_docker_archive(),
}


@pytest.mark.parametrize("form", FORMS)
def test_an_archive_of_any_form_is_imported(api, form):
    image = import_image(api, "app", FORMS[form]())
    assert (image["cwd"], image["env"], image["source"]) == ("/app", ["A=1"], None)
    assert api.call("GET", "/v1/images/app") == image == api.call("GET", "/v1/images")["images"][1]


def test_of_several_platforms_ours_is_taken(api):
    ours, other = tiny(), Container(tar(file("c")), architecture="arm64")
    assert import_image(api, "app", ours.oci_archive(beside=other))["env"] == ["A=1"]


def with_flipped_bit():
    container = tiny(compression="")
    name = digest(container.layers[0])
    container.blobs[name] = container.blobs[name].replace(b"1\0\0", b"3\0\0", 1)
    return container.oci_archive()


def without_a_layer():
    container = tiny()
    del container.blobs[container.manifest["layers"][1]["digest"]]
    return container.oci_archive()


BROKEN = {
    "empty": (lambda: b"", "damaged"),
    "text": (lambda: b"FROM node:22\n" * 100, "not a tar"),
    "plain files": (lambda: tar(file("a")), "holds no image"),
    "truncated": (lambda: tiny().old_docker_archive()[:5000], "damaged"),
    "truncated gzip": (lambda: gzip.compress(tiny().oci_archive())[:-100], "damaged"),
    "flipped bit": (with_flipped_bit, "Digest did not match"),
    "missing layer": (without_a_layer, "no such file"),
    "layer that is no tar": (lambda: Container(b"x" * 2000).oci_archive(), "cannot unpack"),
    "foreign": (lambda: tiny(architecture="arm64").oci_archive(), "for linux/arm64"),
    "bad env": (lambda: Container(tar(file("a")), Env=["A"]).oci_archive(), "Env[0]"),
}


@pytest.mark.parametrize("fault", BROKEN)
def test_a_broken_archive_is_refused_with_its_cause(api, fault):
    make, cause = BROKEN[fault]
    with refused("invalid_request", cause):
        import_image(api, "app", make())
    assert image_names(api) == ["default"]


def test_an_image_whose_files_pass_the_limit_is_refused(api):
    with refused("too_large", "image-limit-mb"):
        import_image(api, "app", Container(tar(file("a", bytes(LIMIT_MB + 1 << 20)))).oci_archive())


def test_a_layer_is_not_expanded_to_its_end(api):
    """Its digest is wrong, which would be the complaint if all of it were read."""
    megabytes = 4000
    container = tiny()
    header = member("zeros", tarfile.REGTYPE, size=megabytes << 20).tobuf()
    layer = gzip.compress(header) + gzip.compress(bytes(1 << 20)) * (megabytes + 1)
    container.manifest["layers"][1] = container.add_blob("layer.v1.tar+gzip", layer)
    with refused("too_large", "image-limit-mb"):
        import_image(api, "app", container.oci_archive())


def test_an_upload_past_the_limit_is_refused(api):
    megabytes = [bytes(1 << 20)] * (LIMIT_MB + 1)
    for body in (b"".join(megabytes), iter(megabytes)):
        with refused("too_large", "image-limit-mb"):
            import_image(api, "app", body)


def test_a_layers_paths_never_lead_to_the_host(api, tmp_path):
    tmp_path.chmod(0o777)
    (tmp_path / "kept").write_text("the host's")
    layers = [
        tar(link("out", str(tmp_path)), file("out/written"), file(f"../../..{tmp_path}/climbed"),
            (member("null", tarfile.CHRTYPE, devmajor=1, devminor=3), b"")),
        tar(file("out/.wh.kept"), file(f"{tmp_path}/absolute"), directory("closed", 0),
            file("closed/inside")),
    ]
    import_image(api, "app", Container(*layers).oci_archive())
    assert os.listdir(tmp_path) == ["kept"]

    with refused("invalid_request", "cannot unpack"):
        stolen = tar(link("stolen", str(tmp_path / "kept"), tarfile.LNKTYPE))
        import_image(api, "thief", Container(stolen).oci_archive())


def test_a_blob_cannot_be_a_link_to_a_file_of_the_host(api, tmp_path):
    container = tiny()
    name = container.manifest["layers"][0]["digest"]
    (tmp_path / "layer").write_bytes(container.blobs.pop(name))
    with refused("invalid_request", "cannot read the OCI archive"):
        import_image(api, "app", container.oci_archive(link(blob_path(name), f"{tmp_path}/layer")))


def test_a_foreign_layer_is_not_fetched(api, bystander):
    container = tiny()
    layer = container.manifest["layers"][0]
    layer["urls"] = [f"http://127.0.0.1:{bystander.port}/layer"]
    del container.blobs[layer["digest"]]
    with refused("invalid_request"):
        import_image(api, "app", container.oci_archive())


def test_names_are_checked_and_a_repeat_gets_the_first_answer(api):
    archive = tiny().oci_archive()
    for name in ("", "App", "img_abc", "../a", "a" * 64):
        with refused("invalid_request", "name"):
            import_image(api, name, archive)

    keyed = {"headers": {"Idempotency-Key": "first import"}}
    assert import_image(api, "app", archive, **keyed) == import_image(api, "app", archive, **keyed)
    for options in ({}, {"headers": {"Idempotency-Key": "second import"}}):
        with refused("name_taken"):
            import_image(api, "app", archive, **options)


@pytest.mark.parametrize("packages", [[], ["-o"], ["a b"], ["bash-"], ["./x.deb"], ["at;id"]])
def test_only_package_names_are_built(api, packages):
    with refused("invalid_request", "packages"):
        api.call("POST", "/v1/images/build", {"name": "app", "packages": packages})


@pytest.mark.parametrize("form", ["oci", "v2s2"])
def test_an_image_is_pulled_with_the_callers_credentials(api, importer, registry, form):
    reference = registry.push(tiny(), f"team/app:{form}", f"--format={form}")
    with refused("invalid_request", "unauthorized"):
        pull(api, reference)
    image = pull(api, reference, **log_in(registry))
    assert (image["source"], image["cwd"], image["env"]) == (reference, "/app", ["A=1"])
    kept = [importer.log, *importer.state.glob("db/cairn.*")]
    assert not any(registry.PASSWORD.encode() in path.read_bytes() for path in kept)


def test_a_failed_pull_names_its_cause(api, registry):
    with refused("invalid_request", "manifest unknown"):
        pull(api, f"{registry.address}/absent", **log_in(registry))
    with refused("invalid_request", "for linux/riscv64"):
        pull(api, registry.push(tiny(architecture="riscv64"), "foreign"), **log_in(registry))
    with refused("invalid_request", "HTTP response to HTTPS client"):
        pull(api, registry.address.replace("127.0.0.1", "localhost") + "/app")
    with refused("invalid_request", "in a registry"):
        pull(api, "oci:/srv/layout")


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_registry_on_the_host_must_be_named_by_the_operator(api, bystander, host):
    with refused("invalid_request", "private-registries"):
        pull(api, f"{host}:{bystander.port}/app")


# The second is a name for the same address, by which a pull asks its proxy.
@pytest.mark.parametrize("host", ["127.0.0.1", "loopback.invalid"])
def test_a_registry_cannot_send_a_pull_on_to_the_host(api, impostor, bystander, host):
    elsewhere = f"http://{host}:{bystander.port}/"
    for status, header, value in [
        (307, "Location", elsewhere), (401, "WWW-Authenticate", f'Bearer realm="{elsewhere}"')
    ]:
        impostor.answer = lambda path: (status, {header: value}, b"")
        with refused("invalid_request", str(bystander.port)):
            pull(api, f"{impostor.address}/app")


def test_a_workspace_makes_a_few_images_at_once(api, importer, impostor):
    _, released = impostor.hang()
    with ThreadPoolExecutor() as pool:
        for _ in range(4):
            pool.submit(pull, api, f"{impostor.address}/app")
        try:
            wait_for(lambda: len(list(importer.state.glob("imports/*"))) == 4, "four pulls")
            with refused("concurrency_limit"):
                import_image(api, "fifth", tiny().oci_archive())
        finally:
            released.set()


def test_a_shutdown_ends_a_pull(api, importer, impostor):
    reached, released = impostor.hang()
    with ThreadPoolExecutor() as pool:
        pulling = pool.submit(pull, api, f"{impostor.address}/app")
        reached.wait(60)
        importer.stop()
        released.set()
        with refused("no_capacity", "shutting down"):
            pulling.result()
    assert not list(importer.state.glob("imports/*"))
    importer.start()


def test_a_daemon_that_dies_in_an_import_leaves_nothing(api, importer):
    for count in itertools.count(1):
        importer.arm_fault(count, "kill")
        with contextlib.suppress(httpx.TransportError):
            import_image(api, "app", tiny().oci_archive())
        if not importer.disarm_fault():
            break
        importer.kill()
        importer.start()
        assert not list(importer.state.glob("imports/*"))
        assert_nothing_is_left(importer)
        wait_for(lambda: not importer.packs(), "the unfinished pack to be collected")
    assert count > 1 and image_names(api) == ["default", "app"]


def test_an_older_database_keeps_its_default_image():
    database = sqlite3.connect(":memory:")
    first, second, third = sorted(ROOT.glob("migrations/*.sql"))[:3]
    database.executescript(f"""PRAGMA foreign_keys = ON; {first.read_text()} {second.read_text()}
        INSERT INTO images VALUES ('img_old', 'default', 'recipe', 7);
        INSERT INTO booted_images VALUES (1, 'img_old', 'machine', 8);
        BEGIN; {third.read_text()} COMMIT;
        INSERT INTO booted_images VALUES (2, 'img_old', 'machine', 9);""")
    assert database.execute("SELECT id, kind, checkpoint FROM images").fetchall() == [
        ("img_old", "default", 7)
    ]


@pytest.mark.skipif(os.geteuid() != 0, reason="all the other tests then run without root")
def test_a_daemon_without_root_pulls_and_tidies_up(registry, monkeypatch):
    daemon = Daemon(user="nobody", private_registries=f"http://{registry.address}")
    monkeypatch.setenv("HOME", str(daemon.scratch))
    (daemon.scratch / "programs").mkdir()
    for path in BUILD.iterdir():
        if path.is_file():
            shutil.copy(path, daemon.scratch / "programs")
    daemon.program = daemon.scratch / "programs/cairnd"

    closed = Container(tar(directory("closed", 0, uid=7), file("closed/inside", b"1", 0, uid=7)))
    with daemon:
        pull(daemon.api, registry.push(closed, "closed"), **log_in(registry))
        assert_nothing_is_left(daemon)
