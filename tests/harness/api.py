"""A plain REST client. Every reply is checked against the OpenAPI file unless asked not to."""

import contextlib
from pathlib import Path

import httpx

from .contract import check_reply
from .paths import BUILD

SMALL = {"vcpus": 1, "ram_mb": 256, "disk_gb": 2}


class ApiError(Exception):
    def __init__(self, response):
        self.status = response.status_code
        self.code = response.json()["error"]["code"]
        self.message = response.json()["error"]["message"]
        super().__init__(f"{self.status} {self.code}: {self.message}")


@contextlib.contextmanager
def refused(code, naming=""):
    """The block must raise that error, with a message that has `naming` in it."""
    try:
        yield
    except ApiError as error:
        assert error.code == code and naming in error.message, error
    else:
        raise AssertionError(f"the call succeeded, where {code} was due")


class Api:
    def __init__(self, url, key, checked=True):
        self.checked = checked
        self.http = httpx.Client(timeout=600, trust_env=False)
        self.point_at(url, key)

    def point_at(self, url, key):
        self.url, self.key = url, key
        self.http.base_url = url
        self.http.headers["Authorization"] = f"Bearer {key}"

    def send(self, method, path, **options):
        """Gives the response, whatever its status."""
        response = self.http.request(method, path, **options)
        if self.checked:
            check_reply(response)
        return response

    def call(self, method, path, body=None, **options):
        """Gives the decoded reply, or raises ApiError."""
        response = self.send(method, path, json=body, **options)
        if response.is_error:
            raise ApiError(response)
        return response.json() if response.content else None

    def create(self, **fields):
        """A small sandbox, or with `snapshot_id` one of the snapshot's size."""
        body = fields if "snapshot_id" in fields else {**SMALL, **fields}
        return Box(self, self.call("POST", "/v1/sandboxes", body)["id"])

    def with_new_key(self, **fields):
        """A client with a key of its own, whose record is its `key_record`."""
        record = self.call("POST", "/v1/keys", fields)
        client = Api(self.url, record["key"], self.checked)
        client.key_record = record
        return client

    def sandboxes(self):
        return self.call("GET", "/v1/sandboxes")["sandboxes"]

    def delete_snapshot(self, snapshot, **query):
        self.call("DELETE", f"/v1/snapshots/{snapshot['id']}", params=query)

    def delete_sandboxes(self):
        for record in self.sandboxes():
            Box(self, record["id"]).delete(force=True)


class Box:
    def __init__(self, api, sandbox_id):
        self.api = api
        self.id = sandbox_id
        self.path = f"/v1/sandboxes/{sandbox_id}"

    def record(self):
        return self.api.call("GET", self.path)

    def exec(self, **fields):
        return self.api.call("POST", f"{self.path}/exec", fields)

    def sh(self, script, **fields):
        """Gives the output of a script that must succeed. Quicker than a login shell."""
        result = self.exec(argv=["sh", "-ec", script], **{"timeout_ms": 300_000, **fields})
        assert result["exit_code"] == 0, result
        return result["stdout"].strip()

    def write(self, path, content, mode="755"):
        query = {"path": path, "mode": mode}
        self.api.call("PUT", f"{self.path}/files", params=query, content=content)

    def copy_in(self, source, path, mode="755"):
        self.write(path, Path(source).read_bytes(), mode)

    def install_load(self):
        """Makes tests/guest/load.c a command in the guest."""
        self.copy_in(BUILD / "tests/guest/load", "/usr/local/bin/load")
        return self

    def snapshot(self, **fields):
        return self.api.call("POST", "/v1/snapshots", {"sandbox_id": self.id, **fields})

    def snapshots(self):
        return self.api.call("GET", "/v1/snapshots", params={"sandbox": self.id})["snapshots"]

    def restore(self, snapshot):
        return self.api.call("POST", f"/v1/snapshots/{snapshot['id']}/restore")

    def fork(self, **fields):
        return Box(self.api, self.api.call("POST", f"{self.path}/fork", fields)["id"])

    def forks(self, count):
        records = self.api.call("POST", f"{self.path}/forks", {"count": count})["sandboxes"]
        return [Box(self.api, record["id"]) for record in records]

    def stop(self):
        return self.api.call("POST", f"{self.path}/stop")

    def start(self, **fields):
        return self.api.call("POST", f"{self.path}/start", fields)

    def update(self, **fields):
        return self.api.call("PATCH", self.path, fields)

    def delete(self, **query):
        return self.api.call("DELETE", self.path, params=query)
