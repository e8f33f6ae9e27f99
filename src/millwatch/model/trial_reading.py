"""Trying a model that has just been loaded, so that parts that do not fit each other fail now and not in service."""

from collections.abc import Set

import numpy as np

from millwatch.features.sets import EXTRACTED, FeatureSet
from millwatch.features.windows import Windows
from millwatch.model.file.container import blaming_the_file
from millwatch.model.reader import Reader
from millwatch.model.readings import UNFAMILIAR


def read_a_trial_window(reader: Reader, feature_sets: Set[FeatureSet], *, has_hearing: bool) -> None:
    """Read one window of noise. Its features come first, since whatever fails in those is no fault of the file."""
    model, window = reader.model, reader.model.window
    noise = np.random.default_rng(0).standard_normal((1, window.n_channels, window.n_times), np.float32)
    windows = Windows.of(noise, window)
    for features in feature_sets & EXTRACTED:
        features.of(windows)
    with blaming_the_file(), np.errstate(all="ignore"):
        answerer = reader.answerer
        corrected = answerer.correction(windows) if answerer.correction else windows
        novelty, answers = model.novelty(windows, corrected), answerer(corrected)
        answerer.amend(answers, novelty.nearest)
        for channel in {0, window.n_channels - 1}:
            if spare := reader.answerer_without((channel,)):
                spare(corrected)
        model.stop(windows, answers.says_stopped)
        if not answers.has_numbers[0] or np.isnan(novelty.score[0]):
            raise ValueError("it gives no finite answer for a test signal")
        if model.impacts and not np.isfinite(model.impacts(windows).score[0]):
            raise ValueError("it gives no finite answer for a test signal")
        if not has_hearing and any(rule.impacts for rule in model.event_rules.values()):
            raise ValueError("its rules for events do not agree with its parts")
        labels = set(answerer.labels)
        if answers.probabilities.shape[1] != len(labels) or model.event_rules.keys() - labels != {UNFAMILIAR}:
            raise ValueError("its labels do not agree with its parts")
