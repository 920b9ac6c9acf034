"""A run as one HTML page that needs nothing else."""

from html import escape

from replay.evaluation.plots import plots
from replay.evaluation.result_tables import ResultTable, footnotes, heading, tables
from replay.evaluation.scores import Outcome
from replay.evaluation.summary import Summary
from replay.settings_file import as_toml
from scoring.settings import EngineSettings

# The characters that fit half of the page.
_NARROW = 56
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c1c1c; background: white;
       max-width: 70rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h1 { margin-bottom: 0 }
h2 { font-size: 1.05rem; margin: 0 0 .4rem }
main { display: grid; gap: 2rem 3rem; margin-top: 2rem;
       grid-template-columns: repeat(auto-fit, minmax(min(30rem, 100%), 1fr)) }
section { overflow-x: auto }
.wide { grid-column: 1 / -1 }
details { margin-top: 2rem }
svg { width: 100%; height: auto }
table { border-collapse: collapse; width: 100%; font-size: .9rem }
th, td { padding: .25rem .4rem; border-bottom: 1px solid #ddd; text-align: left }
tbody th { font-weight: normal }
td, pre { font-family: ui-monospace, monospace; white-space: nowrap; font-size: .85rem }
pre { white-space: pre-wrap; background: #f4f4f4; padding: .6rem }
ul { color: #555; padding-left: 1.2rem }
"""


def _table(table: ResultTable) -> str:
    head = "".join(f'<th scope="col">{escape(text)}</th>' for text in table.headings)
    body = "".join(
        f'<tr><th scope="row">{escape(label)}</th>'
        + "".join(f"<td>{escape(cell)}</td>" for cell in cells)
        + "</tr>"
        for label, *cells in table.rows
    )
    html = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
    characters = sum(max(map(len, column)) + 2 for column in zip(*table.rows, strict=True))
    return _section(table.title, html, wide=characters > _NARROW or len(table.headings) > 5)


def _section(title: str, html: str, wide: bool = False) -> str:
    return f'<section class="{"wide" * wide}"><h2>{escape(title)}</h2>{html}</section>\n'


def page(outcome: Outcome, summary: Summary, command: str, settings: EngineSettings) -> str:
    """The report. `command` and `settings` say how to get the same figures again."""
    sections = list(map(_table, tables(summary)))
    sections[1:1] = (_section(title, svg) for title, svg in plots(outcome, summary))
    notes = "".join(f"<li>{escape(note)}</li>" for note in footnotes(summary))
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Segue replay</title>
<style>{_STYLE}</style>
<h1>Segue replay</h1>
<p>{escape(heading(summary))}</p>
<pre>{escape(command)}</pre>
<ul>{notes}</ul>
<main>{"".join(sections)}</main>
<details><summary>Settings</summary><pre>{escape(as_toml(settings))}</pre></details>
</html>
"""
