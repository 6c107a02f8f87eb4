"""Bad input gets the contract's error, names what is wrong, and changes nothing."""

import random

from harness import refused
from harness.contract import specification

NO_SANDBOX = "sbx_aaaaaaaaaaaaaaaa"
NO_SNAPSHOT = "snp_aaaaaaaaaaaaaaaa"
SHAPE, VALUE = "bad_request", "invalid_request"

CREATE = [
    ({"vcpu": 1}, SHAPE), ({"vcpus": "2"}, SHAPE), ({"vcpus": 1.5}, SHAPE), ({"vcpus": 0}, VALUE),
    ({"ram_mb": 255}, VALUE), ({"ram_mb": 1 << 20}, VALUE), ({"ram_mb": 1e30}, VALUE),
    ({"disk_gb": -1}, VALUE), ({"name": "Caps"}, VALUE), ({"name": "a-"}, VALUE),
    ({"name": "a\n"}, VALUE), ({"name": "a" * 64}, VALUE), ({"name": 5}, SHAPE),
    ({"image": "other"}, VALUE), ({"region": "mars"}, VALUE), ({"max_cost_micros": 1}, VALUE),
    ({"git_branch": "a\x1b"}, VALUE), ({"pr_number": 0}, VALUE), ({"cwd": "relative"}, VALUE),
    ({"env": {"A": "1"}}, SHAPE), ({"env": ["A"]}, VALUE), ({"env": ["A=\0"]}, VALUE),
    ({"snapshot_id": "x"}, VALUE), ({"snapshot_id": NO_SNAPSHOT}, "not_found"),
]
EXEC = [
    ({"command": None}, VALUE), ({"command": ""}, VALUE), ({"command": "x" * 16385}, VALUE),
    ({"command": ["ls"]}, SHAPE), ({"argv": []}, VALUE), ({"argv": [1]}, SHAPE),
    ({"argv": ["true"], "command": "true"}, VALUE), ({"timeout_ms": 0, "command": "true"}, VALUE),
    ({"stdin": "x" * (1024 * 1024 + 1), "command": "true"}, VALUE),
]
FORKS = [({"count": None}, VALUE), ({"count": 0}, VALUE), ({"count": 257}, VALUE),
         ({"count": "2"}, SHAPE), ({"ram_mb": 512, "count": 1}, SHAPE)]


def state(api):
    return api.sandboxes(), api.call("GET", "/v1/snapshots")


def test_bad_fields(api, box):
    snapshot = box.snapshot()
    before = state(api)
    routes = {
        "/v1/sandboxes": CREATE + [({"ram_mb": 512, "snapshot_id": snapshot["id"]}, VALUE)],
        f"{box.path}/exec": EXEC,
        f"{box.path}/forks": FORKS,
        f"{box.path}/stop": [({"force": True}, SHAPE)],
        "/v1/snapshots": [
            ({"sandbox_id": None}, VALUE), ({"sandbox_id": "name"}, VALUE),
            ({"include_ram": False, "sandbox_id": box.id}, VALUE),
            ({"include_ram": "true", "sandbox_id": box.id}, SHAPE),
        ],
    }
    for path, cases in routes.items():
        for body, code in cases:
            with refused(code, next(iter(body))):
                api.call("POST", path, body)
    assert state(api) == before


def test_bad_queries(api):
    for path, name, value in [
        ("/v1/sandboxes", "status", "asleep"), ("/v1/sandboxes", "limit", "0"),
        ("/v1/snapshots", "cursor", "x"), ("/v1/snapshots", "sandbox", "' OR 1 --"),
    ]:
        with refused(VALUE, name):
            api.call("GET", path, params={name: value})


def test_bodies_that_are_not_a_json_object(api):
    for body in [b"{", b"[]", b"null", b'{"name":"a","name":"b"}', b'{"name":"\xff"}', b"{} {}",
                 b"\0", b"[" * 100_000]:
        with refused(SHAPE, "body"):
            api.call("POST", "/v1/sandboxes", content=body)
    with refused("too_large", "250000 values"):
        api.call("POST", "/v1/sandboxes", {"env": [{}] * 250_000})
    with refused("too_large"):
        api.call("POST", "/v1/sandboxes", content=b" " * 9_000_000)
    assert api.sandboxes() == []


def test_a_body_as_an_editor_saves_it_works(api, box):
    body = '\ufeff{\r\n\t"argv": ["true"],\r\n\t"timeout_ms": 60000.0,\r\n"cwd": null}\r\n'
    assert api.call("POST", f"{box.path}/exec", content=body.encode())["exit_code"] == 0


def test_unknown_ids_and_routes(api):
    for method, path in [
        ("GET", f"/v1/sandboxes/{NO_SANDBOX}"), ("GET", "/v1/sandboxes/%ff%0a"),
        ("POST", f"/v1/snapshots/{NO_SNAPSHOT}/restore"), ("GET", "/v2/sandboxes"),
        ("GET", f"/v1/snapshots?sandbox={NO_SANDBOX}"), ("PUT", "/v1/snapshots"),
    ]:
        with refused("not_found"):
            api.call(method, path)
    with refused("not_found"):
        api.call("POST", "/v1/snapshots", {"sandbox_id": NO_SANDBOX})


def test_random_bodies_never_cause_a_server_error(api, box):
    generator = random.Random(3)
    box.stop()
    fields = "name count cwd env argv command stdin timeout_ms sandbox_id include_ram cold".split()
    values = [None, True, -1, 2**63 - 1, 0.5, "", "\0", "é" * 300, [], [[]], [None], {}, box.id]
    paths = [path for path, item in specification()["paths"].items() if "post" in item]

    for _ in range(300):
        body = {name: generator.choice(values) for name in generator.sample(fields, 2)}
        path = generator.choice(paths).replace("{id}", box.id)
        if any(value is not None for value in body.values()):
            assert api.send("POST", path, json=body).status_code < 500, (path, body)
