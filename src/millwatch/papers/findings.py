"""What an experiment found, as one page and a CSV file a table."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Self

import pandas as pd

from millwatch.errors import MillwatchError
from millwatch.evaluation.splits import Optimism
from millwatch.model.training.segments import Data
from millwatch.papers.claims import RULES, Claim, Verdict, worst
from millwatch.papers.sample import Sample
from millwatch.recordings import read_data
from millwatch.report.origin import is_simulated
from millwatch.report.page import Page, Section, Tile, Tone
from millwatch.report.tables import write_table

NO_CLEAN_REFERENCE = (
    "A signal-to-noise ratio needs the signal without its noise, which a recording cannot give."
)
_CAVEAT = "Caveat"
_TONES: dict[str, Tone] = {
    Verdict.HELD: "good",
    Verdict.UNTESTED: "plain",
    Verdict.UNCLEAR: "warn",
    Verdict.FAILED: "bad",
}
_TERMS = {
    "Window": "a short piece of a recording, which is judged on its own",
    "Group": "the recordings of one run or day",
    "SNR": "signal-to-noise ratio",
    "SD": "standard deviation",
}


@dataclass(frozen=True)
class Paper:
    name: str
    """Of its command and its files."""
    heading: str
    title: str
    terms: dict[str, str]
    """Its abbreviations, spelt out."""


@dataclass(repr=False)
class Findings:
    """The result of a paper's experiments: the `tables` by name, the `claims` with their verdicts, and the `page`."""

    name: str
    folder: Path
    page: Page
    has_clean_reference: bool
    """Whether the experiment runs the simulator itself, and so knows the signal without its noise."""
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    claims: list[Claim] = field(default_factory=list)

    @classmethod
    def start(cls, paper: Paper, folder: Path, sample: Sample, data: Data | None) -> Self:
        simulated = data is None or is_simulated([data], read_data)
        page = Page(
            paper.heading, subtitle=sample.describe(data), simulated=simulated, terms=paper.terms | _TERMS
        )
        page.points.append(
            ("The paper", f"“{paper.title}”. Numbers of tables, figures and sections (§) are its own.")
        )
        return cls(paper.name, folder, page, data is None)

    def warn(self, caveats: Iterable[Optimism | None]) -> None:
        """Say above all else why the grouped figures are optimistic, if they are."""
        self.page.points += [(_CAVEAT, str(caveat)) for caveat in dict.fromkeys(caveats) if caveat]

    @property
    def page_path(self) -> Path:
        return self.folder / f"{self.name}.html"

    @property
    def summary(self) -> str:
        counts = Counter(claim.verdict for claim in self.claims)
        parts = ", ".join(f"{counts[verdict]} {verdict}" for verdict in reversed(Verdict) if counts[verdict])
        return f"Of {len(self.claims)} claims of the paper: {parts}."

    def claim(self, place: str, statement: str, verdict: Verdict, evidence: str) -> None:
        self.claims.append(Claim(place, statement, verdict, evidence))

    def table(
        self,
        section: Section,
        name: str,
        rows: pd.DataFrame,
        caption: str,
        digits: int,
        formats: Mapping[str, str] | None = None,
    ) -> None:
        """Keep a table for its CSV file, and show it with `digits` decimals. Users' text must be in cells.

        On the page, a column whose name ends in SD joins the one before it, as mean ± SD.
        """
        self.tables[name] = rows
        forms = {**dict.fromkeys(rows.select_dtypes("float"), f"{{:z.{digits}f}}"), **(formats or {})}
        shown = rows.copy()
        for mean, sd in pairwise(rows):
            if sd.endswith("SD"):
                form = forms.pop(mean).format
                spreads = shown.pop(sd).map(form, na_action="ignore").astype("str")
                shown[mean] = rows[mean].map(form) + ("\N{NBSP}±\N{NBSP}" + spreads).fillna("")
        section.table(shown, caption, formats=forms, index=False, max_rows=200, tones={"verdict": _TONES})

    def leave_out(self, section: Section, name: str, reason: str) -> None:
        """Say why a table is left out. Its CSV file gives the reason too, and so replaces one from an earlier run."""
        self.tables[name] = pd.DataFrame({"left out": [reason]})
        section.text(f"Left out. {reason}")

    def write(self) -> None:
        first = Section("The paper's claims")
        rows = [(c.place, c.statement, c.verdict.value, c.evidence) for c in self.claims]
        self.table(
            first, "claims", pd.DataFrame(rows, columns=["place", "claim", "verdict", "here"]), RULES, 0
        )
        self.page.sections.insert(0, first)
        self.page.verdict = self.summary
        self.page.tone = _TONES[worst(claim.verdict for claim in self.claims)]
        for name, table in self.tables.items():
            write_table(table, self.folder / f"{self.name}-{name}.csv")
        self.page.write(self.page_path)

    def headline(self, name: str, percent: float, note: str) -> None:
        self.page.tiles.append(Tile(name, f"{percent:.1f} %", note))

    def __repr__(self) -> str:
        lines = [f"{c.verdict:<11}{c.statement}\n{'':<11}{c.evidence}" for c in self.claims]
        caveats = [str(text) for heading, text in self.page.points if heading == _CAVEAT]
        simulated = ["Every figure is SIMULATED."] if self.page.simulated else []
        where = f"The page is {self.page_path}, with its tables beside it as CSV."
        return "\n".join([self.page.subtitle, *simulated, "", *lines, "", self.summary, *caveats, where])


def output_folder(out: str | os.PathLike[str], data: Data | None) -> Path:
    """Refuse a folder in DATA, where the tables would be read as recordings the next time."""
    if isinstance(data, str | os.PathLike) and Path(out).resolve().is_relative_to(Path(data).resolve()):
        raise MillwatchError(f"{out}: this folder lies in the data, {data}. Give --out a folder outside it.")
    return Path(out)
