"""Short forms of tests/load/run and of the soak's rule. The races are in test_snapshots.py."""

import random

from load.crowd import Crowd
from soak.growth import Gauge


def test_a_crowd_meets_no_error_and_every_list_is_right(api):
    crowd = Crowd(api, sandboxes=2, snapshot_weight=6)
    crowd.run(clients=6, snapshots=12, seed=1)
    assert {"snapshot", "list_snapshots", "exec", "restore", "delete"} <= set(crowd.times)


def has_grown(value_at):
    noise = random.Random(1)
    samples = [value_at(number) + noise.randrange(10) for number in range(240)]
    return Gauge("test", None, allowance=5, samples=samples).has_grown()


def test_the_soak_tells_a_leak_from_warming_up_and_from_bursts():
    assert has_grown(lambda number: number // 8)
    assert not has_grown(lambda number: min(number, 80) * 100)
    assert not has_grown(lambda number: 1000 * (number > 200 and number % 5 == 0))
