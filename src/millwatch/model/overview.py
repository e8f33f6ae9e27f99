"""What a model holds, relies on and was trained on, for `millwatch inspect MODEL`."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from millwatch.methods.experts import describe_reliance
from millwatch.model.default_alarms import default_alarms, describe_alarms
from millwatch.model.upkeep import Recalibration
from millwatch.recordings.clock.spans import span_text
from millwatch.wording import amount, counted, listed, number

if TYPE_CHECKING:
    from millwatch.model.model import Model


def overview(model: "Model") -> dict[str, Any]:
    """The facts of a model, as data that can be written as JSON."""
    rows, estimator = model.trained_on, model.estimator
    n_windows: Counter[str | None] = Counter()
    for row in rows:
        n_windows[row["label"]] += row["n_windows"]
    levels = estimator.levels
    units = model.channels.units or [None] * model.channels.count
    return {
        "method": model.method,
        "settings": estimator.settings.model_dump(mode="json"),
        "rate_hz": model.rate_hz,
        "window_s": model.window_s,
        "channels": [{"name": model.channels.name(i), "unit": unit or None} for i, unit in enumerate(units)],
        "tacho": model.turning and {"name": model.channels.tacho_name, "rpm": model.turning.rpm_range},
        "labels": {x: {"role": str(role), "n_windows": n_windows[x]} for x, role in model.roles.items()},
        "levels": levels and {"low": float(levels.calibrated[0]), "high": float(levels.calibrated[-1])},
        "level_name": levels and model.level_name,
        "level_unit": (levels and model.level_unit) or None,
        "states": model.states and {"bounds": model.states.bounds, "names": model.states.names},
        "alarms": default_alarms(model),
        "events": {
            target: {rule.measure: rule.shown(rule.on), "calibrated": rule.is_calibrated}
            for target, rule in model.event_rules.items()
        },
        "relies_on": _largest_first(
            {} if model.states else getattr(estimator.classifier, "view_weights", {})
        ),
        "level_relies_on": _largest_first(levels.view_weights if levels else {}),
        "spares_a_sensor": model.spares_a_sensor,
        "recalibrations": [entry.model_dump(mode="json") for entry in model.recalibrations],
        "novelty_checks": [check.name for check in model.novelty.checks],
        "feature_sets": {
            name: list(map(str, part.features)) for name, part in model.parts().items() if part.features
        },
        "seed": model.seed,
        "trained_on": rows,
    }


def overview_lines(model: "Model") -> Iterator[tuple[str, str]]:
    """The facts of a model, as pairs of a title and a text."""
    facts, rows = overview(model), model.trained_on
    settings = ", ".join(f"{name}={value}" for name, value in facts["settings"].items())
    yield "Method", model.method + (f" ({settings})" if settings else "")
    channels = (each["name"] + (f" in {each['unit']}" if each["unit"] else "") for each in facts["channels"])
    yield "Reads", f"{listed(channels, 8)}, at {model.rate_hz:g} Hz, in windows of {model.window_s:.4g} s"
    if turning := model.turning:
        speeds, toe = " to ".join(map(number, turning.rpm_range)), "; the toe's angle helps to give the level"
        yield "Tacho", f"{model.channels.tacho_name}, trained at {speeds} rpm{toe * bool(turning.toe_levels)}"
    if model.roles:
        yield "Labels", ", ".join(f"{label} (role: {role})" for label, role in model.roles.items())
    if levels := facts["levels"]:
        name = "" if model.level_name == "level" else f"{model.level_name}, "
        yield (
            "Level",
            f"{name}calibrated from {number(levels['low'])} to {amount(levels['high'], model.level_unit)}",
        )
    if line := model.join_notes.correction:
        yield "Historian", f"By crash stops, the level is {line}"
    if options := model.join_notes.clock_options:
        yield "Clocks", f"The historian's clock was aligned with the recorder's by {options}"
    if states := model.states:
        yield "States", f"{', '.join(states.names)}, divided at {', '.join(map(number, states.bounds))}"
    yield "Alarms", describe_alarms(model)
    opening = (
        f"{target} at a {rule.measure} of {number(rule.shown(rule.on))}{' (calibrated)' * rule.is_calibrated}"
        for target, rule in model.event_rules.items()
    )
    yield "Events", listed(opening, 8)
    for title, key in ("Relies on", "relies_on"), ("Level relies on", "level_relies_on"):
        if facts[key]:
            yield title, describe_reliance(facts[key])
    if model.channels.count > 1:
        yield (
            "If a sensor fails",
            "it answers from the others" if model.spares_a_sensor else "it gives no answer",
        )
    subjects = [check.subject for check in model.novelty.checks if check.is_active]
    yield "Status", f"it checks {listed(subjects, len(subjects))} against training"
    n_windows, files = sum(row["n_windows"] for row in rows), dict.fromkeys(row["file"] for row in rows)
    groups = counted(len({row["group"] for row in rows}), "group")
    length = span_text(n_windows * model.window_s)
    yield (
        "Trained on",
        f"{counted(n_windows, 'window')} ({length} of signal) in {groups}, from {listed(files)}",
    )
    for entry in model.recalibrations:
        yield (
            "Recalibrated",
            f"{entry.time:%Y-%m-%d}, from {listed(entry.files)}. {describe_recalibration(model, entry)}",
        )


def describe_upkeep(model: "Model") -> Iterator[str]:
    """What it relies on and when it was last corrected, in sentences."""
    facts = overview(model)
    for what, key in ("label", "relies_on"), ("level", "level_relies_on"):
        if facts[key]:
            yield f"The {what} relies on {describe_reliance(facts[key])}."
    for entry in model.recalibrations[-1:]:
        yield f"It was last recalibrated on {entry.time:%Y-%m-%d}. {describe_recalibration(model, entry)}"


def describe_recalibration(model: "Model", entry: Recalibration) -> str:
    """What a recalibration found, in sentences."""
    errors = listed(
        f"{number(read)} at a {'stated' if entry.doubts else 'true'} {amount(true, model.level_unit)}"
        for read, true in zip(entry.readings, entry.levels, strict=True)
    )
    gains = listed(
        (f"{gain:+.1f} dB on {model.channels.name(i)}" for i, gain in enumerate(entry.gains_db)), 4
    )
    heard = listed(amount(level, model.level_unit) for level in entry.sounds_like)
    moved = f"{number(100 * abs(entry.wear))} % {'lower' if entry.wear > 0 else 'higher'}"
    return (
        f"The model read {errors}. Since training, the resonances lie {moved if entry.wear else 'where they were'}, "
        f"and the loudness has changed by {gains}. With that allowed for, the mill sounded like {heard}."
        f"{' The correction was questioned.' * bool(entry.doubts)}"
    )


def _largest_first(weights: dict[str, float]) -> dict[str, float]:
    return dict(sorted(weights.items(), key=lambda pair: -pair[1]))
