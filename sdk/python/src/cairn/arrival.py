"""What loading a file and pulling from the bucket share."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic

from .operations import M
from .records import Snapshot, decode
from .sandbox import Sandbox
from .transport import Transport


@dataclass(frozen=True)
class Arrival(Generic[M]):
    """`snapshot` is the one that the sandbox gained, or None after a cold boot."""

    sandbox: Sandbox[M]
    snapshot: Snapshot | None
    received_bytes: int


def arrival_of(transport: Transport[M], reply: Mapping[str, Any]) -> Arrival[M]:
    snapshot = reply["snapshot"] and decode(Snapshot, reply["snapshot"])
    return Arrival(Sandbox(transport, reply["sandbox"]), snapshot, reply["received_bytes"])
