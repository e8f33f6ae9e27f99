"""Foreign bodies in the training data: hidden in normal running, or labelled but seen too seldom to trust."""

import logging
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from millwatch.learn.thinning import thinned
from millwatch.methods.method import Settings, log_odds
from millwatch.model.estimator import Estimator
from millwatch.model.labels import Role, with_role
from millwatch.model.training.dataset import Dataset
from millwatch.model.training.guarding import suspect_labels
from millwatch.novelty.impacts.training import FOUND_SCORE, Trained
from millwatch.wording import listed

log = logging.getLogger("millwatch")

Mask = NDArray[np.bool_]

# A rare class is one of unusual impacts if this share of its windows has them. A piece strikes only now and then, and
# its segment starts and ends in normal running.
_LEAST_ODD = 0.25
_ENOUGH_FOR_A_MEDIAN = 500
_PLACES_NAMED = 12


@dataclass(frozen=True)
class Contamination:
    """The windows and labels on which a model of normal running alone would raise events. Masks are by window."""

    normal: str | None
    outliers: Mask
    """The windows that are labelled as normal running, but have impacts unlike the rest of it."""
    mislabelled: Mask
    """The outliers that sound like another class. They are not learnt at all."""
    repeats: NDArray[np.intp]
    """How often a classifier sees each window. The running around a rare class counts as much as all the other
    normal running, or else the sound of that day would still be evidence for the class."""
    like_nuisance: Mask
    """The segments that are labelled as a foreign body, but sound like those that are labelled as a nuisance."""
    unfamiliar_labels: tuple[str, ...] = ()
    """Rare classes of unusual impacts. They stay unfamiliar, so that the `unfamiliar` alarm still catches them."""

    @classmethod
    def find(cls, data: Dataset, guard: Trained | None, seed: int) -> Self:
        table = data.table
        labels, odd = table["label"].where(data.wanted), np.zeros(len(table), bool)
        normal, roles = data.normal_label, data.roles
        if normal is None:
            return cls(None, odd, odd, np.ones(len(table), np.intp), odd)
        groups = pd.factorize(table["group"])[0]
        rows = (labels == normal).to_numpy()
        odd = rows & guard.odd if guard else odd
        rare = [x for x in data.rare_labels if roles[x] in (Role.FOREIGN, Role.NUISANCE, Role.OTHER)]
        usual, repeats = rows & ~odd, np.ones(len(table), np.intp)
        if (around := usual & np.isin(groups, groups[labels.isin(rare)])).any():
            repeats[around] = max(1, round((usual & ~around).sum() / around.sum()))
        scores = pd.Series(guard.plain_scores if guard else np.nan, table.index).dropna()
        shares = (scores > FOUND_SCORE).groupby(labels).mean()
        foreign = [x for x in suspect_labels(data) if x in rare and shares.get(x, 0) >= _LEAST_ODD]
        votes = pd.Series(guard.nuisance_votes if guard else 0.0, table.index)
        like_nuisance = (
            votes.groupby(_runs(table, labels.notna().to_numpy())).transform("sum") > 0
        ).to_numpy()
        found = cls(normal, odd, odd, repeats, like_nuisance, tuple(foreign))
        can_tell = len(roles) > 1 and odd.any()
        return replace(found, mislabelled=found._taken_for_others(data, seed) if can_tell else odd & False)

    def _taken_for_others(self, data: Dataset, seed: int) -> Mask:
        """The runs of `mislabelled` windows that sound, at least in part, like another class.

        The judge is a model that is trained without them. It may know the other class from only a few days, so a
        window counts once it has less than half the usual evidence for normal running.
        """
        judge, suspects = Estimator.fit(self.to_learn(data), "auto", Settings(), seed), self.mislabelled
        assert judge.classifier is not None and self.normal is not None
        usual = np.flatnonzero((data.table["label"] == self.normal) & ~suspects)
        usual = thinned(usual, _ENOUGH_FOR_A_MEDIAN)
        evidence, usual_evidence = (
            log_odds(judge.classifier.probabilities(data.windows.take(rows)), judge.labels.index(self.normal))
            for rows in (suspects, usual)
        )
        runs = _runs(data.table, suspects)
        return np.isin(runs, runs[suspects][evidence < max(np.median(usual_evidence) / 2, 0)])

    def to_learn(self, data: Dataset) -> Dataset:
        """The windows that a classifier learns from, each as often as `repeats` says."""
        repeats = self.repeats * ~self.mislabelled
        return data if (repeats == 1).all() else data.take(np.repeat(np.arange(len(repeats)), repeats))

    def report(self, data: Dataset) -> None:
        """Tell the user what is left out, and which classes may be learnt for the wrong reason."""
        table, others = data.table, self.outliers & ~self.mislabelled
        if self.like_nuisance.any():
            foreign, harmless = (
                table["label"][self.like_nuisance].unique(),
                with_role(data.roles, Role.NUISANCE),
            )
            log.warning(
                f"Some {listed(foreign)} sounds like what is labelled {listed(harmless)}: "
                f"{_places(table, self.like_nuisance)}. A wrong label among them can make the model miss real "
                "foreign bodies, so listen to both. If all are right, the two sounds are merely alike."
            )
        if self.mislabelled.any():
            log.warning(
                f"Some {self.normal} sounds like another class, so it is not learnt: "
                f"{_places(table, self.mislabelled)}. Listen to it, and give it its true label."
            )
        if others.any() and len(data.labels) - len(self.unfamiliar_labels) == 1:
            log.warning(
                f"Some {self.normal} has impacts unlike the rest, which may be iron and will raise alarms: "
                f"{_places(table, others)}. Listen to it. If it is harmless, label it `false alarm`."
            )
        table = table[data.wanted & table["label"].notna()]
        mixed = table.groupby("group")["label"].transform("nunique") > 1
        beside_normal = table["group"].isin(table["group"][table["label"] == self.normal])
        for label in data.labels if self.normal and len(data.labels) > 1 else ():
            own = table["label"] == label
            groups = list(table["group"][own].unique())
            is_alone = (
                len(groups) == 1
                and not mixed[own].any()
                and data.roles[label] not in (Role.IDLE, Role.STOPPED)
            )
            if not beside_normal[own].any() and (is_alone or label in self.unfamiliar_labels):
                log.warning(
                    f"The model may learn the day, and not {label}: no {self.normal} comes from where it was "
                    f"recorded ({listed(groups)}). Label the running around it too, in the same group."
                )
        if self.unfamiliar_labels:
            log.info(
                f"There are few examples of {listed(self.unfamiliar_labels)}, so such sounds also still count as "
                "unfamiliar."
            )


def _runs(table: pd.DataFrame, mask: Mask) -> NDArray[np.intp]:
    """By window, a number that rises wherever `mask` or the segment of recording changes."""
    segments = pd.factorize(table["fingerprint"])[0]
    return np.cumsum(np.diff(2 * segments + mask, prepend=0) != 0)


def _places(table: pd.DataFrame, mask: Mask) -> str:
    """Where the windows in `mask` lie, in words. The longest run comes first."""
    runs = sorted((run for _, run in table[mask].groupby(_runs(table, mask)[mask])), key=len, reverse=True)
    return listed(
        [f"{r['file'].iloc[0]} from {r['start_s'].min():g} to {r['end_s'].max():g} s" for r in runs],
        _PLACES_NAMED,
    )
