"""Making the labels and groups of a set of entries consistent."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from math import inf

from millwatch.errors import MillwatchError
from millwatch.recordings.datasets.entry import Entry
from millwatch.recordings.datasets.overrides import overridden
from millwatch.recordings.read_errors import tell
from millwatch.wording import listed

INVISIBLE = re.compile("[\0\u200b\ufeff]")


def settled(entries: Sequence[Entry], source: str) -> list[Entry]:
    """Give each label and group one spelling, drop repeated rows, and let labelled segments override their whole
    file.
    """
    label_of = _one_spelling((entry.label for entry in entries if entry.label), "label", source)
    group_of = _one_spelling((entry.group for entry in entries if entry.group != entry.file), "group", source)
    by_file: dict[object, list[Entry]] = defaultdict(list)
    real_folder = cache(os.path.realpath)
    kept, twice = {}, []
    for entry in entries:
        # Following the links once a folder is much quicker than once a file.
        is_link = os.path.islink(entry.path)  # noqa: PTH114
        folder, name = os.path.split(os.path.realpath(entry.path) if is_link else entry.path)
        place = real_folder(folder), os.path.normcase(name)
        first = (by_file[place] or [entry])[0]
        # A row without a group joins the group of its file's first row, even if the two spell the path differently.
        group = group_of(first.group if entry.group == entry.file else entry.group)
        label = entry.label and label_of(entry.label)
        if (label, group) != (entry.label, entry.group):
            entry = replace(entry, label=label, group=group)
        key = (
            place,
            label,
            entry.level,
            group,
            entry.start_s or 0,
            entry.end_s,
            entry.rate_hz,
            entry.channels,
        )
        if key in kept:
            twice.append(repr(entry.file))
        else:
            kept[key] = entry
            by_file[place].append(entry)
    if twice:
        tell(source, f"these files are listed twice in the same way, and are used once: {listed(twice)}.")
    rows = {id(entry): [entry] for entry in kept.values()}
    for same_file in by_file.values():
        if len(same_file) > 1:
            rows |= {id(entry): overridden(entry, same_file) for entry in same_file}
            _check_overlaps([row for entry in same_file for row in rows[id(entry)]], source)
    _check_levels(entries, source)
    if len(units := {entry.level_unit.casefold() for entry in entries} - {""}) > 1:
        raise MillwatchError(
            f"{source}: its levels are in {listed(sorted(units))}. Give them all in one unit."
        )
    return [row for own in rows.values() for row in own]


def tidied(text: str) -> str:
    """Normalise a label or a group: single spaces, no invisible characters, and each accent joined to its letter."""
    return " ".join(unicodedata.normalize("NFC", INVISIBLE.sub("", text)).split())


def may_be_thousands(cells: Iterable[str]) -> str | None:
    """Return a cell whose mark may separate thousands, if the other numbers of its column suggest that.

    A spreadsheet writes 998 and 1031 as `998` and `1.031` in much of the world. Read as a fraction, that ruins a model.

    >>> may_be_thousands(["998", "1.031"]), may_be_thousands(["998", "1.031", "2.5"]), may_be_thousands(["1.031"])
    ('1.031', None, None)
    """
    example, has_hundreds = None, False
    for cell in cells:
        if re.fullmatch(r"[1-9]\d?[.,]\d{3}", cell):
            example = example or cell
        elif re.search(r"\d[.,]\d|\d{4}", cell):
            return None
        else:
            has_hundreds |= cell.isdecimal() and int(cell) > 100
    return example if has_hundreds else None


def spelling_key(text: str) -> str:
    """What is left of a label or a group without its letter case, its spaces and a final full stop."""
    return re.sub(r"\s", "", unicodedata.normalize("NFKC", text).casefold()).removesuffix(".")


def _one_spelling(texts: Iterable[str], what: str, source: str) -> Callable[[str], str]:
    """Maps the texts that have one `spelling_key` to the commonest of them."""
    spellings = defaultdict(list)
    for text, _ in Counter(texts).most_common():
        spellings[spelling_key(text)].append(text)
    for first, *others in spellings.values():
        if others:
            tell(source, f"the {what} {' and '.join(map(repr, others))} is taken as {first!r}.")
    usual = {text: same[0] for same in spellings.values() for text in same}
    return lambda text: usual.get(text, text)


def _check_overlaps(entries: Sequence[Entry], source: str) -> None:
    """Refuse samples that have two labels, or that could be in training and in testing at once."""
    by_channels = defaultdict(list)
    for entry in sorted(entries, key=lambda entry: entry.start_s or 0):
        by_channels[entry.channels].append(entry)
    for ordered in by_channels.values():
        longest = ordered[0]
        for entry in ordered[1:]:
            # Segments that were marked with a mouse may overlap slightly.
            if (entry.start_s or 0) < (longest.end_s or inf) - 0.05:
                for what in ("label", "level", "group"):
                    one, other = getattr(longest, what), getattr(entry, what)
                    if one != other and None not in (one, other):
                        raise MillwatchError(
                            f"{source}: from {entry.start_s or 0:g} s on, '{entry.file}' has both the {what} "
                            f"{one!r} and the {what} {other!r}. Give each segment one {what}."
                        )
            longest = max(longest, entry, key=lambda entry: entry.end_s or inf)


def _check_levels(entries: Sequence[Entry], source: str) -> None:
    """Refuse a level that looks as if it lost its decimal mark, such as 325 among levels from 20 to 40. One such
    level ruins a model.
    """
    levels = sorted({entry.level for entry in entries if entry.level is not None})
    for n_usual in range(max(3, len(levels) * 3 // 4), len(levels)):
        low, high, odd = levels[0], levels[n_usual - 1], levels[n_usual]
        tolerance = (high - low) / 2
        meant = [
            odd / factor for factor in (10, 100, 1000) if low - tolerance <= odd / factor <= high + tolerance
        ]
        # Levels in equal ratios, such as 1, 10, 100 and 1000, are intended. So is any level that could be a percentage.
        is_apart = odd - high > 4 * tolerance and odd * levels[n_usual - 2] > 1.5 * high * high
        if meant and is_apart and odd > 100:
            file = next(entry.file for entry in entries if entry.level == odd)
            raise MillwatchError(
                f"{source}: '{file}' has the level {odd:g}, and the others lie from {low:g} to {high:g}. If "
                f"{meant[0]:g} was meant, correct it. If not, add a recording with a level in between."
            )
