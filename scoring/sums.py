"""Sums over a few of many tracks, artists, sessions or tags."""

from state.kernel import Column, KernelArrays, Record, Single, f8, i4, i8, routine, unsigned


class _Extent(Record):
    size: i8


class Sums(KernelArrays):
    """The items are in the order that they were first added. Clear it after use."""

    state = Single(_Extent)
    places = Column(i4, per="items")  # an item's place in the next two, plus one
    items = Column(i4, per="items")
    values = Column(f8, per="items")


@routine
def add(sums: Sums, item: int, value: float) -> None:
    place = sums.places[item]
    if place:
        sums.values[place - 1] += value
    else:
        size = sums.state.size
        sums.items[size], sums.values[size] = item, value
        sums.places[item] = sums.state.size = size + 1


@routine
def value_of(sums: Sums, item: int) -> float:
    place = sums.places[item]
    return sums.values[place - 1] if place else 0.0


@routine
def clear(sums: Sums) -> None:
    places = sums.places
    for item in sums.items[: sums.state.size]:
        places[unsigned(item)] = 0
    sums.state.size = 0
