"""The cairn command's sandboxes and snapshots, and how it names them."""

import json
import re

import pytest
from harness.faulty_proxy import ALWAYS, FaultyProxy, http_reply
from test_cli_support import SMALL, Cairn

ODD_NAMES = [
    "two  words",
    "a/b",
    "..",
    "%2F",
    "'single' \"double\"",
    "<b>markup</b>",
    "-rf",
    "--json",
    "12345",
    "snp_aaaaaaaaaaaaaaaa",
    "a:b",
    "石の塚 👩‍💻",
]


@pytest.fixture
def cairn(daemon):
    return Cairn.of(daemon)


def test_a_sandbox_from_create_to_delete(cairn, api):
    made = cairn("create", *SMALL, "--name", "web", "--cwd", "/tmp", "--env", "A=1", "--env=B==2")
    (record,) = api.sandboxes()
    assert (record["id"], record["cwd"], record["env"]) == (made, "/tmp", ["A=1", "B==2"])
    assert cairn.json("list") == {"sandboxes": [record]}

    heading, row = cairn("list").splitlines()
    assert row.split()[:8] == [made, "web", "running", "1", "256.0", "MiB", "2.0", "GiB"]
    assert row.index("running") == heading.index("STATUS")

    boot = ["exec", "web", "cat", "/proc/sys/kernel/random/boot_id"]
    first_boot = cairn(*boot)
    assert cairn("stop", "web") == f"web ({made}) is stopped"
    assert "stopped" in cairn.fails(*boot, code=125)
    assert cairn.json("start", "web")["status"] == "running"
    assert cairn(*boot) == first_boot

    cairn("stop", made[:10])
    cairn("start", "--cold", "web")
    assert cairn(*boot) != first_boot
    cairn("delete", "web")
    assert api.sandboxes() == []


def test_forks_and_a_name_that_fits_several(cairn, api, box):
    box.sh("echo inherited >file")
    twins = cairn("fork", box.id, "--count", "2", "--name", "twin").split()
    assert [cairn("exec", twin, "cat", "file") for twin in twins] == ["inherited"] * 2

    refusal = cairn.fails("delete", box.id, "twin")
    assert "ambiguous" in refusal and all(twin in refusal for twin in twins)
    for unknown in ["nobody", "sbx_", "", box.id[4:10], "../snapshots"]:
        assert f"no sandbox '{unknown}'" in cairn.fails("delete", box.id, unknown)
    assert len(api.sandboxes()) == 3

    lines = cairn("delete", "--json", *twins, twins[0]).splitlines()
    assert [json.loads(line)["id"] for line in lines] == twins
    assert [record["id"] for record in api.sandboxes()] == [box.id]


def test_snapshots_are_restored_and_made_into_sandboxes(cairn, api):
    box, other = api.create(name="web"), api.create(name="other")
    box.sh("echo old >file")
    saved = cairn("snapshot", "create", "web", "café")
    foreign = cairn.json("snapshot", "create", "other")["id"]
    assert cairn.json("snapshot", "list", "web")["snapshots"] == box.snapshots()
    assert re.findall(r"snp_\w+", cairn("snapshot", "list")) == [foreign, saved]

    for words in [[saved], [saved[:12]], ["web", "cafe\u0301"], ["web:café"], [box.id, saved]]:
        box.sh("echo new >file")
        assert cairn("snapshot", "restore", *words) == f"web ({box.id}) is back at 'café'"
        assert box.sh("cat file") == "old"

    assert "needs its sandbox" in cairn.fails("snapshot", "restore", "café", code=2)
    assert "no snapshot" in cairn.fails("snapshot", "delete", "web", foreign)
    assert cairn.json("snapshot", "delete", foreign) == {"id": foreign}
    assert other.snapshots() == []
    assert cairn("exec", cairn("create", "--from", "web:café"), "cat", "file") == "old"


def test_odd_snapshot_names(cairn, box):
    ids = {name: cairn("snapshot", "create", box.id, "--", name) for name in ODD_NAMES}
    rows = cairn("snapshot", "list", box.id).splitlines()
    assert [row[rows[0].index("NAME") :] for row in rows[:0:-1]] == ODD_NAMES

    for name, made in ids.items():
        assert cairn.json("snapshot", "restore", box.id, "--", name)["snapshot"]["id"] == made
        cairn("snapshot", "delete", f"{box.id}:{name}")
    assert box.snapshots() == []


def test_a_name_that_is_another_snapshots_id_is_ambiguous(cairn, box):
    first = box.snapshot()["id"]
    second = box.snapshot(name=first)["id"]
    assert "ambiguous" in cairn.fails("snapshot", "delete", box.id, first)
    cairn("snapshot", "delete", first)
    assert [snapshot["id"] for snapshot in box.snapshots()] == [second]


def test_whole_ids_cost_one_request(daemon, box):
    with FaultyProxy(daemon) as proxy:
        saved = Cairn.of(proxy)("snapshot", "create", box.id)
        Cairn.of(proxy)("snapshot", "restore", saved)
    assert proxy.requests == ["POST /v1/snapshots", f"POST /v1/snapshots/{saved}/restore"]


def test_many_names_cost_one_listing(daemon):
    names = {"one": "sbx_" + "a" * 16, "two": "sbx_" + "b" * 16}
    listing = {"sandboxes": [{"name": name, "id": known} for name, known in names.items()]}
    with FaultyProxy(daemon).spoil(times=ALWAYS, answer=http_reply(200, listing)) as proxy:
        Cairn.of(proxy)("stop", *names)
    stops = [f"POST /v1/sandboxes/{known}/stop" for known in names.values()]
    assert proxy.requests == ["GET /v1/sandboxes", *stops]


@pytest.mark.parametrize(
    "arguments, code, cause",
    [
        (["destroy"], 2, "no command 'destroy'"),
        (["snapshot", "take"], 2, "no command 'snapshot take'"),
        (["list", "--verbose"], 2, "no option --verbose"),
        (["list", "--cold"], 2, "list does not take --cold"),
        (["list", "extra"], 2, "only options"),
        (["create", "--name"], 2, "--name needs a value"),
        (["create", "--ram-mb", "1G"], 2, "--ram-mb must be a whole number"),
        (["create", "--env", "A"], 2, "KEY=VALUE"),
        (["create", "--name", b"\xff"], 2, r"'\xff' is not UTF-8"),
        (["create", "--name", "Web"], 1, "a-z"),
        (["snapshot", "create", "web", "-rf"], 2, "put -- before"),
        (["stop", b"\x1b[2J\xff\n"], 1, r"no sandbox '\x1b[2J\xff\x0a'"),
        (["exec", "web"], 125, "COMMAND"),
        (["create", "--max-age", "7"], 2, "--max-age must be a duration"),
        (["create", "--also-delete", "named"], 2, "needs --keep-last"),
        (["snapshot", "create", "web", "--expires", "soon"], 2, "--expires must be"),
        (["snapshot", "cat", "web", "first"], 2, "PATH..."),
        (["forward", "web", "80:0"], 2, "LOCAL:PORT"),
        (["cp", "a", "b"], 2, "SANDBOX:PATH"),
        (["cp", "a:x", "b:y"], 2, "one sandbox"),
        (["cp", "a:x", "b:y", "."], 2, "one sandbox"),
    ],
)
def test_a_mistake_is_named(cairn, arguments, code, cause):
    assert cause in cairn.fails(*arguments, code=code)


def test_output_that_cannot_be_written_is_a_failure(cairn):
    with open("/dev/full", "wb") as full:
        result = cairn.run("list", stdout=full)
    assert result.returncode == 1 and b"No space left" in result.stderr
