"""From a column of times, however they are spelled, to Unix seconds."""

from collections.abc import Sequence

import polars as pl

from replay.reading.errors import UnreadableFile, first_line
from replay.reading.table import LINE, FileTable

_COMMON = ("%Y-%m-%dT%H:%M:%SZ", "%d %b %Y %H:%M", "%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%S")
_DATES = ("%Y-%m-%d", "%d %B %Y", "%B %d %Y")
_CLOCKS = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p")
_FORMATS = [f"{d} {clock}{zone}" for d in _DATES for clock in _CLOCKS for zone in ("%#z", "")]
_RESPELLINGS = {
    r"^(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*,? ": "",
    r"(\d)T(\d)|(\d)(?:ST|ND|RD|TH)\b": "${1}${3} ${2}",
    r"(:\d\d),(\d)": "${1}.${2}",
    r"(?:,|\s|\bAT\b)+": " ",
    r"^(\d{4})[/.](\d\d?)[/.](\d\d?)": "${1}-${2}-${3}",
    r"^(\d\d?)[ -]([A-Z]+)[ -](\d\d) ": "${1} ${2} 20${3} ",
    r"^(\d\d?)-([A-Z]+)-": "${1} ${2} ",
    r"^(\d\d?[/.-]\d\d?[/.-])(\d\d) ": "${1}20${2} ",
    r" ?(?:Z|UTC|GMT)$": "+00",
    r" ?(?:UTC|GMT)? ?([+-]\d\d:?\d\d)$": "${1}",
    r"(\d)([AP]M)": "${1} ${2}",
}
_DAY_AND_MONTH = r"^(\d\d?)[/.-](\d\d?)[/.-](\d{4})"
_SAMPLE = 50
_DAY = 86400
# From 1995 to 2050.
_DAY_NUMBERS = (34_700, 54_800)
_YEARS = (1900, 2050)
# In 2004. Hardly any history is older.
_EARLIEST = 1_100_000_000


def seconds_of(table: FileTable, field: str) -> pl.Series:
    """Unix seconds as floats, or null where a value is no time."""
    times = table.rows[field]
    if times.dtype == pl.Datetime:
        return _from_datetimes(times, table)
    if times.dtype.is_numeric():
        return _from_numbers(times.cast(pl.Float64), table)
    text = table.rows.select(table.text(field).str.strip_chars()).to_series()
    if "date" in table:
        clock_only = text.str.contains(r"^\d\d?:\d\d")
        dated = table.rows.select(table.text("date")).to_series() + " " + text
        text = dated.zip_with(clock_only.fill_null(False), text)
    seconds = _from_numbers(text.cast(pl.Float64, strict=False), table)
    seconds = _fill(seconds, text, _COMMON, table)
    if seconds.null_count() > text.null_count():
        seconds = _fill(
            seconds, _respelled(text.set(seconds.is_not_null(), None), table), _FORMATS, table
        )
    return seconds


def _from_numbers(numbers: pl.Series, table: FileTable) -> pl.Series:
    number = pl.first()
    frame = numbers.fill_nan(None).to_frame()
    whole = table.context.whole
    known, days, fractions, large = frame.select(
        known=number.count(),
        days=number.is_between(*_DAY_NUMBERS, closed="none").sum(),
        fractions=(number % 1 != 0).sum(),
        large=(number >= 1e11).sum(),
    ).row(0)
    if whole.decide(
        "day numbers", lambda n, days, odd: n == days and odd > 0, known, days, fractions
    ):
        raise UnreadableFile(
            f"{table.name}: times such as {frame.min().item()} look like a spreadsheet's day"
            " numbers: format the column as 2024-01-31 18:30:00"
        )
    _refuse_other_units(frame, known, fractions, table)
    # From 1e11 to 1e12 lie both the far future in seconds and the last century in
    # milliseconds, so there the rest of the column decides.
    mostly_large = whole.decide("milliseconds", lambda n, large: 0 < n <= 2 * large, known, large)
    if large:
        milliseconds = number >= (1e11 if mostly_large else 1e12)
        unit = pl.when(number >= 1e18).then(1e9).when(number >= 1e15).then(1e6)
        frame = frame.select(number / unit.when(milliseconds).then(1e3).otherwise(1))
    seconds = frame.to_series()
    if table.local_epoch:
        clock = (seconds.clip(0, 2**33) * 1000).cast(pl.Int64).cast(pl.Datetime("ms"))
        # A player with no clock counts from 0, in no zone.
        return _from_datetimes(clock, table).zip_with(seconds > _DAY, seconds)
    return seconds


def _refuse_other_units(
    numbers: pl.DataFrame, known: int, fractions: int, table: FileTable
) -> None:
    mistakes = {
        "years: for a list of tracks, use --library": _YEARS,
        "Unix seconds divided by 1000: multiply them": (_EARLIEST / 1000, table.context.now / 1000),
    }
    for what, bounds in mistakes.items() if fractions or not table.may_be_export else ():
        within = numbers.select(pl.first().is_between(*bounds).sum()).item()
        if table.context.whole.decide(what, lambda n, within: 0 < n == within, known, within):
            raise UnreadableFile(
                f"{table.name}: times such as {numbers.min().item():.10g} are all in January 1970,"
                f" and look like {what}"
            )


def _from_datetimes(times: pl.Series, table: FileTable) -> pl.Series:
    zone = table.context.options.timezone
    if zone and getattr(times.dtype, "time_zone", None) is None and times.count():
        if table.layout.utc:
            table.note("this layout is always in UTC, so --timezone was not applied")
        else:
            times = _in_zone(times, zone)
    return times.dt.epoch("ms") / 1000


def _in_zone(times: pl.Series, zone: str) -> pl.Series:
    try:
        exact, hour_later = (
            clock.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
            for clock in (times, times.dt.offset_by("1h"))
        )
    except pl.exceptions.PolarsError as problem:
        raise UnreadableFile(f"cannot use the time zone {zone}: {first_line(problem)}") from None
    # A time in the hour that summer time skips comes from a clock not yet put forward.
    return exact.fill_null(hour_later)


def _fill(
    seconds: pl.Series, text: pl.Series, formats: Sequence[str], table: FileTable
) -> pl.Series:
    """Fill the nulls of `seconds` from `text`, trying first the formats that fit a sample."""

    def parse(values: pl.Series, spelling: str) -> pl.Series:
        times = values.str.to_datetime(spelling, time_unit="ms", strict=False, cache=False)
        return times.dt.replace_time_zone("UTC") if spelling.endswith("Z") else times

    waiting = (seconds.is_null() & text.is_not_null()).arg_true()
    if waiting.is_empty():
        return seconds
    sample = text[waiting.gather_every(len(waiting) // _SAMPLE + 1)]
    for spelling in sorted(formats, key=lambda spelling: parse(sample, spelling).null_count()):
        times = parse(text[waiting], spelling)
        # A year of two digits would otherwise pass for one of the first century.
        parsed = (times.dt.year() >= 1000).fill_null(False)
        seconds = seconds.scatter(
            waiting.filter(parsed), _from_datetimes(times.filter(parsed), table)
        )
        waiting = waiting.filter(~parsed)
        if waiting.is_empty():
            break
    return seconds


def _respelled(text: pl.Series, table: FileTable) -> pl.Series:
    respelled = text.str.to_uppercase()
    for pattern, replacement in _RESPELLINGS.items():
        respelled = respelled.str.replace_all(pattern, replacement)
    order = "${3}-${2}-${1}" if _is_day_first(respelled, text, table) else "${3}-${1}-${2}"
    return respelled.str.replace(_DAY_AND_MONTH, order)


def _is_day_first(respelled: pl.Series, text: pl.Series, table: FileTable) -> bool:
    if table.context.options.day_first is not None:
        return table.context.options.day_first
    parts = respelled.str.extract_groups(_DAY_AND_MONTH).struct.unnest()
    first, second, _ = parts.cast(pl.Int32, strict=False)
    whole = table.context.whole
    day_first = whole.anywhere("a day first", (first > 12).any())
    month_first = whole.anywhere("a month first", (second > 12).any())
    doubtful = (first != second).arg_true()
    if day_first == month_first and len(doubtful):
        row = doubtful[0]
        raise UnreadableFile(
            f"{table.place(table.rows[LINE][row])}: the dates, such as {text[row][:40]!r}, could be"
            " day-first or month-first: say which with --day-first or --month-first"
        )
    return day_first
