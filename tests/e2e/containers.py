"""Tiny container images, and a real registry to keep them in."""

import contextlib
import gzip
import hashlib
import io
import json
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

from e2e.archives import member
from harness import wait_for

OCI = "application/vnd.oci.image"


def file(name, data=b"", mode=0o644, **attributes):
    return member(name, tarfile.REGTYPE, size=len(data), mode=mode, **attributes), data


def link(name, target, kind=tarfile.SYMTYPE, **attributes):
    return member(name, kind, linkname=target, **attributes), b""


def directory(name, mode=0o755, **attributes):
    return member(name, tarfile.DIRTYPE, mode=mode, **attributes), b""


def tar(*entries):
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w") as archive:
        for item, data in entries:
            archive.addfile(item, io.BytesIO(data))
    return output.getvalue()


def busybox():
    """The entries of a layer with a shell. Its usual commands are built in."""
    program = Path(shutil.which("busybox")).read_bytes()
    return file("bin/busybox", program, 0o755), link("bin/sh", "busybox")


def digest(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


def zstd(data):
    return subprocess.run(["zstd"], input=data, capture_output=True, check=True).stdout


COMPRESSORS = {"": bytes, "+gzip": lambda data: gzip.compress(data, 1), "+zstd": zstd}


class Container:
    """Each layer is a tar. Other keywords go into the configuration, such as Env."""

    def __init__(self, *layers, architecture="amd64", compression="+gzip", **config):
        self.layers = layers
        self.blobs = {}
        rootfs = {"type": "layers", "diff_ids": [digest(layer) for layer in layers]}
        self.platform = {"architecture": architecture, "os": "linux"}
        self.config = json.dumps({**self.platform, "config": config, "rootfs": rootfs}).encode()
        self.manifest = {
            "schemaVersion": 2,
            "mediaType": f"{OCI}.manifest.v1+json",
            "config": self.add_blob("config.v1+json", self.config),
            "layers": [
                self.add_blob(f"layer.v1.tar{compression}", COMPRESSORS[compression](layer))
                for layer in layers
            ],
        }

    def add_blob(self, kind, data):
        self.blobs[digest(data)] = data
        return {"mediaType": f"{OCI}.{kind}", "digest": digest(data), "size": len(data)}

    def add_manifest(self):
        described = self.add_blob("manifest.v1+json", json.dumps(self.manifest).encode())
        return {**described, "platform": self.platform}

    def oci_archive(self, *more, beside=None):
        """`beside` is an image for another platform, which comes first in their index."""
        manifest = self.add_manifest()
        if beside:
            index = {"schemaVersion": 2, "manifests": [beside.add_manifest(), manifest]}
            manifest = self.add_blob("index.v1+json", json.dumps(index).encode())
            self.blobs.update(beside.blobs)
        return tar(
            file("oci-layout", b'{"imageLayoutVersion": "1.0.0"}'),
            file("index.json", json.dumps({"schemaVersion": 2, "manifests": [manifest]}).encode()),
            *(file(blob_path(name), data) for name, data in self.blobs.items()),
            *more,
        )

    def old_docker_archive(self):
        layers = {f"{digest(layer)[7:]}/layer.tar": layer for layer in self.layers}
        return tar(
            *(file(name, layer) for name, layer in layers.items()),
            file("config.json", self.config),
            docker_manifest("config.json", list(layers)),
        )

    def new_docker_archive(self):
        """As from Docker 25 on: an OCI archive that also has Docker's manifest."""
        layers = [blob_path(layer["digest"]) for layer in self.manifest["layers"]]
        return self.oci_archive(docker_manifest(blob_path(digest(self.config)), layers))


def blob_path(name):
    return "blobs/" + name.replace(":", "/")


def docker_manifest(config, layers):
    manifest = [{"Config": config, "RepoTags": ["app:1"], "Layers": layers}]
    return file("manifest.json", json.dumps(manifest).encode())


def import_image(api, name, archive, **options):
    return api.call("PUT", "/v1/images/archive", params={"name": name}, content=archive, **options)


def image_names(api):
    return [image["name"] for image in api.call("GET", "/v1/images")["images"]]


class Registry:
    """Debian's docker-registry on a loopback port, for one user."""

    USERNAME, PASSWORD = "builder", "correct horse"
    BCRYPT = "$2b$04$2lkr9aoSIyy4eOD3vKDQ7e0hEfWihKVNCXLWORo69NpMdiwz/DkgW"

    def __init__(self, directory):
        self.directory = directory

    @contextlib.contextmanager
    def running(self):
        users, settings, log = (self.directory / name for name in ("users", "settings", "log"))
        users.write_text(f"{self.USERNAME}:{self.BCRYPT}\n")
        settings.write_text(json.dumps({
            "version": "0.1",
            "http": {"addr": "127.0.0.1:0"},
            "storage": {"filesystem": {"rootdirectory": str(self.directory / "data")}},
            "auth": {"htpasswd": {"realm": "tests", "path": str(users)}},
        }))
        with log.open("w") as output, subprocess.Popen(
            ["docker-registry", "serve", settings], stdout=output, stderr=output
        ) as server:
            try:
                self.address = wait_for(
                    lambda: re.search(r"listening on ([\d.:]+)", log.read_text()), "the registry"
                )[1]
                yield self
            finally:
                server.kill()

    def push(self, container, name, *options):
        """Gives the reference."""
        archive = self.directory / "pushed.tar"
        archive.write_bytes(container.oci_archive())
        subprocess.run(
            ["skopeo", "--insecure-policy", "copy", "--quiet", "--dest-tls-verify=false", *options,
             f"--dest-creds={self.USERNAME}:{self.PASSWORD}", f"oci-archive:{archive}",
             f"docker://{self.address}/{name}"],
            check=True,
        )
        return f"{self.address}/{name}"
