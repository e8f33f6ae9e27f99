"""The alarms that a machine has, with their priorities and delays."""

from dataclasses import replace

from millwatch.errors import MillwatchError
from millwatch.model.readings import UNFAMILIAR
from millwatch.monitor.alarms.alarm import AlarmRule
from millwatch.monitor.config.settings import MachineSettings

STANDARD = {
    "iron": AlarmRule("event", "high", "Stop the feed and check the crusher for iron.", latch=True),
    "overload": AlarmRule("state", "high", "Reduce the feed.", 10, 10),
    "underload": AlarmRule(
        "state", "medium", "Increase the feed, since the balls are striking the liner.", 10, 10
    ),
    "sensor_fault": AlarmRule("own", "medium", "Check the sensor, its cable and its power.", 2, 5),
    "stale": AlarmRule("own", "medium", "Check the acquisition program and its connection.", 3, 3),
    "drift": AlarmRule(
        "own",
        "low",
        "If the machine has changed, recalibrate its model, or relabel its clips and train again.",
    ),
}
"""Every machine has these, in this order, so that its registers and nodes do not change with its model."""
MAX_ALARMS = 16

LINER_IMPACTS = "liner_impacts"
_LINER = AlarmRule(
    "own", "medium", "Slow the mill or increase its load, since balls are striking bare liner.", 10, 30
)
_GUARD = AlarmRule("event", "medium", "Check the machine, then listen to the clip and label it.", latch=True)


def alarm_rules(settings: MachineSettings, *, guards: bool) -> dict[str, AlarmRule]:
    """Return a machine's alarms in their order: the standard ones, its own, and last `unfamiliar` if it `guards`."""
    rules = dict(STANDARD)
    for name, given in settings.alarms.items():
        usual = ({UNFAMILIAR: _GUARD, LINER_IMPACTS: _LINER} | rules).get(name) or (
            AlarmRule("state", "medium", "", 10, 10)
            if given.kind == "state"
            else AlarmRule("event", "medium", "", latch=True)
        )
        if usual.kind == "own" and (given.kind or given.label):
            raise MillwatchError(f"alarms.{name} does not depend on a label. Leave out label and kind.")
        if name == LINER_IMPACTS and given.enabled and given.limit is None:
            raise MillwatchError(
                f"alarms.{name} needs a limit: the number of impacts in a turn that raises it, such as limit "
                "= 2."
            )
        if name != LINER_IMPACTS and given.limit is not None:
            raise MillwatchError(
                f"alarms.{name} has no limit. Leave that setting out, since only {LINER_IMPACTS} takes one."
            )
        rules[name] = replace(
            usual, **given.model_dump(exclude={"enabled", "label", "limit"}, exclude_none=True)
        )
    if len(rules) > MAX_ALARMS:
        raise MillwatchError(
            f"a machine can have up to {MAX_ALARMS - len(STANDARD)} alarms of its own. Remove some."
        )
    watched = {(given.label or name).strip().casefold() for name, given in settings.alarms.items()}
    if guards and UNFAMILIAR not in watched and len(rules) < MAX_ALARMS:
        rules.setdefault(UNFAMILIAR, _GUARD)
    return rules
