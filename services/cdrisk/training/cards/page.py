"""This renders blocks as one HTML file, and escapes all text."""

from base64 import b64encode
from collections.abc import Iterable
from html import escape
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from matplotlib import rc_context
from matplotlib.figure import Figure

from cdrisk.training.base.card_table import CardTable, cell_text


class Heading(NamedTuple):
    text: str


class Text(NamedTuple):
    text: str
    warning: bool = False


class Bullets(NamedTuple):
    items: list[str]


class Plot(NamedTuple):
    figure: Figure
    alt: str


Block = Heading | Text | Bullets | Plot | CardTable


def page(title: str, subtitle: str, blocks: Iterable[Block]) -> bytes:
    style = Path(__file__).with_name("page.css").read_text(encoding="utf-8")
    return (
        '<!doctype html>\n<html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escape(title)}</title>\n<style>\n{style}</style>\n"
        f'<main><h1>{escape(title)}</h1>\n<p class="lead">{escape(subtitle)}</p>\n'
        + "\n".join(map(_html, blocks))
        + "\n</main></html>\n"
    ).encode()


def _html(block: Block) -> str:
    match block:
        case Heading(text):
            return f"<h2>{escape(text)}</h2>"
        case Text(text, warning):
            return ('<p class="warning">' if warning else "<p>") + f"{escape(text)}</p>" if text else ""
        case Bullets(items):
            return "<ul>" + "".join(f"<li>{escape(item)}</li>" for item in items) + "</ul>"
        case Plot(figure, alt):
            return f'<img alt="{escape(alt)}" src="data:image/svg+xml;base64,{_svg(figure)}">'
        case CardTable(title, header, rows, note):
            head = "".join(f"<th>{escape(name)}</th>" for name in header)
            body = "\n".join("<tr>" + "".join(f"<td>{escape(cell_text(cell))}</td>" for cell in row) for row in rows)
            table = f'<div class="table"><table><tr>{head}\n{body}</table></div>'
            return (f"<h3>{escape(title)}</h3>" if title else "") + table + _html(Text(note))


def _svg(figure: Figure) -> str:
    written = BytesIO()
    # A fixed salt makes the same figure give the same bytes.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "cdrisk"}):
        figure.savefig(written, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return b64encode(written.getvalue()).decode()
