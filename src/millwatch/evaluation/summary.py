"""An evaluation as paragraphs and tables of text."""

from collections.abc import Iterator, Mapping
from typing import Any

from millwatch.display import Table
from millwatch.evaluation.changes import COLUMNS, ChangeScores
from millwatch.evaluation.metrics import LevelScores
from millwatch.evaluation.scores import Scores, by_level_method, shown_name
from millwatch.model.estimator import BASELINE
from millwatch.model.readings import SENSOR_FAULT, UNFAMILIAR
from millwatch.wording import counted, number, number_range, share, share_range

_WORST_FILES = 3
# With more classes than this, a confusion matrix is wider than any screen.
_MOST_CLASSES = 20


def summarise(
    methods: Mapping[str, Scores], split: str, caveat: str | None, level: str, changes: ChangeScores | None
) -> list[str | Table]:
    """The scores of `methods` as tables, under a line on how the windows were split."""
    return [*_paragraphs(methods, split, caveat, level), *(_changes(changes) if changes else ())]


def _paragraphs(
    methods: Mapping[str, Scores], split: str, caveat: str | None, level: str
) -> Iterator[str | Table]:
    first = next(iter(methods.values()))
    rows = first.predictions
    yield f"{counted(len(rows), 'window')} in {counted(rows['group'].nunique(), 'group')}; {split}."
    if caveat:
        yield caveat
    if n_faults := (rows["status"] == SENSOR_FAULT).sum():
        yield f"{counted(n_faults, 'window')} had a sensor fault and could not be scored."
    if n_unfamiliar := (rows["status"] == UNFAMILIAR).sum():
        yield f"In {counted(n_unfamiliar, 'unfamiliar window')}, the model's best guess was scored."
    named = {shown_name(name): scores for name, scores in methods.items()}
    if any(scores.classes for scores in methods.values()):
        yield Table(
            ["", "accuracy", "95 % interval", "balanced", "95 % interval"],
            (
                [
                    name,
                    share(c.accuracy),
                    share_range(c.accuracy_interval),
                    share(c.balanced_accuracy),
                    share_range(c.balanced_accuracy_interval),
                ]
                for name, scores in named.items()
                if (c := scores.classes)
            ),
        )
    if first.levels:
        levels = by_level_method(methods)
        yield _level_table({shown_name(name): scores.levels for name, scores in levels.items()}, level)
    if first.events:
        yield from _event_table(
            {name: scores.events.to_dict() for name, scores in named.items() if scores.events}
        )
    for name, scores in methods.items():
        if name != BASELINE or len(named) == 1:
            yield from _details(name, scores)


def _changes(changes: ChangeScores) -> Iterator[str | Table]:
    table = changes.table
    yield Table(
        [f"simulated change, on {counted(changes.n_windows, 'window')}", *(COLUMNS[key][0] for key in table)],
        ([name, *(COLUMNS[key][1](row[key]) for key in table)] for name, row in table.iterrows()),
    )
    if changes.reliance:
        yield changes.reliance


def _level_table(levels: dict[str, LevelScores | None], title: str) -> Table:
    return Table(
        [title, "mean error", "95 % interval", "bias", "inside their 90 % interval", "its mean width"],
        (
            [
                name,
                number(scores.mean_absolute_error),
                number_range(scores.mean_absolute_error_interval),
                number(scores.bias),
                share(scores.coverage),
                number(scores.mean_interval_width),
            ]
            for name, scores in levels.items()
            if scores
        ),
    )


def _event_table(events: dict[str, dict[str, Any]]) -> Iterator[str | Table]:
    first = next(iter(events.values()))
    n_events = counted(first["n_events"], "event")
    yield f"{n_events} of {first['target']}, and {number(first['normal_hours'])} h of normal running."
    yield Table(
        [
            "",
            "caught",
            f"within {first['prompt_s']} s",
            "median delay, s",
            "false alarms",
            "an hour",
            "at most (95 %)",
        ],
        (
            [
                name,
                *(share(figures[key]) for key in ("caught", "caught_promptly")),
                number(figures["median_delay_s"]),
                str(figures["false_alarms"]),
                *(number(figures[key]) for key in ("false_alarms_per_hour", "false_alarms_per_hour_upper")),
            ]
            for name, figures in events.items()
        ),
    )


def _details(name: str, scores: Scores) -> Iterator[str | Table]:
    if not (classes := scores.classes):
        return
    by_class, confusion = classes.by_class, classes.confusion
    if are_many := len(by_class) > _MOST_CLASSES:
        yield (
            f"These are the {_MOST_CLASSES} hardest of the {len(by_class):,} classes. "
            "--json gives them all, with the confusion matrix."
        )
        by_class = by_class.nsmallest(_MOST_CLASSES, "sensitivity")
    yield Table(
        [name, "precision", "sensitivity", "specificity", "F1", "windows"],
        ([label, *map(share, shares), str(n)] for label, *shares, n in by_class.itertuples()),
    )
    if not are_many:
        yield Table(
            ["true \\ answered", *confusion.columns],
            ([label, *map(str, counts)] for label, *counts in confusion.itertuples()),
        )
    rows = scores.predictions.dropna(subset=["label", "true_label"])
    wrong = (rows["label"] != rows["true_label"]).groupby(rows["file"]).agg(["sum", "size"])
    wrong = wrong[wrong["sum"] > 0]
    if len(wrong):
        worst = wrong.nlargest(_WORST_FILES, "sum").itertuples()
        yield (
            "The most mistakes were in "
            + ", ".join(f"{file} ({n} of {size})" for file, n, size in worst)
            + "."
        )
