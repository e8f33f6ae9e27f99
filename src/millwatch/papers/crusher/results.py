"""Every training of the protocol, done or taken from an earlier run."""

import logging
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from millwatch import progress
from millwatch.methods.cwt_resnet import network
from millwatch.methods.cwt_resnet.settings import CwtResnetSettings
from millwatch.model.estimator import BASELINE
from millwatch.papers.answers import Answers
from millwatch.papers.crusher import protocol
from millwatch.papers.crusher.outcomes import Outcome
from millwatch.papers.crusher.protocol import Case, Round
from millwatch.papers.crusher.trainer import Trainer
from millwatch.papers.sample import Sample

NETWORK = "cwt-resnet"
RIVALS = ("auto", BASELINE)

_log = logging.getLogger("millwatch")


@dataclass(frozen=True)
class Results:
    cases: list[Case]
    """The first has every material."""
    sizes: list[int]
    """The last takes every window."""
    outcomes: dict[tuple[Case, int, str], list[Outcome]]
    """By case, data size and kind of split, one a repeat."""
    answers: Answers
    """By method, case and kind of split; and for the first case by data size and kind of split."""


def train_all(sample: Sample, rounds: list[Round], settings: CwtResnetSettings, folder: Path) -> Results:
    cases, sizes = protocol.cases(sample), protocol.data_sizes(sample)
    results = Results(cases, sizes, defaultdict(list), Answers(sample))
    jobs = [(case, sizes[-1]) for case in cases] + [(cases[0], size) for size in sizes[:-1]]
    parts = [{job: protocol.part(sample, round, *job) for job in jobs} for round in rounds]
    # Refuses a wrong backbone or file of weights before anything reads it.
    network.build(settings.backbone, settings.weights, (1, settings.image_size, settings.image_size), 2)
    n_kept = 0
    with progress.task("Training the networks", len(rounds) * len(jobs)) as advance:
        for repeat, (round, splits) in enumerate(zip(rounds, parts, strict=True)):
            trainer = Trainer(sample, round, settings, folder)
            kept = {job: Outcome.load(trainer.path(split)) for job, split in splits.items()}
            if not n_kept and any(kept.values()):
                _log.info("Resuming with the trainings that are finished in %s.", folder)
            n_kept += sum(map(bool, kept.values()))
            for (case, size), split in splits.items():
                # Where no group of its materials is held out, a case has nothing to be scored on.
                if len(split.validation):
                    outcome = kept[case, size] or trainer.train(split)
                    results.outcomes[case, size, round.kind].append(outcome)
                    if case == cases[0]:
                        results.answers.add((size, round.kind), repeat, outcome.rows, outcome.answers)
                    if size == sizes[-1]:
                        results.answers.add(
                            (NETWORK, case, round.kind), repeat, outcome.rows, outcome.answers
                        )
                        for method in RIVALS:
                            answers = sample.answers(
                                method, split.training, np.array(outcome.rows), round.seed
                            )
                            results.answers.add((method, case, round.kind), repeat, outcome.rows, answers)
                advance(1)
    return results
