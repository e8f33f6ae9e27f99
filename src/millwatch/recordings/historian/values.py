"""What an export's cells hold: numbers, states, or words that stand for no value."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from millwatch.errors import MillwatchError
from millwatch.recordings.datasets.labels import may_be_thousands, tidied
from millwatch.recordings.historian.sheets import Sheet
from millwatch.wording import listed, number

# What historians and spreadsheets write in place of a value. Among numbers, any other word is missing too.
_NO_VALUE = (
    r"(?i)^(?:bad.*|.*time ?out|shut ?down|pt created|no (?:good |more )?(?:data|result|sample|value).*"
    r"|.*fail(?:ed|ure)?|intf shut|scan off|configure|not connect.*|(?:over|under|out of) ?range|unit down"
    r"|arc off-line|out of serv.*|invalid.*|uncertain.*|questionable|error|unknown"
    r"|\(?null\)?|nan|nat|n/?a|none|[-+]?inf|#.*|\[-\d+\].*|[-?*. ]+)$"
)
_NUMBER = r"^(?P<number>[-+−]?[.,]?\d[\d.,'’\s]*(?:[eE][-+]?\d+)?)\s*(?P<unit>%|[a-zA-Z°/]{1,5})?$"
GOOD = r"(?i)^(?:good.*|ok|gut|19[2-9]|2[01]\d)$"
"""Matches a quality that marks a value as good. The numbers are OPC's codes."""
_FILLERS = (-999, -9999, -99999, -999999, -32768, -32767, 9999, 32767, 65535, 99999, 999999)
# A value is a filler if it lies beyond the 10th or 90th percentile by this many times their span or their size,
# whichever is larger.
_FAR = 10
_MOST_STATES = 50
_JUDGED_CELLS = 1000


@dataclass(frozen=True)
class Values:
    numbers: NDArray[np.float64]
    """NaN where there is no value. For states, the index of each."""
    states: tuple[str, ...] | None
    unit: str
    """As written beside the numbers."""
    words: Counter[str]
    """What stood in place of a value, and how often."""

    def __str__(self) -> str:
        if self.states:
            return listed(self.states, 8)
        return f"{number(np.nanmin(self.numbers))} to {number(np.nanmax(self.numbers))}"


def values_in(cells: pl.Series, quality: pl.Series | None, sheet: Sheet) -> Values:
    """Read one tag's cells, none of which is empty, as numbers or as states."""
    cells = cells.str.normalize("NFKC")
    parts = cells.str.extract_groups(_NUMBER).struct.unnest()
    is_number = parts["number"].is_not_null()
    is_state = ~is_number & ~cells.str.contains(_NO_VALUE)
    states, unit = None, ""
    if is_state.sum() > is_number.sum():
        numbers, states = _states(cells.set(~is_state, None))
    else:
        numbers = _without_fillers(_numbers(parts["number"], sheet))
        unit = _commonest(parts["unit"]) or ""
    shown = cells
    if quality is not None:
        is_good = _is_good(quality)
        numbers = np.where(is_good.to_numpy(), numbers, np.nan)
        shown = cells.zip_with(is_good, "quality " + quality)
    return Values(
        numbers, states, unit, Counter(dict(shown.filter(np.isnan(numbers)).value_counts().iter_rows()))
    )


def _commonest(cells: pl.Series) -> str | None:
    return cells.drop_nulls().mode().sort().first()  # type: ignore[return-value]


def _is_good(quality: pl.Series) -> pl.Series:
    """Mark the good rows. 0 means good in some historians and bad in others, so among unknown codes the commonest is
    taken as good.
    """
    is_good = quality.str.contains(GOOD)
    if not is_good.any():
        is_code = ~quality.str.contains(_NO_VALUE)
        is_good = is_code & (quality == _commonest(quality.filter(is_code))) if is_code.any() else is_code
    return is_good.fill_null(True)


def _states(cells: pl.Series) -> tuple[NDArray[np.float64], tuple[str, ...]]:
    spellings = cells.drop_nulls().value_counts(name="n").sort("n", cells.name, descending=True)[cells.name]
    if len(spellings) > _MOST_STATES:
        raise MillwatchError(
            f"its cells, such as {spellings[0][:40]!r}, are neither numbers nor a few states. Choose another tag."
        )
    usual = {key_of(text): tidied(text) for text in spellings.reverse()}
    states = tuple(sorted(usual.values()))
    codes = {text: states.index(usual[key_of(text)]) for text in spellings}
    return cells.replace_strict(codes, default=None, return_dtype=pl.Float64).to_numpy(), states


def key_of(name: str) -> str:
    """The same for spellings of a tag or a state that differ only in case, width or a final full stop."""
    return tidied(unicodedata.normalize("NFKC", str(name))).casefold().removesuffix(".")


def _numbers(texts: pl.Series, sheet: Sheet) -> NDArray[np.float64]:
    texts = _plain(texts)
    if _decimal_mark(texts, sheet) == ",":
        with_comma = texts.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True)
        is_grouped = texts.str.contains(r",|^[-+]?[1-9]\d{0,2}(?:\.\d{3})+$").fill_null(False)
        texts = with_comma.zip_with(is_grouped, texts)
    else:
        texts = texts.str.replace_all(",", "", literal=True)
    return texts.cast(pl.Float64, strict=False).to_numpy()


def _plain(texts: pl.Series) -> pl.Series:
    return texts.str.replace_all(r"['’\s]", "").str.replace("−", "-", literal=True)


def _decimal_mark(texts: pl.Series, sheet: Sheet) -> str:
    """A number such as `1.040` does not show the decimal mark. The tag's other numbers decide, else the other tags'."""
    if own := _marks_shown(texts):
        return own[0]
    marked = texts.filter(texts.str.contains("[.,]"))
    if not len(marked):
        return "."
    others = pl.concat([column.drop_nulls().head(_JUDGED_CELLS) for column in sheet.cells])
    if len(shown := _marks_shown(_plain(others))) == 1:
        return shown[0]
    has_commas = marked.str.contains(",", literal=True).any()
    if (has_commas and sheet.separator != ";") or may_be_thousands(texts.drop_nulls().unique()):
        raise MillwatchError(
            f"{marked[0]} may mean {marked[0].replace(',', '.')} or {re.sub('[.,]', '', marked[0])}. Export the "
            "numbers with a decimal point, and no mark between the thousands."
        )
    return "," if has_commas else "."


def _marks_shown(texts: pl.Series) -> list[str]:
    """The marks that some number shows to be the decimal mark, the comma first."""
    is_clear = ~texts.str.contains(r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$")
    forms = r"^[-+]?(?:(?:\d*|[1-9]\d{0,2}(?:GROUP\d{3})+)MARK\d+(?:[eE][-+]?\d+)?|[1-9]\d{0,2}(?:GROUP\d{3}){2,})%?$"
    return [
        mark
        for mark, group in (",.", ".,")
        if (
            is_clear & texts.str.contains(forms.replace("MARK", f"[{mark}]").replace("GROUP", f"[{group}]"))
        ).any()
    ]


def _without_fillers(numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    """Some historians write a number such as -9999 for no value, and one of those would ruin a model."""
    numbers = np.where(np.abs(numbers) < 1e20, numbers, np.nan)
    is_filler = np.isin(numbers, _FILLERS)
    usual = numbers[~np.isnan(numbers) & ~is_filler]
    if not len(usual):
        return np.where(is_filler, np.nan, numbers)
    low, high = np.quantile(usual, [0.1, 0.9])
    # The size counts too, so that a tag that is mostly constant, or is 0 during stops, keeps its other values.
    reach = _FAR * max(high - low, abs(high), abs(low)) or np.inf
    is_far = (numbers < low - reach) | (numbers > high + reach)
    is_far &= is_far.mean() < 0.02
    return np.where(
        is_far | (is_filler & ((numbers < usual.min()) | (numbers > usual.max()))), np.nan, numbers
    )


def looks_like_numbers(cells: pl.Series) -> bool:
    sample = cells.drop_nulls().head(1000)
    return bool(sample.str.contains(_NUMBER).sum() >= (~sample.str.contains(f"{_NUMBER}|{_NO_VALUE}")).sum())


def unit_in(text: str) -> str | None:
    """The unit of a plant's tag, if the text is one.

    >>> [unit_in(text) for text in ("%", "[t]", "kW", "t/h", "PV", "Mill 1")]
    ['%', 't', 'kW', 't/h', None, None]
    """
    bare = text.strip("()[]{} ")
    known = r"%.{0,8}|pct|percent|[kM]?(?:g|W|Pa|N|V|A)|t|tonnes?|tons?|t/h|tph|bar|psi|rpm|m3|m³|[cm]?m|mA|dB|°\w?"
    return bare if re.fullmatch(known, bare, re.I) else None
