"""What a model file of the present format holds, and the checks that a file must pass to become a model again."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

import millwatch
from millwatch.features.windows import WINDOW_SAMPLES, WindowFormat
from millwatch.model.estimator import Estimator, EstimatorDescription
from millwatch.model.events.rule import EventRule
from millwatch.model.file.container import Container
from millwatch.model.health import HealthLimits
from millwatch.model.labels import Role
from millwatch.model.states import LoadStates
from millwatch.model.stops import StopRule
from millwatch.model.training.historian.notes import JoinNotes
from millwatch.model.turning import Turning
from millwatch.model.upkeep import Upkeep
from millwatch.novelty.detector import NoveltyDetector
from millwatch.novelty.impacts.detector import ImpactDetector
from millwatch.recordings.channels import Channels
from millwatch.recordings.recording import MAX_CHANNELS
from millwatch.stored import Stored

_MOST_WINDOWS_OF_A_RULE = 1000


class _Checked(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, defer_build=True)


class _Segment(_Checked):
    file: str
    start_s: float | None
    label: str | None
    level: float | None
    group: str
    fingerprint: str
    n_windows: Annotated[int, Field(ge=1, lt=1 << 48)]


class _Description(EstimatorDescription, _Checked):
    """`model.json`, without the index of the parts."""

    written_by: str
    roles: dict[str, Role]
    window: WindowFormat
    channels: Channels
    states: LoadStates | None
    event_rules: list[EventRule]
    seed: int
    baseline: EstimatorDescription
    trained_on: list[_Segment]
    removes_spikes: bool = False
    level_name: Annotated[str, Field(min_length=1, max_length=200)] = "level"
    level_unit: Annotated[str, Field(max_length=50)] = ""
    join_notes: JoinNotes = JoinNotes()

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        window, channels = self.window, self.channels
        if not (WINDOW_SAMPLES[0] <= window.n_times <= WINDOW_SAMPLES[1] and 1e-6 < window.rate_hz < 1e12):
            raise ValueError("its window is impossible")
        lists = [each for each in (channels.names, channels.units, channels.numbers) if each is not None]
        counts = {window.n_channels, channels.count, *map(len, lists)}
        if len(counts) > 1 or not 1 <= channels.count <= MAX_CHANNELS or min(channels.numbers or [1]) < 1:
            raise ValueError("its channels do not agree")
        if (tacho := channels.tacho) and not (
            0 <= tacho.place <= channels.count
            and all(channels.inputs.names or ())
            and all((number or 0) >= 1 for number in channels.inputs.numbers or ())
        ):
            raise ValueError("its tacho does not agree with its channels")
        if sorted(self.labels) != sorted(self.roles):
            raise ValueError("its labels and roles do not agree")
        for rule in self.event_rules:
            has_counts = all(1 <= n <= _MOST_WINDOWS_OF_A_RULE for n in (rule.n_smoothed, rule.n_closing))
            if rule.impacts:
                has_counts &= rule.impacts.background_windows >= 1 and set(rule.impacts.rivals) <= set(
                    self.labels
                )
            if not (has_counts and window.window_s / 100 <= rule.hop_s <= 1e9):
                raise ValueError(f"its rule for events of {rule.target} is impossible")
        return self


@dataclass(frozen=True, eq=False, repr=False)
class Contents:
    """Everything that a prediction depends on. `Model` adds the methods that use it."""

    window: WindowFormat
    channels: Channels
    estimator: Estimator
    baseline: Estimator
    """Loudness alone, trained on the same windows, so that any later score can be set beside it."""
    health: HealthLimits
    novelty: NoveltyDetector
    stop: StopRule
    trained_roles: dict[str, Role]
    """The role of each label in the training data."""
    states: LoadStates | None
    """Where set, the label is the state that the level lies in."""
    event_rules: dict[str, EventRule]
    """The rule for the events of each label, and for `unfamiliar`."""
    seed: int
    trained_on: list[dict[str, Any]]
    """A row for each segment of recording: its file, start, label, level, group, fingerprint and number of windows."""
    upkeep: Upkeep | None = field(default=None, kw_only=True)
    """What recalibration needs, and its corrections so far. It is None for a model without levels."""
    impacts: ImpactDetector | None = field(default=None, kw_only=True)
    """Only a model that guards against foreign bodies has one."""
    turning: Turning | None = field(default=None, kw_only=True)
    """Only a model with a tacho has one."""
    removes_spikes: bool = field(default=False, kw_only=True)
    level_name: str = field(default="level", kw_only=True)
    """What the level is called: the historian's tag, or the manifest's column."""
    level_unit: str = field(default="", kw_only=True)
    """Such as `%` or `t`. Empty where it is unknown."""
    join_notes: JoinNotes = field(default=JoinNotes(), kw_only=True)
    """They are empty unless the model was trained from a historian or crash stops."""

    def parts(self) -> dict[str, Stored]:
        return {
            **self.estimator.parts(""),
            **self.baseline.parts("baseline_"),
            "health": self.health.store(),
            **self.novelty.parts(),
            "stop": self.stop.store(),
            **({"upkeep": self.upkeep.store()} if self.upkeep else {}),
            **({"impacts": self.impacts.store()} if self.impacts else {}),
            **({"turning": self.turning.store()} if self.turning else {}),
        }

    def pack(self) -> Container:
        description = _Description(
            written_by=f"millwatch {millwatch.__version__}",
            **dict(self.estimator.describe()),
            roles=self.trained_roles,
            window=self.window,
            channels=self.channels,
            states=self.states,
            event_rules=list(self.event_rules.values()),
            seed=self.seed,
            removes_spikes=self.removes_spikes,
            baseline=self.baseline.describe(),
            trained_on=self.trained_on,  # type: ignore[arg-type]
            level_name=self.level_name,
            level_unit=self.level_unit,
            join_notes=self.join_notes,
        )
        return Container(description.model_dump(), self.parts())

    @classmethod
    def unpack(cls, container: Container) -> Self:
        described, parts = _Description.model_validate(container.description), container.parts
        window, states = described.window, described.states
        return cls(
            window=window,
            channels=described.channels,
            estimator=Estimator.restore(described, parts, "", window),
            baseline=Estimator.restore(described.baseline, parts, "baseline_", window),
            health=HealthLimits.restore(parts["health"], window.n_channels),
            novelty=NoveltyDetector.restore(parts),
            stop=StopRule.restore(parts["stop"], window.n_channels),
            upkeep=Upkeep.restore(parts["upkeep"], window) if "upkeep" in parts else None,
            trained_roles=described.roles,
            states=states and LoadStates.of(states.bounds, states.names, states.roles_by_name),
            event_rules={rule.target: rule for rule in described.event_rules},
            seed=described.seed,
            impacts=ImpactDetector.restore(parts["impacts"], window) if "impacts" in parts else None,
            turning=Turning.restore(parts["turning"], window.n_channels)
            if described.channels.tacho
            else None,
            removes_spikes=described.removes_spikes,
            trained_on=[row.model_dump() for row in described.trained_on],
            level_name=described.level_name,
            level_unit=described.level_unit,
            join_notes=described.join_notes,
        )
