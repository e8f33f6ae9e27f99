"""The alarms that a model arms by default, which follow from its labels' roles."""

from typing import TYPE_CHECKING

from millwatch.model.labels import HARMLESS, Role, with_role
from millwatch.model.readings import UNFAMILIAR

if TYPE_CHECKING:
    from millwatch.model.model import Model

ALARM_ROLES = {"iron": Role.FOREIGN, "overload": Role.OVERLOAD, "underload": Role.UNDERLOAD}


def is_guard(model: "Model") -> bool:
    """Whether the model knows only harmless sounds, or those and a few examples of a foreign body."""
    knows_no_harm = set(model.roles.values()) <= set(HARMLESS)
    return not model.has_levels and (knows_no_harm or bool(model.unfamiliar_labels))


def labels_with(model: "Model", role: Role) -> tuple[str, ...]:
    """The labels with this role that can raise events. A model's only label cannot, as every window gets it."""
    return tuple(label for label in with_role(model.roles, role) if label in model.event_rules)


def default_alarms(model: "Model") -> dict[str, tuple[str, ...]]:
    """By alarm, the labels that raise it."""
    alarms = {name: labels for name, role in ALARM_ROLES.items() if (labels := labels_with(model, role))}
    return alarms | ({UNFAMILIAR: (UNFAMILIAR,)} if is_guard(model) else {})


def describe_alarms(model: "Model") -> str:
    """The default alarms in words, such as "iron (on Eisen), unfamiliar"."""
    named = [
        name if labels == (name,) else f"{name} (on {' or '.join(labels)})"
        for name, labels in default_alarms(model).items()
    ]
    if named:
        return ", ".join(named)
    if model.has_levels and not model.states:
        return "none on the load, which needs bounds, such as --bounds 20,40"
    return "none, since no label has the role foreign, overload or underload"
