"""What each label means. Training decides its role once, and all that follows asks only for the role."""

import re
from collections.abc import Collection, Iterable, Mapping
from enum import StrEnum

from millwatch.errors import MillwatchError
from millwatch.recordings.datasets.labels import spelling_key


class Role(StrEnum):
    """What a label means to the plant. It decides which alarms the label raises, and how training treats it."""

    NORMAL = "normal"
    UNDERLOAD = "underload"
    OVERLOAD = "overload"
    FOREIGN = "foreign"
    """A body that must not enter the machine, such as tramp iron."""
    NUISANCE = "nuisance"
    """A harmless sound, which is learnt so that it raises no alarm."""
    IDLE = "idle"
    """The machine turns with no feed."""
    STOPPED = "stopped"
    OTHER = "other"


FALSE_ALARM = "false alarm"
"""The label that the monitor gives a nuisance."""
HARMLESS = (Role.NORMAL, Role.NUISANCE, Role.IDLE, Role.STOPPED)

Roles = Mapping[str, Role]
GivenRoles = Mapping[str, str] | None

# These match a whole label, without its spaces, digits and punctuation. So `iron bolt 2` is foreign, and
# `iron ore` and `no iron` are not.
_METAL = (
    "iron|metal|steel|tramp|foreign|"
    "eisen|stahl|metall|fremdkörper|fer|métal|acier|hierro|acero|ferro|железо|металл"
)
_PIECE = "(scrap|small|large|big|piece|bolt|nut|screw|tooth|teeth|plate|bar|wire|object|body|bodies|of)s?"
_SPELLINGS = {
    Role.NORMAL: r"normal(running|load)?|正常(负荷)?",
    Role.FOREIGN: rf"({_PIECE})*({_METAL})({_METAL}|{_PIECE})*|铁[^矿]?",
    Role.OVERLOAD: r"over(load(ed)?|full|fill(ed)?)?|过负荷",
    Role.UNDERLOAD: r"under(load(ed)?|fill(ed)?)?|欠负荷",
    Role.STOPPED: r"stop(ped)?|off|standstill|停机",
    Role.IDLE: r"idle|idling|empty|noload|空载",
    Role.NUISANCE: r"nuisance|false(alarm|positive)s?|误报",
    Role.OTHER: r"(half|part(ly)?)?(full|filled|loaded|load)|half|fullload",
}
_FILLS = (Role.UNDERLOAD, Role.OVERLOAD, Role.OTHER)


def spelt_role(label: str) -> Role | None:
    """The role that a label's spelling suggests.

    >>> [str(spelt_role(label)) for label in ("Tramp iron", "iron bolt 2", "no load", "iron ore")]
    ['foreign', 'foreign', 'idle', 'None']
    """
    letters = re.sub(r"[\W\d_]", "", label.casefold())
    return next((role for role, spelling in _SPELLINGS.items() if re.fullmatch(spelling, letters)), None)


def names_a_fill(roles: Roles) -> bool:
    """Whether any label says how full a machine is, by its role or by a spelling such as `half full`."""
    return any(
        role in _FILLS and (role != Role.OTHER or spelt_role(label) == role) for label, role in roles.items()
    )


def find_label(name: str, labels: Iterable[str]) -> str | None:
    """The label that is `name`, in any letter case or spacing."""
    alike = [label for label in labels if spelling_key(label) == spelling_key(str(name))]
    return min(alike, key=lambda label: label != name, default=None)


def parse_roles(given: GivenRoles, labels: Collection[str]) -> dict[str, Role]:
    """The roles that the user gave, under the spelling that `labels` has."""
    if not isinstance(given, Mapping | None):
        raise MillwatchError(f'roles must have the form {{"Eisen": "foreign"}}, not {given!r}.')
    roles = {}
    for name, role in (given or {}).items():
        if (label := find_label(name, labels)) is None:
            raise MillwatchError(
                f"A role is given for {name!r}, but the labels are: {', '.join(sorted(labels)) or 'none'}."
            )
        if (known := find_label(role, Role)) is None:
            raise MillwatchError(f"{role!r} is not a role. Give {label} one of these: {', '.join(Role)}.")
        roles[label] = Role(known)
    return roles


def stated_roles(labels: Collection[str], given: Roles, *, has_levels: bool) -> dict[str, Role]:
    """The roles that the user gave, or else that the spelling suggests. Other labels are left out.

    A crusher that is `empty` idles. Beside `full`, or among levels, `empty` is the lowest fill of a mill.
    """
    spelt = {label: role for label in labels if (role := spelt_role(label))}
    if (has_levels or set(spelt.values()) & set(_FILLS)) and (empty := find_label("empty", labels)):
        spelt[empty] = Role.OTHER
    return spelt | {label: role for label, role in given.items() if label in labels}


def settle_roles(n_windows: Mapping[str, int], stated: Roles, *, has_levels: bool) -> dict[str, Role]:
    """A role for each label of the training data.

    Without levels, one label must be normal running. If none is stated to be, it is the only label, or else the
    commonest that has no role.
    """
    roles = {label: stated.get(label, Role.OTHER) for label in sorted(n_windows)}
    plain = [label for label in roles if label not in stated or len(roles) == 1]
    if plain and not has_levels and Role.NORMAL not in roles.values():
        roles[max(plain, key=n_windows.__getitem__)] = Role.NORMAL
    return roles


def with_role(roles: Roles, *wanted: Role) -> tuple[str, ...]:
    return tuple(label for label, role in roles.items() if role in wanted)


def main_normal(roles: Roles, n_windows: Mapping[str, int]) -> str | None:
    """Among the labels of normal running, the one with the most training windows."""
    return max(with_role(roles, Role.NORMAL), key=lambda label: n_windows.get(label, 0), default=None)
