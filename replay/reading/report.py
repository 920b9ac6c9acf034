"""What an import has to tell its user."""

from collections.abc import Iterable

from msgspec import Struct

PLACES_SHOWN = 5
NOTES = 100


class LeftOut(Struct):
    """How many rows were left out for one reason, and where the first are, as in `plays.csv:7`."""

    count: int = 0
    places: list[str] = []

    def __str__(self) -> str:
        return f"{self.count:,} ({', '.join(self.places)}{', …' * (self.count > len(self.places))})"


class Report(Struct):
    left_out: dict[str, LeftOut] = {}
    notes: list[str] = []

    def leave_out(self, reason: str, count: int, places: Iterable[str]) -> None:
        entry = self.left_out.setdefault(reason, LeftOut())
        entry.count += count
        entry.places = [*entry.places, *places][:PLACES_SHOWN]

    def note(self, text: str) -> None:
        if len(self.notes) < NOTES and text not in self.notes:
            self.notes.append(text)

    def add(self, later: Report) -> None:
        for reason, rows in later.left_out.items():
            self.leave_out(reason, rows.count, rows.places)
        for text in later.notes:
            self.note(text)
