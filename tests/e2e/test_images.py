"""Sandboxes made from imported images, built ones and templates."""

import contextlib
import shutil
import sqlite3
import struct
import tarfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import daemon_on_copy
from e2e.archives import contents, export, manifest, pack, put
from e2e.containers import Container, busybox, directory, file, image_names, import_image, link, tar
from e2e.machines import await_status, in_background, refusal
from harness import BUILD, Api, refused, wait_for
from test_cli_support import Cairn

NET_RAW = struct.pack("<5I", 0x02000001, 1 << 13, 0, 0, 0)
ENV = ["PATH=/opt/app/bin:/usr/local/sbin:/bin", "GREETING=grüße, world"]


def xattr(name, value):
    return {"pax_headers": {f"SCHILY.xattr.{name}": value.decode()}}


def app():
    base = tar(
        *busybox(),
        file("etc/profile", b"PATH=/bin; for each in /etc/profile.d/*.sh; do . $each; done"),
        file("etc/hosts", b"192.0.2.7 database\n"),
        link("etc/hostname", "/nowhere/hostname"),
        file("opt/app/bin/greet", b'#!/bin/sh\necho "$GREETING"', 0o755),
        directory("home/user", 0o700, uid=1000, gid=1001),
        file("home/user/set-id", b"x", 0o6750, uid=70000, gid=4000000000, mtime=1234567890),
        link("home/user/twin", "home/user/set-id", tarfile.LNKTYPE),
        file("home/user/closed", b"secret", 0, gid=5),
        file("noted", **xattr("user.note", b"kept in the inode")),
        file("ping", b"x", 0o755, **xattr("security.capability", NET_RAW)),
        file("old/removed"),
        file("old/replaced", b"before"),
        file("emptied/hidden"),
    )
    changes = tar(
        file("old/.wh.removed"),
        file("old/replaced", b"after"),
        file("emptied/.wh..wh..opq"),
        file("emptied/new"),
    )
    return Container(base, changes, Env=ENV, WorkingDir="/srv/app")


@pytest.fixture(scope="module")
def host(booted_state):
    with daemon_on_copy(booted_state) as daemon:
        yield daemon


@pytest.fixture(scope="module")
def app_image(host):
    return import_image(host.api, "app", app().oci_archive())


@pytest.fixture(scope="module")
def app_box(host, app_image):
    return host.api.create(image="app")


def commit(api, name, snapshot):
    return api.call("POST", "/v1/images/commit", {"name": name, "snapshot_id": snapshot["id"]})


def test_commands_get_the_images_env_and_directory(app_image, app_box):
    assert (app_image["kind"], app_image["cwd"], app_image["env"]) == ("imported", "/srv/app", ENV)
    assert app_box.record()["image_id"] == app_image["id"]
    assert app_box.exec(command="greet; pwd")["stdout"] == "grüße, world\n/srv/app\n"


def test_later_layers_replace_and_remove(app_box):
    assert app_box.sh("cd /; find old emptied -type f; cat old/replaced").split() == [
        "old/replaced", "emptied/new", "after"
    ]


def test_owners_modes_times_and_hard_links_are_kept(app_box):
    assert app_box.sh("cd /home/user; stat -c '%u:%g %a %h' . set-id closed").splitlines() == [
        "1000:1001 700 2", "70000:4000000000 6750 2", "0:5 0 1"
    ]
    assert app_box.sh("cd /home/user; [ twin -ef set-id ]; stat -c %Y twin") == "1234567890"


def test_extended_attributes_are_kept(app_box):
    app_box.copy_in(BUILD / "tests/guest/attributes", "/run/attributes")
    assert app_box.sh("/run/attributes /noted /ping /home/user").split() == [
        f"user.note={b'kept in the inode'.hex()}", f"security.capability={NET_RAW.hex()}"
    ]


def test_each_fork_can_look_up_its_own_name(app_box):
    child = app_box.fork()
    name, in_file, address = child.sh("hostname; cat /etc/hostname; hostname -i").split()
    assert name == in_file != app_box.sh("hostname") and address == "127.0.1.1"
    assert child.sh("tail -n 1 /etc/hosts") == "192.0.2.7 database"
    child.delete()


def test_archives_hold_what_differs_from_the_imported_image(host, app_box):
    first, second = host.api.create(image="app"), host.api.create(image="app")
    first.sh("echo work >result; rm /noted")
    archive = export(host.api, first.path)
    assert [name for name, data in contents(archive).items() if data][1:] == ["srv/app/result"]
    assert (manifest(archive)["image"], manifest(archive)["deleted"]) == ("app", ["/noted"])

    put(second, archive, apply_deletions=True)
    assert second.sh("[ ! -e /noted ]; cat result") == "work"
    first.delete()
    second.delete()


def test_an_archive_leaves_the_mounted_hosts_file_alone(app_box):
    put(app_box, pack(("etc/hosts", b"replaced"), ("etc/motd", b"added")))
    assert app_box.sh("tail -n 1 /etc/hosts; cat /etc/motd") == "192.0.2.7 database\nadded"


def test_an_image_needs_no_shell_nor_anything_else(host, tmp_path):
    layer = tar(file("data", b"only this"), link("run", "/missing"), file("proc"), file("etc"))
    image = import_image(host.api, "bare", Container(layer).old_docker_archive())
    box = host.api.create(image=image["id"])
    assert box.exec(command="cat /data; pwd")["stdout"] == "only this/workspace\n"

    (tmp_path / "shared").mkdir()
    cairn = Cairn.of(host, XDG_STATE_HOME=tmp_path / "state", TMPDIR=tmp_path)
    cairn("exec", box.id, "--mount", tmp_path / "shared", "--", "/run/cairn/sh", "-c",
          "cp /data /mnt/host")
    assert (tmp_path / "shared/data").read_text() == "only this"

    refusal(box.exec, command="/usr/local/sbin/poweroff; sleep 1000")
    assert await_status(box, "error") == "the guest powered off"
    box.delete()


def test_a_template_keeps_its_processes_and_outlives_its_source(host, app_image):
    api = host.api
    source = api.create(image="app", env=["STAGE=ready"])
    pid = source.sh("echo unsaved >/run/note; sleep 1000 >/dev/null 2>&1 & echo $!")
    template = commit(api, "warm", source.snapshot())
    assert template["kind"] == "template" and template["env"] == [*ENV, "STAGE=ready"]
    source.delete()
    host.restart()

    with refused("invalid_request", "ram_mb"):
        api.create(image="warm", ram_mb=512)
    record = api.call("POST", "/v1/sandboxes", {"image": "warm"})
    assert (record["ram_mb"], record["image_id"]) == (256, template["id"])
    one, other = api.create(image="warm"), api.create(image="warm")
    assert one.sh(f"cat /proc/{pid}/comm /run/note; echo $STAGE") == "sleep\nunsaved\nready"
    assert one.sh("hostname") != other.sh("hostname")
    assert manifest(export(api, one.path))["image"] == "app"


def test_deleting_an_image_spares_its_sandboxes_and_then_frees_its_space(start_daemon):
    daemon = start_daemon()
    api, packs = daemon.api, daemon.packs()
    source = api.create()
    pid = in_background(source, "exec sleep 1000")
    template = commit(api, "warm", source.snapshot())
    source.delete()
    box = api.create(image="warm")
    snapshot = box.snapshot()

    api.call("DELETE", "/v1/images/warm")
    assert image_names(api) == ["default"]
    with refused("invalid_request", "does not exist"):
        api.create(image=template["id"])
    box.restore(snapshot)
    assert box.sh("pgrep sleep") == pid
    assert manifest(export(api, box.path))["image"] == "default"

    assert commit(api, "warm", snapshot)["id"] != template["id"]
    api.call("DELETE", "/v1/images/warm")
    box.delete()
    wait_for(lambda: daemon.packs() <= packs, "every new pack to be collected")


def test_the_default_image_stays(host, app_box):
    with refused("invalid_state", "default image"):
        host.api.call("DELETE", "/v1/images/default")
    with refused("name_taken"):
        commit(host.api, "default", app_box.snapshot())


def test_images_belong_to_their_workspace(host, app_image, app_box):
    key = host.api.call("POST", "/v1/keys", {"workspace": "others", "email": "a@example.com"})
    stranger = Api(host.api.url, key["key"])
    assert image_names(stranger) == ["default"]
    for method in ("GET", "DELETE"):
        with refused("not_found"):
            stranger.call(method, f"/v1/images/{app_image['id']}")
    with refused("invalid_request", "does not exist"):
        stranger.create(image=app_image["id"])
    with refused("not_found"):
        commit(stranger, "taken", app_box.snapshot())

    own = import_image(stranger, "app", Container(tar(file("a"))).oci_archive())
    assert stranger.call("GET", "/v1/images/app") == own
    assert host.api.call("GET", "/v1/images/app") == app_image


def test_a_read_only_key_sees_no_environment(host, app_image):
    reader = Api(host.api.url, host.api.call("POST", "/v1/keys", {"scope": "read_only"})["key"])
    assert app_image.keys() - reader.call("GET", "/v1/images/app").keys() == {"cwd", "env"}
    with refused("token_scope"):
        reader.call("DELETE", "/v1/images/app")


def test_a_built_image_has_its_packages_set_up(host):
    image = host.api.call("POST", "/v1/images/build", {"name": "tools", "packages": ["at"]})
    assert (image["kind"], image["source"]) == ("built", "at")
    with refused("invalid_request", "the image needs 2"):
        host.api.create(image="tools", disk_gb=1)

    box = host.api.create(image="tools")
    assert box.sh("stat -c '%U %a' /usr/bin/at /var/spool/cron/atjobs/.SEQ").splitlines() == [
        "daemon 6755", "daemon 600"
    ]
    assert box.sh("[ ! -e /packages ]; [ ! -e /usr/sbin/policy-rc.d ]; dpkg --audit") == ""
    box.delete()


def test_a_shutdown_does_not_wait_for_an_image_that_hangs(start_daemon):
    daemon = start_daemon()
    api = daemon.api
    import_image(api, "hung", Container(tar(file("etc/profile", b"sleep 1000"))).oci_archive())
    with ThreadPoolExecutor() as pool:
        creating = pool.submit(api.create, image="hung")
        wait_for(daemon.vm_processes, "the image to boot")
        daemon.stop()
        with refused("no_capacity", "shutting down"):
            creating.result()
    assert not daemon.vm_processes()
    with contextlib.closing(sqlite3.connect(daemon.state / "db/cairn.sqlite")) as database:
        booted = database.execute("SELECT name FROM booted_images JOIN images ON id = image_id")
        assert booted.fetchall() == [("default",)]


def test_after_an_upgrade_an_imported_image_boots_with_the_new_agent(host, app_box, tmp_path):
    for path in BUILD.iterdir():
        if path.is_file():
            shutil.copy(path, tmp_path)
    with (tmp_path / "cairn-agent").open("ab") as agent:
        agent.write(b"upgraded")
    host.program = tmp_path / "cairnd"
    host.restart()

    ending = "tail -c 8 /proc/1/exe"
    assert host.api.create(image="app").sh(ending) == "upgraded" != app_box.sh(ending)
