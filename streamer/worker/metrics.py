"""What a worker counts, and its rendering for Prometheus and for the page."""

import bisect
import itertools
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from typing import Any

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from streamer.worker.hit_rate import HitRates
from topics.positions import Offsets
from topics.stats import Applied

_LATENCY_BOUNDS = (5e-5, 1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.1, 0.5, 2.5)
_GAUGES = {
    "ready": "1 if the worker is ready",
    "lag": "Offsets of the plays topic that are not yet applied",
    "checkpoint_age_seconds": "Age of the state in the last checkpoint",
    "plays": "Plays in the state",
    "users": "Users in the state",
    "tracks": "Tracks in the state",
    "sessions": "Sessions in the state",
    "horizon_seconds": "The Unix time at which the window begins, or 0 while it holds every play",
    "cache_bytes": "Memory that the listeners' cache takes",
    "cache_hit_rate": "The share of look-ups that found their listener in the cache",
    "shards_held": "Shards whose listeners this worker has whole",
    "shards_restoring": "Shards that this worker is assigned and is still reading",
    "snapshot_age_seconds": "How far back the plays topic is needed, or 0 if none of it is",
}
_COUNTERS = {
    "plays_added": "Plays that were new",
    "cache_hits": "Look-ups that found their listener in the cache",
    "cache_misses": "Look-ups that loaded their listener",
    "duplicates": "Plays that were known already",
    "rejected": "Messages that were refused",
    "requests_expired": "Requests that were dropped for their age",
    "requests_passed_on": "Requests that went on to the worker with the listener's shard",
    "lists_unlogged": "Served lists that were dropped, as their log could not be written",
    "replies_undelivered": "Replies that had no topic to go to",
}


class Metrics(Collector):
    """Plain numbers, so that counting costs a request next to nothing."""

    def __init__(self, readings: Callable[[], dict[str, float]]) -> None:
        self.counts: Counter[str] = Counter()
        self.errors: Counter[str] = Counter()
        self.hit_rates = HitRates()
        # On a sharded worker, gives the offsets from which a new worker would read the plays.
        self.snapshot_offsets: Callable[[], Offsets] = dict
        self._readings = readings
        self._started = time.monotonic()
        self._answers: Counter[str] = Counter()
        self._buckets = [0] * (len(_LATENCY_BOUNDS) + 1)
        self._total_seconds = 0.0
        self._recent_seconds: deque[float] = deque(maxlen=1000)
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)

    def applied(self, applied: Applied) -> None:
        self.counts["plays_added"] += applied.plays
        self.counts["duplicates"] += applied.duplicates

    def answered(self, model: str, seconds: float) -> None:
        self._answers[model] += 1
        self._buckets[bisect.bisect_left(_LATENCY_BOUNDS, seconds)] += 1
        self._total_seconds += seconds
        self._recent_seconds.append(seconds)

    def _values(self) -> dict[str, float]:
        return {name: self.counts[name] for name in _COUNTERS} | self._readings()

    def figures(self) -> dict[str, Any]:
        """Live figures by name, and each model's hit rate under `hit_rates`."""
        recent = sorted(self._recent_seconds)
        latency = {
            f"latency_p{percent}_ms": recent[len(recent) * percent // 100] * 1000
            for percent in (50, 90, 99)
            if recent
        }
        return {
            **self._values(),
            **latency,
            "requests": self._answers.total(),
            "uptime_seconds": time.monotonic() - self._started,
            "hit_rates": self.hit_rates.rates(),
        }

    def prometheus_text(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        for name, value in self._values().items():
            family = GaugeMetricFamily if name in _GAUGES else CounterMetricFamily
            yield family(f"segue_{name}", (_GAUGES | _COUNTERS)[name], value)
        hit_rates, count = self.hit_rates, CounterMetricFamily
        yield _by("model", self._answers, count, "requests", "Requests that were answered")
        yield _by("code", self.errors, count, "request_errors", "Requests that got an error")
        yield _by("model", hit_rates.trials, count, "next_plays", "Lists that a play followed")
        yield _by("model", hit_rates.hits, count, "next_play_hits", "Lists that held that play")
        yield _by("model", hit_rates.rates(), GaugeMetricFamily, "hit_rate", "Hits per next play")
        if offsets := {str(it): offset for it, offset in self.snapshot_offsets().items()}:
            meaning = "The plays topic is needed from this offset on"
            yield _by("partition", offsets, GaugeMetricFamily, "snapshot_offset", meaning)
        bounds = [*map(str, _LATENCY_BOUNDS), "+Inf"]
        yield HistogramMetricFamily(
            "segue_request_latency_seconds",
            "Time from a request's arrival in the worker to its answer",
            list(zip(bounds, itertools.accumulate(self._buckets), strict=True)),
            self._total_seconds,
        )


def _by(label: str, values: dict[str, Any], kind: Any, name: str, meaning: str) -> Metric:
    family = kind(f"segue_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
