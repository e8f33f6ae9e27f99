"""The upgrade from format 2, which left feature sets, roles and constants to the code that read it.

The values here are those of that code. They must not follow later defaults, so none is imported.
"""

import math
import re
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict

from millwatch.features.sets import FeatureSet
from millwatch.model.file.container import Container
from millwatch.stored import Stored

_STANDARD, _LOUDNESS = FeatureSet("standard", 1), FeatureSet("loudness", 1)
_FEATURES = {
    "auto": _STANDARD,
    "loudness": _LOUDNESS,
    "ewt-mfe-pnn": FeatureSet("entropy-curves", 1),
    "cwt-resnet": FeatureSet("scalograms", 1),
}
_SPELLINGS = {
    "normal": r"normal(running)?|正常",
    "foreign": r"(tramp)?(iron|metal|steel)|tramp|铁.?",
    "overload": r"over(load(ed)?|full|fill(ed)?)?|过负荷",
    "underload": r"under(load(ed)?|fill(ed)?)?|欠负荷",
    "stopped": r"stop(ped)?|off|standstill|停机",
    "idle": r"idle|idling|empty|noload",
    "other": r"(half)?full|filled|loaded",
}


class _Typed(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, defer_build=True)


class _Window(_Typed):
    rate_hz: float
    n_times: int


class _States(_Typed):
    bounds: list[float]
    names: list[str]


class _Calibrated(_Typed):
    target: str
    hop_s: float
    on: float
    n_smoothed: int


class _Segment(_Typed):
    label: str | None
    n_windows: int


class _Old(_Typed):
    """What this step reads of the description."""

    method: str
    labels: list[str]
    window: _Window
    states: _States | None
    event_rules: list[_Calibrated]
    trained_on: list[_Segment]


def from_format_2(container: Container) -> Container:
    old, parts = _Old.model_validate(container.description), container.parts
    if not old.window.rate_hz > 0:
        raise ValueError("its window is impossible")
    familiarity, has_levels = parts["familiarity"], "levels" in parts
    roles = _roles(old, has_levels)
    state_roles = {name: _spelt(name) or "other" for name in old.states.names} if old.states else {}
    description = container.description | {
        "roles": roles,
        "states": old.states and {**old.states.model_dump(), "roles": list(state_roles.values())},
        "event_rules": _event_rules(old, parts, roles | state_roles),
        "trained_on": [{**row, "start_s": None} for row in container.description["trained_on"]],
    }
    powers = familiarity.arrays["outlines"][..., 0]
    trained_db = 10 / math.log(10) * np.array([powers[0].min(axis=0), powers[1].max(axis=0)])
    stop = Stored({"quiet_db": 10.0}, {"trained_db": trained_db}, features=(_LOUDNESS,))
    new = _estimators(old.method, parts) | {"health": _health(parts["health"])} | _novelty(familiarity)
    return Container(description, new | {"stop": stop})


def _spelt(label: str) -> str | None:
    plain = re.sub(r"[\W_]", "", label.casefold())
    return next((role for role, spelling in _SPELLINGS.items() if re.fullmatch(spelling, plain)), None)


def _roles(old: _Old, has_levels: bool) -> dict[str, str]:
    """Format 2 took as normal running the only label, the label `normal`, or else the commonest label with no other
    meaning.
    """
    roles = {label: _spelt(label) or "other" for label in old.labels}
    n_windows: Counter[str | None] = Counter()
    for row in old.trained_on:
        n_windows[row.label] += row.n_windows
    plain = [label for label in sorted(roles) if not _spelt(label) or len(roles) == 1]
    if plain and not has_levels and "normal" not in roles.values():
        roles[max(plain, key=n_windows.__getitem__)] = "normal"
    return roles


def _event_rules(old: _Old, parts: dict[str, Stored], roles: dict[str, str]) -> list[dict[str, Any]]:
    """Format 2 stored only the calibrated rules, so the default rules are rebuilt here."""
    labels, false_peaks = old.labels, [0.0] * len(old.labels)
    if old.states:
        without_level = filter(None, parts["familiarity"].value("labels", list[str | None]))
        labels = list(dict.fromkeys([*old.states.names, *without_level]))
        false_peaks = [0.0] * len(labels)
    elif old.method == "auto" and len(labels) > 1:
        false_peaks = parts["classifier"].value("false_peaks", list[float])
    defaults = {
        label: max(peak, min(peak + 4.0, 0.0), -1.0)
        for label, peak in zip(labels, false_peaks, strict=True)
        if len(labels) > 1
    }
    calibrated, rules = {rule.target: rule.model_dump() for rule in old.event_rules}, []
    for target, on in (defaults | {"unfamiliar": math.log(1.2)}).items():
        default = {"target": target, "hop_s": old.window.n_times / old.window.rate_hz / 4, "n_smoothed": 2}
        rule: dict[str, Any] = calibrated.get(target) or default | {"on": on}
        off, n_closing = (
            (math.log(1.11), 8) if target == "unfamiliar" else (min(rule["on"] - math.log(4), 0.0), 1)
        )
        ends_at_stop = roles.get(target) != "stopped"
        rules.append(
            rule | {"default_on": on, "off": off, "n_closing": n_closing, "ends_at_stop": ends_at_stop}
        )
    return rules


def _estimators(method: str, parts: dict[str, Stored]) -> dict[str, Stored]:
    new = {}
    for prefix, features in {"": _FEATURES[method], "baseline_": _LOUDNESS}.items():
        if classifier := parts.get(f"{prefix}classifier"):
            new[f"{prefix}classifier"] = replace(classifier, features=(features,))
        if levels := parts.get(f"{prefix}levels"):
            values = {
                "half_width": levels.values["half_width"],
                "widening": 0.6,
                "saturation": (0.0, 1.0),
                "view_weights": {},
            }
            read = _LOUDNESS if levels.values["loudness_only"] else _STANDARD
            new[f"{prefix}levels"] = Stored(values, levels.arrays, features=(read,))
    return new


def _health(old: Stored) -> Stored:
    limits = old.arrays["limits"]
    usual = old.arrays.get("usual", np.empty((0, *limits.shape[:1])))
    return Stored({"dead_ratio": 0.01, "louder_ratio": 3.2}, {"limits": limits, "usual": usual})


def _novelty(old: Stored) -> dict[str, Stored]:
    arrays, standard = old.arrays, (_STANDARD,)
    ends = arrays["outlines"].swapaxes(0, 1)
    margins = np.broadcast_to([math.log(10)] * 3 + [math.log(1.5)], ends.shape).reshape(len(ends), -1)
    checks = {
        "ranges": Stored(
            {"ceiling": None},
            {"threshold": margins, "ends": ends, "least_unevenness": np.array(0.01)},
            features=(_STANDARD, _LOUDNESS),
        ),
        "distances": Stored(
            {"ceiling": None},
            {"threshold": arrays["limits"].T} | {name: x for name, x in arrays.items() if name[:1].isdigit()},
            features=standard,
        ),
    }
    lasting_slope = 1.0
    if "signature_rooms" in arrays:  # A model that was trained for format 1 has neither of these checks.
        lasting_slope = (1.2 - 1) / 1.5
        renamed = {"threshold": "rooms", "medians": "ceilings", "weights": "weights", "weakest": "weakest"}
        evidence = {
            new: arrays[f"signature_{name}"] for new, name in (renamed | {"clear_impacts": "beating"}).items()
        }
        evidence["lost_peaks"] = np.full_like(evidence["weakest"][:, :-1], -np.inf)
        evidence["smooth"] = evidence["steady"] = np.zeros_like(evidence["clear_impacts"])
        evidence["ratios"] = np.ones(1)
        checks["running_evidence"] = Stored({"ceiling": 1.5}, evidence, features=standard)
        # Its scales hold the threshold already: an event, at a novelty of 1.2, has an excess of 1.
        odd = {"threshold": np.full((len(ends), 1), 1 / 1.2)}
        odd |= {name: arrays[f"odd_blows_{name}"] for name in ("means", "axes", "axis_weights", "scales")}
        checks["odd_impacts"] = Stored({"ceiling": None}, odd, features=standard)
    constants = {"lasting_slope": lasting_slope, "familiar_power": 1.0, "clearly_heard": None}
    own = Stored({"labels": old.values["labels"], "checks": list(checks), **constants})
    return {"novelty": own} | {f"novelty/{name}": check for name, check in checks.items()}
