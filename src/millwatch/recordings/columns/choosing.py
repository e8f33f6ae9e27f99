"""Choosing the channels to read, among the columns of one or several tables."""

from collections.abc import Sequence

from millwatch.errors import MillwatchError
from millwatch.recordings.channels import ChannelChoice, parse_channels
from millwatch.recordings.columns.kinds import Survey
from millwatch.recordings.columns.vocabulary import split_unit
from millwatch.recordings.table import NO_NUMBERS, SPECTRUM
from millwatch.wording import listed

Choice = tuple[Survey, int]

_LISTED = 12
_FEW_ROWS = 64
# A logger's temperature and pressure are sampled over this many times more slowly than its vibration.
_FAR_SLOWER = 50


class SeveralSignalsError(MillwatchError):
    """Several sheets, groups or arrays could be the recording."""


def choose(surveys: Sequence[Survey], channels: ChannelChoice) -> list[Choice]:
    """Return the columns that `channels` names. By default, return all the signals of the table that is the
    recording.
    """
    usable = [survey for survey in surveys if survey.is_usable]
    reasons = [survey.fault for survey in surveys if survey.fault]
    faults = [reason for reason in reasons if reason != NO_NUMBERS]
    # A few settings or calibration points must not stand in for a recording that was refused.
    if not usable or (faults and channels is None and max(s.table.rough_n_rows for s in usable) < _FEW_ROWS):
        raise MillwatchError([*faults, *reasons, "it holds no samples of a signal."][0])
    # A column's own name may hold a comma.
    names = [column.name for survey in usable for column in survey.table.columns]
    wanted = [channels] if isinstance(channels, str) and channels in names else parse_channels(channels)
    if not wanted:
        return _signals(_only(usable))
    chosen = [choice for token in wanted for choice in _find(token, usable, surveys)]
    if len({(id(survey), i) for survey, i in chosen}) < len(chosen):
        raise MillwatchError(
            f"the channels {_listed(list(map(str, wanted)))} name one channel twice. Give each only once."
        )
    if len({survey.table.n_rows for survey, _ in chosen}) > 1:
        lengths = _listed([f"{full_name(choice)}: {choice[0].table.n_rows}" for choice in chosen])
        raise MillwatchError(
            f"the chosen channels differ in length ({lengths}). Choose channels of equal length."
        )
    return chosen


def passed_over(surveys: Sequence[Survey], chosen: Sequence[Choice]) -> list[str]:
    """Return a message for each part of the file that was left out. Spectra and settings get none."""
    others = [survey for survey in surveys if survey is not chosen[0][0]]
    notes = [
        f"'{other.table.name or 'a part'}' is left out: {other.fault}"
        for other in others
        if other.fault not in (None, SPECTRUM, NO_NUMBERS)
    ]
    if slower := [s for s in others if s.is_usable and s.is_timed and s.table.rough_n_rows >= _FEW_ROWS]:
        names = _listed([f"'{_handle(survey, surveys)}'" for survey in slower])
        notes.append(f"its longest part is read, and not the far shorter {names}. Choose with --channels.")
    return notes


def full_name(choice: Choice) -> str:
    """Return the name by which `--channels` can pick a column from a file with several tables."""
    survey, i = choice
    own = survey.table.columns[i].name or str(survey.kinds[: i + 1].count("signal"))
    return f"{survey.table.name}/{own}" if survey.table.name else own


def _signals(survey: Survey) -> list[Choice]:
    return [(survey, i) for i in survey.having("signal")]


def _only(usable: Sequence[Survey]) -> Survey:
    """Return the longest table if the others are clearly settings or calibrations. Otherwise ask the user to choose."""
    longest = max(usable, key=lambda survey: survey.table.rough_n_rows)
    n_rows = longest.table.rough_n_rows

    def is_minor(other: Survey) -> bool:
        rows = other.table.rough_n_rows
        is_untimed = longest.is_timed and not other.is_timed
        return rows < max(min(_FEW_ROWS, n_rows / 4), n_rows / (2 if is_untimed else _FAR_SLOWER))

    rivals = [survey for survey in usable if survey is longest or not is_minor(survey)]
    if len(rivals) == 1:
        return longest
    handles = [_handle(survey, usable) for survey in rivals]
    sizes = [f"{len(_signals(survey))} × {survey.table.rough_n_rows}" for survey in rivals]
    parts = _listed([f"'{handle}' ({size})" for handle, size in zip(handles, sizes, strict=True)])
    question = f'several parts could be the signal: {parts}. Choose one, as in --channels "{handles[0]}".'
    raise SeveralSignalsError(
        " ".join([question, *(note[0].upper() + note[1:] for note in longest.table.notes[:1])])
    )


def _handle(survey: Survey, among: Sequence[Survey]) -> str:
    """Return the value of `--channels` that picks all the signals of a table."""
    name = survey.table.name
    is_unique = name and sum(other.table.name == name and other.is_usable for other in among) == 1
    return name if is_unique else ",".join(map(full_name, _signals(survey)))


def _find(token: str | int, usable: Sequence[Survey], surveys: Sequence[Survey]) -> list[Choice]:
    every = [choice for survey in usable for choice in _signals(survey)]
    # These columns are left out by default, but the user can still pick them by name.
    spare = [
        (survey, i)
        for survey in usable
        for kind in ("axis", "marker", "spectrum")
        for i in survey.having(kind)
    ]
    if isinstance(token, str) and (found := _named(token, usable, every + spare)):
        return found
    if isinstance(token, int) or token.isdecimal():
        signals = _signals(_only(usable))
        if not 1 <= int(token) <= len(signals):
            raise MillwatchError(
                f"there is no channel {token}: the channels are numbered 1 to {len(signals)}."
            )
        return [signals[int(token) - 1]]
    for survey in surveys:
        if token in (survey.table.name, survey.table.name.rpartition("/")[2]) and not survey.is_usable:
            raise MillwatchError(f"{token}: {survey.fault or 'it holds no signal.'}")
    names = [full_name(choice) if len(usable) > 1 else _own_name(choice) for choice in every]
    raise MillwatchError(f"there is no channel '{token}'. The channels are {_listed(names)}.")


def _own_name(choice: Choice) -> str:
    return full_name(choice).removeprefix(f"{choice[0].table.name}/" if choice[0].table.name else "")


def _named(token: str, usable: Sequence[Survey], every: Sequence[Choice]) -> list[Choice]:
    """Find columns by name: first as it is spelt, then in any letter case, then without the unit, then without the
    path.
    """

    def spellings(choice: Choice) -> list[str]:
        name = choice[0].table.columns[choice[1]].name
        table, number = choice[0].table.name, choice[0].kinds[: choice[1] + 1].count("signal")
        return [name or "", *([full_name(choice), f"{table}/{number}"] if table else [])]

    folded = token.casefold().strip("/")
    tests = [
        lambda name: name == token,
        lambda name: name.casefold() == folded,
        lambda name: split_unit(name)[0].casefold() == folded,
        lambda name: not token.isdecimal() and name.casefold().endswith(f"/{folded}"),
    ]
    for test in tests:
        found = [choice for choice in every if any(map(test, spellings(choice)))]
        if len(found) > 1:
            raise MillwatchError(
                f"several channels are called '{token}': {_listed([full_name(choice) for choice in found])}. "
                "Give a full name or a number."
            )
        tables = [survey for survey in usable if test(survey.table.name)]
        if found or (tables and not token.isdecimal()) or len(tables) == 1 < len(usable):
            return found or _signals(_only(tables))
    return []


def _listed(items: Sequence[str]) -> str:
    return listed(items, _LISTED)
