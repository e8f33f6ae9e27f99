"""Whether some recordings are a fair test of a model that is already trained."""

import logging
from collections.abc import Sequence

from millwatch.errors import MillwatchError
from millwatch.evaluation.splits import Optimism
from millwatch.model.labels import find_label
from millwatch.model.model import Model
from millwatch.model.training.dataset import Dataset
from millwatch.model.training.segments import Segment
from millwatch.wording import listed

log = logging.getLogger("millwatch")


def check_labels(model: Model, segments: Sequence[Segment], event: str | None) -> None:
    """Refuse, or warn of, labels that the model does not know. They would be scored as mistakes or as events."""
    given = {
        s.entry.label for s in segments if s.entry.label and not (model.states and s.entry.level is not None)
    }
    unknown = sorted(label for label in given if not find_label(label, model.labels))
    if not unknown or not model.labels:
        return
    message = f"The model knows {', '.join(model.labels)}, and not {', '.join(unknown)}."
    if len(unknown) == len(given) and (len(unknown) > 1 or not event) and not model.has_levels:
        raise MillwatchError(f"{message} Use the model's labels.")
    target = event and model.event_rule(event).target
    advice = f" Give normal running the label {model.normal_label}." * bool(model.normal_label)
    if events := [label for label in unknown if target and model.is_event(label, target)]:
        log.warning(
            f"{message} What is labelled {listed(events)} counts as an event.{advice * (len(events) > 1)}"
        )
    elif len(model.labels) > 1:
        log.warning(f"{message} What it does not know counts as a mistake.{advice}")


def seen_caveat(model: Model, data: Dataset) -> Optimism | None:
    """Why the score is optimistic, if the model was trained on any of these recordings."""
    trained_on = {row["fingerprint"] for row in model.trained_on}
    seen = data.table["file"][data.table["fingerprint"].isin(trained_on)].unique()
    if not len(seen):
        return None
    return Optimism(
        f"the model was trained on {len(seen)} of these recordings, such as {seen[0]}",
        "Score it on new recordings, or leave out --model to cross-validate.",
    )
