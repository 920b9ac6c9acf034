"""A run as one HTML page that needs nothing else."""

from collections.abc import Iterator
from html import escape

from replay.evaluation import result_tables
from replay.evaluation.plots import plots
from replay.evaluation.protocols import PROTOCOLS
from replay.evaluation.result_tables import ResultTable
from replay.evaluation.scores import Outcome
from replay.evaluation.summary import Summary
from replay.settings_file import as_toml
from scoring.settings import EngineSettings

# The characters that fit half of the page.
_NARROW = 56
_LIFTED = ("bounds", "padding", "pair_window", "longest_session", "window_plays")
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c1c1c; background: white;
       max-width: 70rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { margin-bottom: 0 }
h2 { font-size: 1.05rem; margin: 0 0 .4rem }
.verdict { font-size: 1.15rem }
.warning { border-left: 4px solid #d55e00; padding-left: .6rem }
main { display: grid; gap: 2rem 3rem; margin-top: 2rem;
       grid-template-columns: repeat(auto-fit, minmax(min(30rem, 100%), 1fr)) }
section { min-width: 0; break-inside: avoid }
.wide { grid-column: 1 / -1 }
section > svg { width: 100%; height: auto }
.keys { display: flex; flex-wrap: wrap; gap: 0 1rem; margin: 0; padding: 0; font-size: .85rem }
.keys li { display: flex; align-items: center; gap: .3rem }
.keys svg { flex: none }
table { border-collapse: collapse; width: 100%; font-size: .9rem }
th, td { padding: .25rem .4rem; border-bottom: 1px solid #ddd; text-align: left }
thead th, td { overflow-wrap: normal }
tbody th { font-weight: normal; min-width: 7rem }
td, pre { font-family: ui-monospace, monospace; font-size: .85rem }
pre { white-space: pre-wrap; background: #f4f4f4; padding: .6rem }
dt { font-weight: 600 }
dd { margin: 0 0 .5rem }
@media screen and (max-width: 44rem) {
  thead { display: none }
  tr { display: flex; flex-wrap: wrap; border-bottom: 1px solid #ddd }
  th, td { border: 0 }
  tbody th { flex: 100%; font-weight: 600 }
  td::before { content: attr(data-heading); display: block; font: .75rem system-ui; color: #555 }
}
@media print {
  body { font-size: 10pt; margin: 0 }
  main { display: block }
  section { margin-bottom: 1.2rem }
  section > svg { width: 12cm }
  table, td, pre { font-size: 8pt }
}
"""


def _section(title: str, html: str, kind: str = "") -> str:
    return f'<section class="{kind}"><h2>{escape(title)}</h2>{html}</section>\n'


def _table(table: ResultTable) -> str:
    headings = list(map(escape, table.headings))
    head = "".join(f'<th scope="col">{text}</th>' for text in headings)
    body = "".join(
        f'<tr><th scope="row">{escape(label)}</th>'
        + "".join(
            f'<td data-heading="{heading}">{escape(cell)}</td>'
            for heading, cell in zip(headings[1:], cells, strict=True)
        )
        + "</tr>"
        for label, *cells in table.rows
    )
    html = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
    characters = sum(max(map(len, column)) + 2 for column in zip(*table.rows, strict=True))
    return _section(table.title, html, "wide" * (characters > _NARROW or len(headings) > 5))


def _method(summary: Summary) -> Iterator[tuple[str, str]]:
    facts = summary.provenance
    yield "Split", f"{result_tables.heading(summary)} {PROTOCOLS[summary.protocol].split}"
    if facts.data_period and facts.test_period:
        days = (" to ".join(period) for period in (facts.data_period, facts.test_period))
        yield "Dates", "The plays are from {}, and the queries from {}, in UTC.".format(*days)
    yield "HR@n", "The hit rate: the share of queries whose next track is among the first n listed."
    yield "MRR@n", "The mean reciprocal rank: 1 / that track's place, or 0 if it is past n."
    yield "Notes", " ".join(result_tables.footnotes(summary))
    for label, it in facts.weights.items():
        yield (
            f"Weights of {label}",
            f"{it.file or 'The shipped ones'}, SHA-256 {it.sha256}. {it.about}",
        )
    yield "Version", f"Segue {facts.version}"


def page(outcome: Outcome, summary: Summary, command: str | None, settings: EngineSettings) -> str:
    """The report. `command` and `settings` say how to get the same figures again."""
    drawn, keys = plots(outcome, summary)
    legend = "".join(f"<li>{key}<span>{escape(label)}</span></li>" for label, key in keys.items())
    sections = list(map(_table, result_tables.tables(summary)))
    method = "".join(
        f"<dt>{escape(it)}</dt><dd>{escape(text)}</dd>" for it, text in _method(summary)
    )
    sections[1:1] = [
        _section("Method", f"<dl>{method}</dl>", "wide"),
        *(_section(title, f'{svg}<ul class="keys">{legend}</ul>') for title, svg in drawn.items()),
    ]
    lifted = _LIFTED if PROTOCOLS[summary.protocol].lifts_bounds else ()
    again = f"<pre>{escape(command)}</pre>" if command else ""
    toml = escape(as_toml(settings, lifted))
    again += f"<details><summary>Settings</summary><pre>{toml}</pre></details>"
    sections.append(_section("To run it again", again, "wide"))
    warnings = (f'<p class="warning">{escape(it)}</p>' for it in result_tables.warnings(summary))
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Segue replay</title>
<style>{_STYLE}</style>
<h1>Segue replay</h1>
<p class="verdict">{escape(result_tables.verdict(summary))}</p>
{"".join(warnings)}
<main>{"".join(sections)}</main>
</html>
"""
