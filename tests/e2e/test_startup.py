import os
import shutil
import sqlite3
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, Daemon, refused


def complaint(daemon, **settings):
    """What a daemon says when it refuses to start."""
    daemon.settings.update(settings)
    ended = subprocess.run(daemon.command(), capture_output=True, text=True, timeout=120)
    assert ended.returncode != 0 and ended.stderr.count("\n") == 1, ended.stderr
    return ended.stderr


def owner(pid):
    return Path(f"/proc/{pid}").stat().st_uid


def test_status_needs_no_key_and_all_else_does(api):
    for header in ("", "Bearer", "Bearer cairn_wrong", f"Basic {api.key}"):
        assert api.call("GET", "/v1/status", headers={"Authorization": header})["state"]
        with refused("unauthorized"):
            api.call("GET", "/v1/whoami", headers={"Authorization": header})


def test_state_is_private_and_holds_no_key(daemon, box):
    box.exec(argv=["true"], env=["SECRET=hunter2"])
    assert (daemon.state / "client.env").stat().st_mode & 0o777 == 0o600
    for directory in ("db", "store", "layers"):
        assert (daemon.state / directory).stat().st_mode & 0o777 == 0o700
    for path in [daemon.log, *daemon.state.glob("db/cairn*")]:
        assert daemon.api.key.encode() not in path.read_bytes()
        assert b"hunter2" not in path.read_bytes()


def test_no_vm_process_runs_as_root(daemon, box):
    owners = [owner(pid) for pid in daemon.vm_processes()]
    assert len(owners) >= 2 and 0 not in owners


@pytest.mark.skipif(os.geteuid() != 0, reason="all the other tests then run without root")
def test_it_serves_one_person_without_root(booted_state, monkeypatch):
    unprivileged = Daemon(user="nobody")
    programs, cache = unprivileged.scratch / "programs", unprivileged.scratch / "cache"
    monkeypatch.setenv("HOME", str(unprivileged.scratch))
    programs.mkdir()
    for name in ("cairnd", "cairn-agent", "cairn-ram.so", "cairn-disk.so", "build-image"):
        shutil.copy(BUILD / name, programs)
    (cache / "images").mkdir(parents=True)
    for image in Path("/var/cache/cairn/images").iterdir():
        (cache / "images" / image.name).symlink_to(image)
    for directory in (cache, cache / "images"):
        shutil.chown(directory, "nobody")
    unprivileged.program = programs / "cairnd"
    unprivileged.settings["cache_dir"] = cache

    with unprivileged:
        box = unprivileged.api.create()
        pid = box.sh("sleep 1000 & echo $!")
        snapshot = box.snapshot()
        box.sh(f"kill {pid}")
        box.restore(snapshot)
        assert box.sh("pgrep sleep") == pid
        assert "one person" in unprivileged.log.read_text()


def test_the_key_survives_a_restart(start_daemon):
    daemon = start_daemon()
    key = daemon.api.key
    assert daemon.restart().api.key == key


def test_a_second_daemon_is_refused(start_daemon):
    daemon = start_daemon()
    assert "another cairnd" in complaint(daemon)
    assert daemon.api.sandboxes() == []


def test_a_database_that_is_not_the_stores_is_refused(start_daemon):
    daemon = start_daemon()
    database, older, current = (daemon.state / name for name in ("db", "older", "current"))
    daemon.stop()
    shutil.copytree(database, older)
    box = daemon.start().api.create()
    box.stop()
    daemon.stop()
    packs = sorted(daemon.state.glob("store/packs/*"))

    database.rename(current)
    assert "database is missing" in complaint(daemon)
    older.rename(database)
    assert "older than the store" in complaint(daemon)
    for change, expected in [("UPDATE meta SET store_id = 'aaaaaaaaaaaa'", "another store"),
                             ("PRAGMA user_version = 1000", "version 1000")]:
        connection = sqlite3.connect(database / "cairn.sqlite", isolation_level=None)
        connection.execute(change)
        connection.close()
        assert expected in complaint(daemon)

    assert sorted(daemon.state.glob("store/packs/*")) == packs
    shutil.rmtree(database)
    current.rename(database)
    daemon.start()
    assert box.start()["status"] == "running"


def test_bad_settings_are_named(start_daemon):
    daemon = start_daemon()
    daemon.stop()
    for name, value in [("listen", "0.0.0.0:0"), ("listen", "7420"), ("spares", -1),
                        ("spares", "many"), ("accelerator", "xen"), ("no_such", 1),
                        ("image_packages", "a;b"), ("allow_origins", "*"), ("cache_dir", "~/x")]:
        before = dict(daemon.settings)
        assert name.replace("_", "-") in complaint(daemon, **{name: value})
        daemon.settings = before


def test_a_settings_file_as_people_save_it(start_daemon, tmp_path):
    path = tmp_path / "cairnd.conf"
    path.write_bytes('\ufeff# mine\r\n\r\n  region = "eu-1" # here\r\naudit=True\r\n'.encode())
    path.write_bytes(path.read_bytes() + b"snapshot-limit = 3")
    daemon = start_daemon(config=path, snapshot_limit=5)
    assert daemon.api.create().record()["region"] == "eu-1"
    assert daemon.api.call("GET", "/v1/snapshots")["max_per_sandbox"] == 5

    path.write_text("regoin = eu-1\n")
    assert "unknown setting 'regoin'" in complaint(daemon)
