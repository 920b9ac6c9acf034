"""A measurement beside its yardstick and its target."""

import time
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from msgspec import Struct


class Figure(Struct, omit_defaults=True):
    """The target bounds the ratio to the yardstick or, where none is named, the value."""

    what: str
    value: float
    unit: str = ""
    yardstick: str | None = None
    yardstick_value: float | None = None
    at_most: float | None = None
    at_least: float | None = None

    @property
    def ratio(self) -> float | None:
        return self.value / self.yardstick_value if self.yardstick_value else None

    @property
    def met(self) -> bool | None:
        """None where there is no target, or its yardstick was not measured."""
        compared = self.ratio if self.yardstick else self.value
        if compared is None:
            return None
        if self.at_most is not None:
            return compared <= self.at_most
        return None if self.at_least is None else compared >= self.at_least

    def cells(self) -> list[str]:
        """What, value, yardstick, ratio, target and verdict."""
        beside = "not given" if self.yardstick_value is None else _short(self.yardstick_value)
        times = " ×" if self.yardstick else ""
        bounds = {"≤": self.at_most, "≥": self.at_least}.items()
        return [
            self.what,
            f"{_short(self.value)} {self.unit}".strip(),
            f"{self.yardstick}: {beside}" if self.yardstick else "",
            "" if self.ratio is None else f"{self.ratio:.2f} ×",
            "".join(f"{sign} {bound:g}{times}" for sign, bound in bounds if bound is not None),
            {True: "met", False: "SHORT", None: ""}[self.met],
        ]


def _short(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def seconds(action: Callable[..., Any], *arguments: Any) -> float:
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


def percentile(values: Iterable[float], percent: int) -> float:
    return float(np.percentile(list(values), percent))
