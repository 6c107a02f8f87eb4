"""Collects samples, holds them against targets, and writes both as Markdown tables."""

import contextlib
import math
import statistics
import time


def table(heads, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [heads, ["---"] * len(heads), *rows])


def figure(value, unit):
    digits = 0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2
    return f"{value:,.{digits}f}{unit}"


class Series:
    def __init__(self, label, unit):
        self.label = label
        self.unit = f" {unit}"
        self.samples = []

    def add(self, sample):
        self.samples.append(sample)

    @contextlib.contextmanager
    def timing(self, earlier_ms=0):
        start = time.perf_counter()
        yield
        self.add(earlier_ms + (time.perf_counter() - start) * 1000)

    @property
    def median(self):
        return statistics.median(self.samples)

    @property
    def p95(self):
        """By nearest rank, so the largest of fewer than 20."""
        return sorted(self.samples)[math.ceil(len(self.samples) * 0.95) - 1]

    def __str__(self):
        return figure(self.median, self.unit) if self.samples else ""


def fastest(ways):
    return min((way for way in ways if way.samples), key=lambda way: way.median, default=ways[0])


class Report:
    """Targets compare medians. A series with no samples, as without stock, was not measured."""

    def __init__(self):
        self.notes = []
        self.all_series = {}
        self.targets = []

    def note(self, text):
        self.notes.append(text)

    def series(self, label, unit="ms"):
        """The same one for the same label."""
        return self.all_series.setdefault(label, Series(label, unit))

    def times_less(self, label, ours, baseline, factor, pagemap=None):
        def judge(series):
            ratio = baseline.median / series.median
            return figure(ratio, "x less"), ratio >= factor

        self._target(label, ours, baseline, f"{factor}x less", judge, pagemap)

    def within(self, label, ours, baseline, factor):
        def judge(series):
            ratio = series.median / baseline.median
            return figure(ratio, "x"), ratio <= factor

        self._target(label, ours, baseline, f"at most {factor}x", judge)

    def as_fast(self, label, ours, baseline, factor):
        def judge(series):
            ratio = baseline.median / series.median
            return figure(ratio, "x as fast"), ratio >= factor

        self._target(label, ours, baseline, f"at least {factor}x", judge)

    def adds_at_most(self, label, ours, baseline, limit):
        def judge(series):
            added = series.median - baseline.median
            return "+" * (added >= 0) + figure(added, ours.unit), added <= limit

        self._target(label, ours, baseline, f"at most +{limit}{ours.unit}", judge)

    def under(self, label, ours, limit):
        def judge(series):
            return "", series.median < limit

        self._target(label, ours, None, f"under {limit:g}{ours.unit}", judge)

    def _target(self, label, ours, baseline, target, judge, pagemap=None):
        ratio, result, beside = "", "not measured", str(pagemap or "")
        if not baseline or baseline.samples:
            ratio, met = judge(ours)
            result = "met" if met else "**missed**"
            beside += f", {judge(pagemap)[0]}" if pagemap else ""
        self.targets.append([label, str(ours), str(baseline or ""), ratio, target, result, beside])

    def render(self):
        heads = ["", "Cairn", "Baseline", "Ratio", "Target", "Result"]
        heads += ["With pagemap"] * any(row[-1] for row in self.targets)
        measured = [
            [series.label, str(series), figure(series.p95, series.unit), str(len(series.samples))]
            for series in self.all_series.values()
            if series.samples
        ]
        return "\n\n".join(
            [table(heads, [row[: len(heads)] for row in self.targets])] * bool(self.targets)
            + [
                table(["", "Median", "p95", "Samples"], measured),
                "\n".join(f"- {note}" for note in self.notes),
            ]
        )
