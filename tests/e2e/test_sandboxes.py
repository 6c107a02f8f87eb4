from harness import refused, wait_for


def test_the_record_and_the_machine_match_the_request(api):
    labels = {"name": "web-1", "git_repo": "a/b", "git_branch": "main", "pr_number": 7}
    box = api.create(**labels, region="local", max_cost_micros=None)

    assert box.record().items() >= {**labels, "status": "running", "deleted_at": None}.items()
    assert box.sh("nproc; blockdev --getsize64 /dev/vda") == f"1\n{2 << 30}"
    assert 1.8e6 < int(box.sh("df --output=size / | tail -1")) < 2.1e6
    assert box.sh("ls /sys/class/net") == "lo"


def test_a_create_with_no_body_has_the_default_size(start_daemon):
    record = start_daemon(audit=False).api.call("POST", "/v1/sandboxes")
    assert (record["vcpus"], record["ram_mb"], record["disk_gb"]) == (2, 4096, 50)
    assert (record["git_repo"], record["pr_number"], record["cwd"]) == ("", None, "/workspace")


def test_the_list_is_oldest_first_and_filters(api):
    first, second, third = api.create(), api.create(), api.create()
    second.stop()
    third.delete()

    def listed(**query):
        reply = api.call("GET", "/v1/sandboxes", params=query)
        return [record["id"] for record in reply["sandboxes"]]

    assert listed() == listed(status="stopped,running") == [first.id, second.id]
    assert listed(status="stopped") == [second.id]
    assert listed(limit=1) == [first.id]


def test_calls_from_the_wrong_state_are_refused(box):
    with refused("invalid_state", "running"):
        box.start()

    box.stop()
    for call in (box.stop, lambda: box.sh("true")):
        with refused("invalid_state", "stopped"):
            call()

    assert box.delete()["deleted_at"] and box.record()["status"] == "deleted"
    for call in (box.start, box.stop, box.fork, box.snapshot, box.delete):
        with refused("invalid_state", "deleted"):
            call()


def test_a_guest_that_reboots_stays_running(box):
    boot = box.sh("echo kept >file; cat /proc/sys/kernel/random/boot_id")
    with refused("invalid_state", "rebooted"):
        box.sh("trap '' TERM; reboot; while :; do sleep 1; done")
        box.sh("sleep 1000")

    assert box.sh("cat /proc/sys/kernel/random/boot_id") != boot
    assert box.sh("cat file") == "kept" and box.record()["status"] == "running"


def test_a_guest_that_powers_off_is_in_error_and_keeps_its_disk(box):
    box.sh("echo kept >file; (sleep 1; poweroff) &")
    wait_for(lambda: box.record()["status"] == "error", "the guest to power off")
    assert "powered off" in box.record()["status_reason"]

    assert box.start()["status_reason"] is None
    assert box.sh("cat file") == "kept"
