"""Paragraphs and tables of text, for a terminal and for a notebook."""

from collections.abc import Iterable, Sequence
from html import escape

_FIGURE = "text-align:right;white-space:nowrap"


class Table:
    """Rows of text under a header. The first column names the row, and the others hold figures."""

    def __init__(self, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        self.header, self.rows = header, list(rows)

    def __str__(self) -> str:
        """Columns aligned by their width on a terminal, where a Chinese character takes two cells."""
        from rich.cells import cell_len

        lines = [self.header, *self.rows]
        widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
        padded = (
            [(" " * (width - cell_len(cell)), cell) for cell, width in zip(line, widths, strict=True)]
            for line in lines
        )
        return "\n".join("  ".join([first[1] + first[0], *map("".join, rest)]) for first, *rest in padded)


def blocks_as_html(blocks: Iterable[str | Table]) -> str:
    return _for_notebook(
        _table([_row(block.header, "th", _FIGURE), *(_row(row, "td", _FIGURE) for row in block.rows)])
        if isinstance(block, Table)
        else f"<p>{escape(block)}</p>"
        for block in blocks
    )


def facts_as_html(facts: Iterable[tuple[str, str]]) -> str:
    """Show pairs of a title and a sentence as a table."""
    return _for_notebook([_table(_row(fact, "td", "text-align:left") for fact in facts)])


def _row(cells: Sequence[str], tag: str, style: str) -> str:
    name, *rest = map(escape, cells)
    others = "".join(f'<{tag} style="{style}">{cell}</{tag}>' for cell in rest)
    return f'<tr><th style="text-align:left">{name}</th>{others}</tr>'


def _table(rows: Iterable[str]) -> str:
    return f'<table style="margin:0 0 1em">{"".join(rows)}</table>'


def _for_notebook(parts: Iterable[str]) -> str:
    """Wrap HTML in the classes that stop Jupyter from typesetting a label with two dollar signs as a formula."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
