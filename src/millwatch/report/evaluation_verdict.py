"""An evaluation in plain words: how good, how sure, against loudness alone, and what went wrong."""

from collections.abc import Iterator

import numpy as np

from millwatch.evaluation import Evaluation, Scores
from millwatch.evaluation.comparison import FEWEST_TO_COMPARE, Duel
from millwatch.evaluation.events import PROMPT_S, EventScores
from millwatch.evaluation.metrics import ClassScores, LevelScores
from millwatch.model.estimator import BASELINE
from millwatch.model.events.calibration import most_events
from millwatch.model.readings import SENSOR_FAULT, UNFAMILIAR
from millwatch.report.advice import SHIFT_H, what_to_record
from millwatch.report.findings import (
    by_recording,
    events_by_recording,
    guessing_error,
    least_caught,
)
from millwatch.report.page import Page, Tile, Tone
from millwatch.wording import (
    counted,
    difference,
    duration,
    listed,
    number,
    number_range,
    quoted,
    share,
    share_range,
)

_GOOD = 0.9
# The level's error as a share of that of a constant guess.
_CLOSE, _ROUGH = 1 / 3, 3 / 4
_TONES: tuple[Tone, ...] = ("good", "warn", "bad")
_NAMED = 3

Grade = tuple[Tone, str]


def verdict_page(evaluation: Evaluation) -> Page:
    """Make a page that holds only the verdict, which is about the first method."""
    grades = list(_grades(evaluation)) or [("bad", "Nothing could be scored.")]
    if optimism := evaluation.optimism:
        # A small class that was split in time, such as one stop, says little about the rest. So it is named last.
        place = len(grades) if optimism.is_partial else 0
        grades.insert(place, ("warn", f"{optimism.claim}, since training saw some of the same recordings."))
    points = {
        "How it was tested": _how_tested(evaluation),
        "How good": _how_good(evaluation),
        "How sure": _how_sure(evaluation),
        "Against loudness alone": _against_loudness(evaluation),
        "Between the methods": _between_methods(evaluation),
        "What went wrong": _what_went_wrong(evaluation),
    }
    joined = {heading: " ".join(sentences) for heading, sentences in points.items()}
    return Page(
        "Evaluation",
        " ".join(sentence for _, sentence in grades),
        tone=max((tone for tone, _ in grades), key=_TONES.index),
        tiles=list(_tiles(evaluation)),
        points=[
            *((heading, text) for heading, text in joined.items() if text),
            ("What to record next", what_to_record(evaluation)),
        ],
    )


def _grades(evaluation: Evaluation) -> Iterator[Grade]:
    if evaluation.events:
        yield _grade_events(evaluation.events)
    # If events are scored, they decide the verdict. Most windows are then only the normal running between them.
    elif evaluation.classes and not _has_states(evaluation):
        yield _grade_classes(evaluation.classes, sure=not evaluation.optimism)
    if evaluation.levels:
        yield _grade_levels(evaluation.levels, guessing_error(evaluation.predictions), evaluation.level_unit)
    if _has_states(evaluation):
        yield _grade_states(evaluation)


def _has_states(evaluation: Evaluation) -> bool:
    """Say whether the classes only divide the level, which then leads the verdict."""
    return bool(evaluation.bounds and evaluation.classes and evaluation.levels and not evaluation.events)


def _grade_states(evaluation: Evaluation) -> Grade:
    """Even a closely followed level gives the wrong state beside a bound, so mistakes count by their distance."""
    classes, levels = evaluation.classes, evaluation.levels
    assert classes and levels
    rows = evaluation.predictions.dropna(subset=["label", "true_label"])
    wrong = rows[rows["label"] != rows["true_label"]]
    distances = np.abs(np.subtract.outer(wrong["true_level"].to_numpy(float), evaluation.bounds)).min(axis=1)
    reach = min(levels.mean_interval_width / 2, _ROUGH * guessing_error(rows))
    is_near = distances <= reach
    if not is_near.any():
        return _grade_classes(classes, sure=not evaluation.optimism)
    tested = classes.by_class.query("n_windows > 0")["sensitivity"]
    return "good" if is_near.all() and tested.min() >= 0.8 else "warn", (
        f"The load state was wrong in {len(wrong):,} of {counted(len(rows), 'window')}, and in "
        f"{'all' if is_near.all() else f'{is_near.sum():,}'} of those the true level lay within "
        f"{difference(distances[is_near].max(), evaluation.level_unit)} of a bound. The hardest state, "
        f"{quoted(tested.idxmin())}, was right {share(tested.min())} of the time."
    )


def _grade_classes(classes: ClassScores, *, sure: bool) -> Grade:
    tested = classes.by_class.query("n_windows > 0")["sensitivity"]
    right = f"the model named the right one {share(classes.balanced_accuracy)} of the time"
    right += ", averaged over the classes" * (abs(classes.balanced_accuracy - classes.accuracy) >= 0.001)
    low = classes.balanced_accuracy_interval[0]
    if len(tested) == 1:
        tone: Tone = "warn" if classes.accuracy >= _GOOD else "bad"
        return tone, f"Only {quoted(tested.index[0])} was tested: {right}."
    if classes.balanced_accuracy < _GOOD and low <= 1 / len(tested):
        # The interval is wide with few groups, so even a score that is far above guessing may reach down to it.
        if classes.balanced_accuracy >= (1 + 1 / len(tested)) / 2:
            return "warn", f"There are too few separate recordings to judge the classes: {right}."
        return "bad", f"The classes are not shown to be told apart better than by guessing: {right}."
    if classes.balanced_accuracy < _GOOD or tested.min() < 0.8:
        weakest = f"{quoted(tested.idxmin())} only {share(tested.min())}"
        return "warn", f"The classes are told apart only in part: {right}, and {weakest}."
    if not sure:
        return "warn", f"The classes seem well told apart: {right}."
    if low < _GOOD:
        return "warn", f"The classes are told apart well, but more recordings must confirm it: {right}."
    return "good", f"The classes are told apart reliably: {right}."


def _grade_levels(levels: LevelScores, guessing: float, unit: str) -> Grade:
    error = levels.mean_absolute_error
    off = f"off by {difference(error, unit)} on average"
    if not guessing:
        return "warn", f"Only one level was tested, and the reading is {off}."
    if levels.mean_absolute_error_interval[1] <= _CLOSE * guessing:
        return "good", f"The level is followed closely, {off}."
    if error <= _CLOSE * guessing:
        return "warn", f"The level seems closely followed, {off}, but more recordings must confirm it."
    if error <= _ROUGH * guessing:
        return "warn", f"The level is followed only roughly, {off}."
    return (
        "bad",
        f"The level is read {'hardly' if error < guessing else 'no'} better than by guessing, {off}.",
    )


def _grade_events(events: EventScores) -> Grade:
    caught, n_events, n_false = events.counts
    alarms = counted(n_false, "false alarm") if n_false else "no false alarm"
    alarms += f" in {duration(3600 * events.normal_hours)} of normal running"
    listen = " Listen first: an alarm counts as false even on a true event that has no label." * bool(n_false)
    if not n_events:
        return (
            "warn",
            f"The recordings hold no event of {quoted(events.target)} to catch. The test had {alarms}.{listen}",
        )
    text = f"Caught {caught:,} of {counted(n_events, 'event')} of {quoted(events.target)}, with {alarms}."
    shifts = events.normal_hours / SHIFT_H
    is_noisy = n_false > max(shifts, 1)
    if caught < _GOOD * n_events:
        also = f", and that is more than one false alarm a shift.{listen}" if is_noisy else "."
        return "bad", f"{text} Too many are missed{also}"
    if is_noisy:
        return "bad", f"{text} That is more than one false alarm a shift.{listen}"
    if least_caught(caught, n_events) < _GOOD or most_events(n_false) > shifts:
        return "warn", f"{text} The test is too short to rely on yet.{listen}"
    return "good", text


def _tiles(evaluation: Evaluation) -> Iterator[Tile]:
    baseline = evaluation.baseline if evaluation.method != BASELINE else None
    if events := evaluation.events:
        caught, n_events, n_false = events.counts
        if n_events:
            delay = f"median delay {number(events.truth['delay_s'].median())} s" if caught else ""
            yield Tile("Events caught", f"{caught:,} of {n_events:,}", delay)
        yield Tile("False alarms", f"{n_false:,}", f"in {duration(3600 * events.normal_hours)}")
    elif (classes := evaluation.classes) and not _has_states(evaluation):
        yield _accuracy_tile("Right answers", classes)
        if baseline and baseline.classes:
            yield _accuracy_tile("By loudness alone", baseline.classes)
    if levels := evaluation.levels:
        other = baseline and baseline.levels
        note = f"{number(other.mean_absolute_error)} by loudness alone" if other else ""
        yield Tile("Mean level error", difference(levels.mean_absolute_error, evaluation.level_unit), note)
    if evaluation.classes and _has_states(evaluation):
        yield _accuracy_tile("Right load states", evaluation.classes)
    rows = evaluation.predictions
    n_groups = rows["group"].nunique()
    runs = f"{n_groups:,} runs or days" if n_groups > 1 else "1 run or day"
    yield Tile("Recordings tested", f"{rows['file'].nunique():,}", f"from {runs}")


def _accuracy_tile(name: str, classes: ClassScores) -> Tile:
    """The tile shows the balanced accuracy, so that the whole verdict uses the measure on which it is graded."""
    return Tile(
        name, share(classes.balanced_accuracy), f"likely {share_range(classes.balanced_accuracy_interval)}"
    )


def _how_tested(evaluation: Evaluation) -> Iterator[str]:
    """This paragraph comes first, and explains the words that the others use."""
    rows = evaluation.predictions
    length = duration((rows["end_s"] - rows["start_s"]).median())
    yield f"The recordings were cut into pieces of {length}, called windows."
    yield "Those of one run or day form a group."
    if evaluation.truth_source:
        yield evaluation.truth_source
    if not evaluation.optimism:
        yield "Each group was judged by a model that had never heard it."
    if evaluation.classes:
        yield "The share of right answers is the balanced accuracy: every class counts the same, however rare it is."


def _how_good(evaluation: Evaluation) -> Iterator[str]:
    rows = evaluation.predictions
    if (events := evaluation.events) and (delays := events.truth["delay_s"]).count():
        yield (
            f"The alarm came within {PROMPT_S:g} s for {events.is_prompt.sum():,} of {counted(len(delays), 'event')}, "
            f"and at the latest after {number(delays.max())} s."
        )
    if classes := evaluation.classes:
        tested = classes.by_class.query("n_windows > 0")["sensitivity"]
        if len(tested) > 1 and tested.min() < tested.max():
            yield f"The hardest class is {quoted(tested.idxmin())}, at {share(tested.min())} right."
    if levels := evaluation.levels:
        truth = rows["true_level"]
        if guessing := guessing_error(rows):
            yield (
                f"On levels from {number(truth.min())} to {number(truth.max())}, the mean error is "
                f"{number(levels.mean_absolute_error)}; always guessing the median gives {number(guessing)}."
            )
        if abs(levels.bias) > levels.mean_absolute_error / 2:
            yield (
                f"The level reads {number(abs(levels.bias))} too {'high' if levels.bias > 0 else 'low'} "
                "on average."
            )


def _how_sure(evaluation: Evaluation) -> Iterator[str]:
    if evaluation.optimism:
        yield evaluation.optimism.finding
    if events := evaluation.events:
        caught, n_events, n_false = events.counts
        if caught:
            yield (
                f"With 95 % confidence, at least {share(least_caught(caught, n_events))} of such events "
                "are caught."
            )
        if events.normal_hours:
            most = number(most_events(n_false) / events.normal_hours * SHIFT_H)
            yield f"This test cannot rule out up to {most} false alarms in a shift of {SHIFT_H} h (95 % bound)."
    ranges = []
    if classes := evaluation.classes:
        ranges.append(f"{share_range(classes.balanced_accuracy_interval)} for the share of right answers")
    if (levels := evaluation.levels) and np.isfinite(levels.mean_absolute_error_interval).all():
        ranges.append(number_range(levels.mean_absolute_error_interval) + " for the level’s error")
    if ranges:
        yield f"The 95 % interval is {', and '.join(ranges)}."
        if not evaluation.optimism:
            groups = counted(evaluation.predictions["group"].nunique(), "group")
            yield f"It rests on {groups}, since windows of one group are alike."


def _against_loudness(evaluation: Evaluation) -> Iterator[str]:
    if evaluation.method == BASELINE:
        return
    ours, theirs = evaluation.scores[evaluation.method], evaluation.baseline
    if theirs.events:
        caught, n_events, n_false = theirs.events.counts
        catches = f"catches {caught:,} of {counted(n_events, 'event')}, with" if n_events else "gives"
        yield f"Loudness {catches} {counted(n_false, 'false alarm')}."
    if theirs.classes and (duel := Duel.of(ours, theirs, "label")):
        yield f"Loudness alone names the right class {share(theirs.classes.balanced_accuracy)} of the time:"
        yield _outcome(duel)
    if theirs.levels and (duel := Duel.of(ours, theirs, "level")):
        yield f"By loudness, the level is off by {number(theirs.levels.mean_absolute_error)}:"
        yield _outcome(duel)


def _tally(duel: Duel) -> str:
    return f"(better in {duel.better} of {counted(duel.n_groups, 'group')}, worse in {duel.worse})"


def _outcome(duel: Duel) -> str:
    tally = _tally(duel)
    if duel.is_tie:
        return f"that is a tie, so the model does no better {tally}."
    if duel.lead <= 0 and duel.better > duel.worse:
        return f"the model's overall score is no better, although its errors were smaller in most groups {tally}."
    if duel.lead <= 0:
        return f"the model does no better {tally}."
    return (
        f"the model is clearly ahead {tally}."
        if duel.clear
        else f"the model is ahead, but that may be luck {tally}."
    )


def _between_methods(evaluation: Evaluation) -> Iterator[str]:
    """Compare the first method with each of the others, and the best two with each other."""
    methods: dict[str, Scores] = {n: s for n, s in evaluation.scores.items() if n != BASELINE}
    accuracy = {name: s.classes.balanced_accuracy for name, s in methods.items() if s.classes}
    if len(accuracy) < 2:
        return
    first, ranked = next(iter(accuracy)), sorted(accuracy, key=accuracy.__getitem__, reverse=True)
    yield f"Right answers, by method: {', '.join(f'{name} {share(accuracy[name])}' for name in ranked)}."
    pairs = [tuple(sorted((first, name), key=ranked.index)) for name in ranked if name != first]
    for ahead, behind in dict.fromkeys([*pairs, tuple(ranked[:2])]):
        if not (duel := Duel.of(methods[ahead], methods[behind], "label")):
            continue
        if duel.is_tie:
            yield f"The score of {ahead} ties with that of {behind} {_tally(duel)}."
        else:
            yield f"The lead of {ahead} over {behind} {'is clear' if duel.clear else 'may be luck'} {_tally(duel)}."
    if (n_groups := evaluation.predictions["group"].nunique()) < FEWEST_TO_COMPARE:
        yield f"It takes at least {FEWEST_TO_COMPARE} groups to rule out luck, and this test has {n_groups}."


def _what_went_wrong(evaluation: Evaluation) -> Iterator[str]:
    scores = evaluation.scores[evaluation.method]
    table = by_recording(scores)
    if scores.events:
        files = events_by_recording(scores.events)
        for column, words in ("missed", "Events were missed in"), ("false", "False alarms came in"):
            if len(counts := files[column][files[column] > 0]):
                yield f"{words} {listed(f'{file} ({n:,})' for file, n in counts.items())}."
    if scores.classes:
        wrong = table[table["wrong"] > 0]
        worst = (
            f"{r.Index} ({r.wrong:,} of {r.windows - r.faults:,} windows, "
            f"{'mostly ' * (r.taken < r.wrong)}taken for {quoted(r.taken_for)})"
            for r in wrong.head(_NAMED).itertuples()
        )
        some = f"The model made mistakes in {len(wrong):,} of {counted(len(table), 'recording')}"
        most = ", above all" if len(wrong) > _NAMED else ":"
        yield f"{some}{most} {listed(worst)}." if len(wrong) else "The model made no mistake."
    if scores.levels:
        file = table["level_error"].idxmax()
        yield f"The level was furthest off in {file}, by {number(table.loc[file, 'level_error'])} on average."
    if n_faults := scores.statuses.get(SENSOR_FAULT):
        yield f"{counted(n_faults, 'window')} had a sensor fault and could not be scored."
    if n_unfamiliar := scores.statuses.get(UNFAMILIAR):
        yield f"In {counted(n_unfamiliar, 'unfamiliar window')}, the model's best guess was scored."
