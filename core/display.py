"""A result as sentences and tables, which a terminal prints and a notebook shows as HTML."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    #: It has so many columns that folding it to fit a terminal would break its numbers.
    wide: bool = False


#: An empty string only parts the lines of a terminal.
type Part = str | Table


def _row(tag: str, cells: Sequence[str]) -> str:
    return "<tr>" + "".join(f'<{tag} style="text-align: left">{escape(cell)}</{tag}>' for cell in cells) + "</tr>"


def _element(part: Part) -> str:
    if isinstance(part, str):
        return f'<p style="white-space: pre-wrap; margin: .4em 0">{escape(part)}</p>'
    body = "".join(_row("td", row) for row in part.rows)
    return f"<table><thead>{_row('th', part.header)}</thead><tbody>{body}</tbody></table>"


def as_html(parts: Iterable[Part]) -> str:
    """It takes the notebook's own fonts and colours. The classes stop MathJax from reading a $ in a user's name."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(_element(part) for part in parts if part)}</div>'
