"""The methods and the caller's own estimators that one evaluation compares, and the names that they go under."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from pydantic import ValidationError

from millwatch.errors import InvalidValue, MillwatchError
from millwatch.evaluation.results import Evaluation
from millwatch.evaluation.scores import method_behind_states
from millwatch.methods import METHODS, find_method
from millwatch.methods.method import Method, Settings
from millwatch.methods.plugins import Variant
from millwatch.methods.scikit_learn import OwnEstimator, reads_level
from millwatch.model.estimator import BASELINE, resolve_settings


@dataclass(frozen=True)
class Contestants:
    methods: dict[str, Settings]
    """What to fit. A method is listed under its own name, and an estimator or a variant under the caller's."""
    names: dict[str, str]
    """For each name in the results, its key in `methods`."""
    by_states: bool = False

    @classmethod
    def of(cls, method: Any, settings: Mapping[str, Any] | None) -> Self:
        """Read the `method` and the `settings` that `evaluate` was given."""
        given = dict(method) if isinstance(method, Mapping) else _named(method)
        if not given:
            raise MillwatchError("There is no method to score. Name one, such as auto.")
        named = list(dict.fromkeys(each for each in given.values() if isinstance(each, str)))
        for name, each in given.items():
            if not isinstance(name, str) or not name.strip():
                raise MillwatchError(f"Each method needs a name as its key, not {name!r}.")
            if name in (*METHODS, *named) and not (isinstance(each, str) and each == name):
                raise MillwatchError(f"{name} is the name of another method. Choose a name of your own.")
            if isinstance(each, str) and each == BASELINE != name:
                raise MillwatchError(f"{BASELINE} is in every evaluation, under that name. Leave out {name}.")
        if settings and not named:
            raise MillwatchError(
                "settings apply to methods that are given by name. Give an estimator its own when you create it."
            )
        resolved = resolve_settings(named, settings)
        names = {name: each if isinstance(each, str) else name for name, each in given.items()}
        return cls({key: resolved.get(key) or _stand_in(key, given[key]) for key in names.values()}, names)

    def behind_states(self) -> Self:
        """Return the methods to score when bounds derive the label from the level: those that estimate the level."""
        methods, names = {}, {}
        for name, key in self.names.items():
            behind = key if reads_level(self.methods[key]) else method_behind_states(key)
            methods[behind] = self.methods[key] if behind == key else resolve_settings([behind], None)[behind]
            names[name if behind == key else behind] = behind
        return type(self)(methods, names, by_states=True)

    def credited(self, evaluation: Evaluation) -> Evaluation:
        """List each score under the caller's name. A regressor's labels are scored only if bounds derive them."""
        scores = {}
        for name, key in self.names.items():
            own = evaluation.scores[key]
            if reads_level(self.methods[key]):
                own = replace(own, level_method=name, classes=own.classes if self.by_states else None)
            scores[name] = own
        described = {name: _described(key, self.methods[key]) for name, key in self.names.items()}
        return replace(evaluation, scores=scores | {BASELINE: evaluation.baseline}, described=described)


def _stand_in(name: str, given: Any) -> Settings:
    """Wrap a scikit-learn estimator, a subclass of `Method`, or a pair of a method and its own settings."""
    is_pair = isinstance(given, tuple) and len(given) == 2 and isinstance(given[1], Mapping)
    method, values = given if is_pair else (given, {})
    if isinstance(method, str):
        return Variant(method=find_method(method), settings=resolve_settings([method], values)[method])
    if not (isinstance(method, type) and issubclass(method, Method)):
        return OwnEstimator.of(name, given)
    try:
        return Variant(method=method, settings=method.settings_type(**values))
    except ValidationError as error:
        raise MillwatchError(
            f"The settings of {name} are refused: {InvalidValue.first_in(error)}."
        ) from error


def _described(name: str, settings: Settings) -> str:
    """Say what was run, so that a report's reader can repeat it."""
    if isinstance(settings, OwnEstimator):
        return re.sub(r" at 0x\w+", "", " ".join(repr(settings.estimator).split()))
    if isinstance(settings, Variant):
        known = (key for key, (_, attribute) in METHODS.items() if attribute == settings.method.__name__)
        name, settings = next(known, settings.method.__qualname__), settings.settings
    changed = ", ".join(f"{key}={value}" for key, value in settings.model_dump(exclude_defaults=True).items())
    return f"the method {name}, with {changed or 'its default settings'}"


def _named(method: Any) -> dict[str, Any]:
    """Name each estimator after its class, or that of its pipeline's last step. A name that is taken gets a number."""
    named: dict[str, Any] = {}
    for number, each in enumerate(method if isinstance(method, list | tuple) else [method], 1):
        if isinstance(each, str):
            named[each] = each
        else:
            last = each.steps[-1][1] if hasattr(each, "steps") else each
            name = (last if isinstance(last, type) else type(last)).__name__
            named[f"{name} {number}" if name in named else name] = each
    return named
