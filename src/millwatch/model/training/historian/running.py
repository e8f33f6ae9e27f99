"""A tag that says when the mill runs: a switch, a state in words, or its power or speed."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from millwatch.errors import MillwatchError
from millwatch.model.labels import Role, find_label, spelt_role
from millwatch.recordings.historian.export import Export, Series
from millwatch.wording import listed

_RUNS = re.compile(
    r"run(?:ning|s)?|on|true|yes|start(?:ed)?|active|ein|läuft|betrieb|marche|en marcha|ligado|运行"
)
_STANDS = re.compile(
    r"false|no|inactive|not running|trip(?:ped)?|standby|idle|aus|steht|arrêt|parado|desligado|停止"
)
# A mill that turns draws over half its usual power, even with balls alone, and no drive runs it this slowly.
_SHARE_OF_USUAL = 0.3


@dataclass(frozen=True)
class RunningTag:
    """The mill runs while the tag lies from `low` to `high`, or is one of `values`."""

    series: Series
    low: float = np.inf
    high: float = np.inf
    values: tuple[float, ...] = ()

    @classmethod
    def in_export(cls, export: Export, text: str) -> Self:
        """`text` is a tag's name, or a condition such as `power>500` or `state=Auto,Manual`."""
        condition = (
            None if export.has(text) else re.fullmatch(r"(.+?)\s*([<>])=?\s*(.+)|(.+?)\s*(=)=?\s*(.+)", text)
        )
        if not condition:
            return cls._plain(export.series(text, "--running"))
        name, sign, wanted = filter(None, condition.groups())
        series = export.series(name, "--running")
        if states := series.values.states:
            found = [find_label(word, states) for word in wanted.split(",")]
            if sign != "=" or None in found:
                raise MillwatchError(
                    f"{series.name} holds {listed(states, 12)}. Give one of those, as in {_example(series)}."
                )
            return cls(series, values=tuple(states.index(word) for word in found))
        try:
            numbers = tuple(map(float, wanted.split(",") if sign == "=" else [wanted]))
        except ValueError:
            raise MillwatchError(
                f"{series.name} holds numbers, and {wanted!r} is not a number. Write it like 500 or 12.5."
            ) from None
        if sign == "=":
            return cls(series, values=numbers)
        is_strict = f"{sign}=" not in text
        bound = np.nextafter(numbers[0], np.inf if sign == ">" else -np.inf) if is_strict else numbers[0]
        return cls(series, bound, np.inf) if sign == ">" else cls(series, -np.inf, bound)

    @classmethod
    def _plain(cls, series: Series) -> Self:
        numbers = series.values.numbers
        if not (states := series.values.states):
            distinct = np.unique(numbers[~np.isnan(numbers)])
            if (
                1 < len(distinct) <= 8
                and distinct[0] != 0
                and (distinct % 1 == 0).all()
                and distinct[-1] < 10
            ):
                codes = listed((f"{code:g}" for code in distinct), 8)
                raise MillwatchError(
                    f'{series.name} holds the codes {codes}. Say which means running, as --running "{series.name}=1".'
                )
            return cls(series, max(_SHARE_OF_USUAL * float(np.nanquantile(numbers, 0.98)), 1e-9))
        runs = [state for state in states if _RUNS.fullmatch(state.casefold())]
        stands = [x for x in states if _STANDS.fullmatch(x.casefold()) or spelt_role(x) == Role.STOPPED]
        if not runs and len(stands) < len(states):
            raise MillwatchError(
                f"{series.name} holds {listed(states, 12)}. Say which means running, as {_example(series)}."
            )
        return cls(series, values=tuple(map(states.index, runs)))

    def says_stopped(self, values: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Whether each value means that the mill is stopped. A missing value gives False."""
        return ~(
            np.isnan(values) | np.isin(values, self.values) | ((self.low <= values) & (values <= self.high))
        )


def _example(series: Series) -> str:
    return f'--running "{series.name}={(series.values.states or ("1",))[0]}"'
