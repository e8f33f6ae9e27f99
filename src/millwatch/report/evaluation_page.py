"""The report of an evaluation: the verdict, and then the evidence for it."""

import pandas as pd

from millwatch.evaluation import Evaluation
from millwatch.evaluation.changes import COLUMNS, ChangeScores
from millwatch.evaluation.events import PROMPT_S, EventScores
from millwatch.evaluation.scores import by_level_method, shown_name
from millwatch.evaluation.splits import BY_TRAINED_MODEL
from millwatch.model.estimator import BASELINE
from millwatch.model.training.labelled_windows import LabelledWindows
from millwatch.model.training.segments import Data
from millwatch.recordings import read_data
from millwatch.report.evaluation_verdict import verdict_page
from millwatch.report.findings import by_recording, events_by_recording
from millwatch.report.origin import is_simulated, name_of
from millwatch.report.page import Format, Page, Section
from millwatch.report.scores import plot_confusion, plot_intervals, plot_levels
from millwatch.report.style import plain
from millwatch.report.timeline import plot_timeline, timeline_height
from millwatch.wording import clock, counted, number, number_range, quoted, share, share_range

_TIMELINES = 3
_ROWS = 12


def evaluation_report(evaluation: Evaluation, data: Data | LabelledWindows | None) -> Page:
    """Make the page that `millwatch evaluate --report` writes.

    Parameters
    ----------
    evaluation
        The result of `millwatch.evaluate`.
    data
        What was evaluated, or None. It gives the page its name, and shows whether the recordings are simulated.

    Returns
    -------
    Page
        Add sections to it if you wish, and then call its `write` with the name of an HTML file.

    See Also
    --------
    prediction_report
    """
    page = verdict_page(evaluation)
    page.title = (
        f"Evaluation of {name}"
        if (name := name_of(data if isinstance(data, list | tuple) else [data]))
        else "Evaluation"
    )
    page.simulated = is_simulated([data], lambda source: read_data(source, need_labels=False))
    page.subtitle = _method_in_words(evaluation.method)
    if evaluation.split == BY_TRAINED_MODEL:
        page.subtitle = f"A test of a trained model, whose method is {shown_name(evaluation.method)}"
    if evaluation.events:
        _events(page.section(f"Events of {quoted(evaluation.events.target)}"), evaluation, evaluation.events)
    if any(scores.classes for scores in evaluation.scores.values()):
        _classes(page.section("Labels"), evaluation)
    if evaluation.levels:
        _levels(
            page.section("Level" + f": {evaluation.level_name}" * (evaluation.level_name != "level")),
            evaluation,
        )
    if evaluation.changes:
        _changes(page.section("After the installation changes"), evaluation.changes)
    _recordings(page.section("Recordings"), evaluation)
    if evaluation.described:
        page.section("What was run").bullets(
            [
                *(f"{name}: {text}." for name, text in evaluation.described.items()),
                f"The seed was {evaluation.seed}.",
            ]
        )
    page.section("How to read this").bullets(
        [f"The split into training and test: {evaluation.split}.", *_NOTES]
    )
    return page


def _method_in_words(method: str) -> str:
    if method == "auto":
        return "A test of millwatch's default method, which the figures below call auto"
    return "A test of loudness alone" if method == BASELINE else f"A test of the method {method}"


_NOTES = (
    "A fold is one round of training on some groups and testing on the others. Unless the verdict calls the scores "
    "optimistic, every window was scored by a model that had not been trained on its group.",
    "Loudness alone is a model that knows only how loud each channel is, scored on the same windows. "
    "A lead over it is called clear if a sign test over the groups confirms it at the 5 % level.",
    "The intervals cover the luck of which runs were recorded. They do not cover other ore, worn liners or a "
    "moved sensor, unless the recordings do. The bounds on events take each event as independent.",
)


def _changes(section: Section, changes: ChangeScores) -> None:
    titles = {key: title.capitalize() for key, (title, _) in COLUMNS.items()}
    if changes.reliance:
        section.text(changes.reliance)
    section.table(
        changes.table.rename(columns=titles).rename_axis("Change"),
        f"The changes are simulated, on {counted(changes.n_windows, 'held-out window')}. They show what the model "
        "tolerates, and do not replace a check of the level after some weeks.",
        formats={titles[key]: form for key, (_, form) in COLUMNS.items()},
    )


def _classes(section: Section, evaluation: Evaluation) -> None:
    predictions = next(s.predictions for s in evaluation.scores.values() if s.classes)
    methods = {shown_name(name): s.classes for name, s in evaluation.scores.items() if s.classes}
    ax = section.axes(
        "Balanced accuracy counts every class the same. The bars are 95 % intervals, "
        "and the dotted line is guessing.",
        height=0.75 + 0.42 * len(methods),
    )
    figures = {
        name: (100 * c.balanced_accuracy, *(100 * end for end in c.balanced_accuracy_interval))
        for name, c in methods.items()
    }
    plot_intervals(figures, quantity="Balanced accuracy (%)", muted=[shown_name(BASELINE)], ax=ax)  # type: ignore[arg-type]
    first = next(iter(methods.values()))
    ax.axvline(100 / (first.by_class["n_windows"] > 0).sum(), color="grey", linestyle=":", linewidth=1)
    ax.set_xlim(0, 102)

    n_labels = max(len(classes.confusion) for classes in methods.values())
    longest = max(len(plain(label, 24)) for classes in methods.values() for label in classes.confusion)
    abreast = 1 if n_labels > 8 or longest > 16 else 3 if len(methods) == 3 and n_labels <= 3 else 2
    height = min(2.0 + 0.36 * n_labels + 0.03 * longest, 9)
    for start in range(0, len(methods), abreast):
        names = list(methods)[start : start + abreast]
        caption = "Each row is a true class. Blue is right, orange is wrong, and shares are of the row."
        axes = section.axes(
            caption,
            height=height,
            width=9 if len(names) > 1 else min(height + 1.5, 9),
            ncols=len(names),
            squeeze=False,
        )
        for ax, name in zip(axes[0], names, strict=True):
            plot_confusion(_in_order(methods[name].confusion, predictions), ax=ax).set_title(
                name, loc="left", fontsize="medium"
            )

    summary = [
        (
            name,
            c.accuracy,
            share_range(c.accuracy_interval),
            c.balanced_accuracy,
            share_range(c.balanced_accuracy_interval),
        )
        for name, c in methods.items()
    ]
    section.table(
        pd.DataFrame(
            summary, columns=["Method", "Accuracy", "95 % interval", "Balanced accuracy", "95 % interval"]
        ),
        "Accuracy counts every window the same, so a common class weighs more. The verdict gives the balanced one.",
        formats={"Accuracy": share, "Balanced accuracy": share},
    )
    shares = {
        "sensitivity": "Sensitivity",
        "precision": "Precision",
        "specificity": "Specificity",
        "f1": "F1",
    }
    for index, (name, classes) in enumerate(methods.items()):
        if index and name == shown_name(BASELINE):
            continue
        table = classes.by_class[[*shares, "n_windows"]].rename(columns=shares | {"n_windows": "Windows"})
        table["Groups"] = (
            predictions.groupby("true_label")["group"].nunique().reindex(table.index, fill_value=0)
        )
        meaning = (
            "Sensitivity is the share of a class that was recognised; precision, "
            "the share of an answer that was right."
        )
        section.table(
            table.rename_axis(f"Class, by {name}"),
            "" if index else meaning,
            formats=dict.fromkeys(shares.values(), share),
        )


def _in_order(confusion: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """Sort the classes by their level, if they have one, and drop the rows of those that were not tested."""
    levels = rows.groupby("true_label")["true_level"].mean().reindex(confusion.index)
    order = levels.sort_values(kind="stable").index
    return confusion.loc[order[confusion.loc[order].any(axis=1)], order]


def _levels(section: Section, evaluation: Evaluation) -> None:
    methods = by_level_method(evaluation.scores)
    levels = {shown_name(name): (s.predictions, s.levels) for name, s in methods.items() if s.levels}
    axes = section.axes(
        "The level that was read against the true one. Points on the dashed line are exact.",
        height=4.2,
        width=4.5 * len(levels),
        ncols=len(levels),
        squeeze=False,
    )[0]
    for ax, (name, (rows, _)) in zip(axes, levels.items(), strict=True):
        ax.set_title(name, loc="left", fontsize="medium")
        plot_levels(rows, unit=evaluation.level_unit, ax=ax)
    limits = min(ax.get_xlim()[0] for ax in axes), max(ax.get_xlim()[1] for ax in axes)
    for ax in axes:
        ax.set(xlim=limits, ylim=limits)
    table = pd.DataFrame(
        {
            "Method": name,
            "Mean error": scores.mean_absolute_error,
            "95 % interval": number_range(scores.mean_absolute_error_interval),
            "Bias": scores.bias,
            "Truth inside the 90 % interval": scores.coverage,
            "Its mean width": scores.mean_interval_width,
        }
        for name, (_, scores) in levels.items()
    )
    formats: dict[str, Format] = dict.fromkeys(["Mean error", "Bias", "Its mean width"], number)
    section.table(
        table,
        f"The level’s errors and the widths of its intervals are in {evaluation.level_unit or 'its own unit'}.",
        formats=formats | {"Truth inside the 90 % interval": share},
    )


def _events(section: Section, evaluation: Evaluation, events: EventScores) -> None:
    columns: dict[str, tuple[str, Format]] = {
        "caught": ("Caught", share),
        "caught_promptly": (f"Within {PROMPT_S:g} s", share),
        "median_delay_s": ("Median delay (s)", number),
        "false_alarms": ("False alarms", "{:,}"),
        "false_alarms_per_hour": ("False alarms an hour", number),
        "false_alarms_per_hour_upper": ("At most, an hour (95 %)", number),
    }
    figures = {shown_name(name): s.events.to_dict() for name, s in evaluation.scores.items() if s.events}
    table = pd.DataFrame.from_dict(figures, orient="index")[list(columns)].apply(pd.to_numeric)
    section.table(
        table.set_axis([name for name, _ in columns.values()], axis=1).rename_axis("Method"),
        "Each file was searched from start to end. Whatever is not labelled as the event counts as normal running.",
        formats=dict(columns.values()),
    )
    rows, truth, alarms = evaluation.predictions, events.truth, events.alarms
    files = events_by_recording(events)
    for file, missed, false, n_events in files[files.index.isin(rows["file"])].head(_TIMELINES).itertuples():
        own = rows[rows["file"] == file]
        caption = (
            f"{n_events - missed} of {counted(n_events, 'event')} caught, {counted(false, 'false alarm')}."
        )
        ax = section.axes(caption, height=timeline_height(own, 2) + 0.25)
        plot_timeline(own, events=alarms[alarms["file"] == file], truth=truth[truth["file"] == file], ax=ax)
        ax.set_title(plain(file, 70), loc="left", fontsize="medium")
    for caption, spans in (
        ("Missed events.", truth[truth["delay_s"].isna()]),
        ("False alarms.", alarms[alarms["false"]]),
    ):
        if len(spans):
            listing = spans[["file", "start_s", "end_s"]].set_axis(["Recording", "From", "To"], axis=1)
            section.table(listing, caption, formats={"From": clock, "To": clock}, max_rows=2 * _ROWS)


def _recordings(section: Section, evaluation: Evaluation) -> None:
    table = by_recording(evaluation.scores[evaluation.method])
    columns: dict[str, tuple[str, Format]] = {
        "windows": ("Windows", "{:,}"),
        "wrong": ("Wrong", "{:,}"),
        "truth": ("True class", str),
        "taken_for": ("Taken for", str),
        "true_level": ("True level", number),
        "level": ("Level read", number),
        "level_error": ("Mean error", number),
        "unfamiliar": ("Unfamiliar", "{:,}"),
        "faults": ("Sensor faults", "{:,}"),
    }
    shown = {
        key: name
        for key, (name, _) in columns.items()
        if key in table and table[key].dropna().astype(bool).any()
    }
    section.table(
        table[list(shown)].rename(columns=shown).rename_axis("Recording"),
        f"The results of {shown_name(evaluation.method)}, with the worst recording first."
        + " Of several mistakes in a recording, the commonest is named." * ("taken_for" in shown),
        formats=dict(columns.values()),
        max_rows=_ROWS,
    )
