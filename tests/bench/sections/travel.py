"""A whole snapshot to a file and back, against `virsh save` and tar; and what pushes send."""

import os
import subprocess

from harness import Box, Daemon
from harness.bucket import Server

from ..setting import SETTINGS
from ..system import MIB, peak_mib
from ..workload import DISK_CHANGE_MIB, RAM_CHANGE_MIB, change, expect


def curl(api, path, *options):
    """Python would take a core of its own to move so many bytes."""
    command = ["curl", "--silent", "--show-error", "--fail", "--noproxy", "*", "--header", "@-"]
    header = f"Authorization: Bearer {api.key}"
    subprocess.run([*command, *options, api.url + path], input=header, text=True, check=True)


def sync(*paths):
    subprocess.run(["sync", *paths], check=True)


def add_round_trip(series, side=""):
    series[f"{side}both"].add(sum(series[side + way].samples[-1] for way in ("save", "load")))


def measure_files(bench, series):
    path = bench.scratch.disk / "snapshot.zst"
    with bench.cairn(spares=0) as origin, bench.cairn(spares=0) as target:
        box = bench.workload.fill(bench.sandbox(origin))
        for _ in bench.slow_rounds:
            mark = change(box)

            def save():
                curl(origin.api, f"/v1/snapshots/{box.snapshot()['id']}/full", "--output", path)
                sync(path)

            def load():
                curl(target.api, "/v1/load", "--upload-file", path, "--output", os.devnull)

            for name, daemon, action in ("save", origin, save), ("load", target, load):
                os.sync()
                with series[name].timing():
                    series["memory"].add(peak_mib(daemon.process.pid, action))
            add_round_trip(series)
            series["size"].add(path.stat().st_size / MIB)
            path.unlink()
            expect(Box(target.api, target.api.sandboxes()[0]["id"]), mark)
            target.api.delete_sandboxes()


def measure_stock(bench, series):
    path = bench.scratch.disk / "snapshot.tar.zst"
    with bench.stock() as stock:
        guest = bench.workload.fill(stock.boot())
        files = [guest.image, guest.disk]
        tar = ["tar", "--zstd", "--directory", stock.files, "--file", path]
        for _ in bench.slow_rounds:
            mark = change(guest)
            os.sync()
            with series["stock save"].timing():
                guest.save(bypass_cache=True)
                subprocess.run([*tar, "--create", *(file.name for file in files)], check=True)
                sync(path)
            for file in files:
                file.unlink()
            os.sync()
            with series["stock load"].timing():
                subprocess.run([*tar, "--extract"], check=True)
                sync(*files)
                guest.restore(guest.image)
            add_round_trip(series, "stock ")
            series["stock size"].add(path.stat().st_size / MIB)
            expect(guest, mark)
            path.unlink()
            guest.discard_image()


def measure_bucket(bench, report, memory):
    changed, sent, fetched = (
        report.series(label, "MiB")
        for label in ["Changed in the guest", "Sent by a later push", "Fetched by a later pull"]
    )
    times = {
        label: report.series(label)
        for label in ["The first push", "The first pull", "A later push", "A later pull"]
    }
    (directory := bench.scratch.disk / "s3").mkdir()
    with Server(directory) as server:
        settings = {"spares": 0, **server.settings("bench")}
        with bench.cairn(**settings) as origin, Daemon(**{**SETTINGS, **settings}) as target:
            box = bench.workload.fill(bench.sandbox(origin))

            def ship(case, sizes, **landing):
                replies = []
                snapshot_id = box.snapshot()["id"]
                for name, daemon, path, body in [
                    ("push", origin, f"/v1/snapshots/{snapshot_id}/push", None),
                    ("pull", target, f"/v1/bucket/snapshots/{snapshot_id}/pull", landing),
                ]:
                    def call():
                        replies.append(daemon.api.call("POST", path, body))

                    with times[f"{case} {name}"].timing():
                        memory.add(peak_mib(daemon.process.pid, call))
                sizes[0].add(replies[0]["sent_bytes"] / MIB)
                sizes[1].add(replies[1]["received_bytes"] / MIB)
                return replies[1]

            first = [report.series(f"{verb} for the first", "MiB") for verb in ("Sent", "Fetched")]
            copy = Box(target.api, ship("The first", first)["sandbox"]["id"])
            for _ in bench.slow_rounds:
                mark = change(box)
                changed.add(RAM_CHANGE_MIB + DISK_CHANGE_MIB)
                copy.restore(ship("A later", [sent, fetched], sandbox_id=copy.id)["snapshot"])
                expect(copy, mark)
            objects = len(server.sizes("bench/default/blobs"))

    report.within(sent.label, sent, changed, 1.2)
    report.note(f"The bucket is SeaweedFS on this host, encrypted. It ended with {objects} blobs.")


def run(bench, report):
    series = {
        name: report.series(label, unit)
        for name, label, unit in [
            ("save", "Snapshot and full save", "ms"),
            ("load", "Load, until the guest answers", "ms"),
            ("both", "Full save and load", "ms"),
            ("size", "Its file", "MiB"),
            ("stock save", "Stock save and `tar --zstd`", "ms"),
            ("stock load", "Stock untar and restore", "ms"),
            ("stock both", "Stock there and back", "ms"),
            ("stock size", "Stock's file", "MiB"),
            ("memory", "cairnd's memory in each save, load, push and pull", "MiB"),
        ]
    }
    measure_files(bench, series)
    if bench.options.stock:
        measure_stock(bench, series)
    measure_bucket(bench, report, series["memory"])

    most = report.series("The most of that", "MiB")
    most.add(max(series["memory"].samples))
    report.times_less(series["both"].label, series["both"], series["stock both"], 2)
    report.within(series["size"].label, series["size"], series["stock size"], 1)
    report.under("cairnd's memory", most, 150)
    report.note("On both sides, a save or a load ends only when its data is durable.")
