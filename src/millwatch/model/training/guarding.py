"""Which models get a detector of impacts, and what it learns from each label."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd

from millwatch.model.labels import HARMLESS, Role, with_role
from millwatch.model.training.dataset import Dataset
from millwatch.novelty.impacts.training import Trained, can_listen, train_detector
from millwatch.wording import duration, listed

log = logging.getLogger("millwatch")

_ENOUGH_GROUPS = 3
_ENOUGH_S = 180.0


def suspect_labels(data: Dataset) -> list[str]:
    """The labels of foreign bodies. A rare label with no role counts too, until three groups have shown its sound."""
    table = data.table[data.wanted]
    n_groups = table.groupby("label")["group"].nunique()
    seldom = [x for x in data.rare_labels if x not in data.stated_roles and n_groups[x] < _ENOUGH_GROUPS]
    return [*with_role(data.roles, Role.FOREIGN), *seldom]


def is_to_guard(data: Dataset) -> bool:
    """Whether the model is to get a detector. A mill's load needs none, and nor does a choice between other sounds."""
    return bool(data.normal_label and (set(data.roles.values()) <= set(HARMLESS) or suspect_labels(data)))


def train_guard(data: Dataset, seed: int) -> Trained | None:
    """It learns from the windows whose samples were kept. With a historian, those are spread evenly over the days."""
    if not is_to_guard(data):
        return None
    kept, roles = data.windows.has_samples, data.roles
    labels, nuisances = data.table["label"].where(data.wanted)[kept], with_role(roles, Role.NUISANCE)
    others = [*suspect_labels(data), *nuisances, *with_role(roles, Role.STOPPED)]
    harmless = pd.factorize(labels.mask(labels.isin(others)))[0]
    if not can_listen(data.windows.format, int(np.sum(harmless >= 0))):
        return None
    masks = {label: (labels == label).to_numpy() for label in with_role(roles, Role.FOREIGN)}
    foreign = {label: mask for label, mask in masks.items() if mask.any()}
    guard = train_detector(
        data.windows.take(kept), harmless, foreign, labels.isin(nuisances).to_numpy(), seed
    )
    if guard is None:
        return None
    plain_scores, odd = np.full(len(kept), np.nan), np.zeros(len(kept), bool)
    votes = np.zeros(len(kept))
    plain_scores[kept], odd[kept], votes[kept] = guard.plain_scores, guard.odd, guard.nuisance_votes
    return replace(guard, plain_scores=plain_scores, odd=odd, nuisance_votes=votes)


def report_guard(data: Dataset, guard: Trained | None) -> None:
    """Say what the detector can do, and how many false alarms to expect."""
    if guard is None:
        if is_to_guard(data):
            log.warning(
                "The model cannot judge single impacts, so it is less sensitive to foreign bodies. It would need "
                "windows of 0.25 s or more, a sample rate of 1 kHz or more, and 10 s of normal running."
            )
        return
    normal = data.table[data.wanted & (data.table["label"] == data.normal_label)]
    normal_s = len(normal) * data.windows.format.window_s
    log.info(
        "As a rule of thumb, such a model raises about one false alarm a shift while the feed sounds as in training. "
        "Expect about one an hour on new feed of the same kinds, and ten or more on a kind that training lacked. "
        "`millwatch calibrate` measures the rate on your own recordings."
        if normal_s >= _ENOUGH_S and normal["group"].nunique() >= _ENOUGH_GROUPS
        else f"{duration(normal_s)} of {data.normal_label} from {listed(normal['group'].unique())} shows little of "
        "the feed, so expect several false alarms an hour. Record a minute or more on each of five days."
    )
    if unheard := [x for x in with_role(data.roles, Role.FOREIGN) if x not in guard.detector.labels]:
        log.info(
            f"The impacts of {listed(unheard)} are much like the feed's, so its events are found from whole windows."
        )
