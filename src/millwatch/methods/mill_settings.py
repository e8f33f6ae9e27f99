"""The settings of `ewt-mfe-pnn`."""

import json
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from millwatch.dsp.ewt_filters import TRANSITION
from millwatch.learn.denoising import BandRule, Selection
from millwatch.learn.entropy_features import Features, Kind
from millwatch.methods.method import Settings

Weight = Annotated[float, Field(ge=0)]


class MillSettings(Settings):
    """The defaults are the paper's wherever it gives a value."""

    bands: BandRule = Field(
        "fixed",
        description="Adaptive windows placed once, on the mean training spectrum (fixed) or anew in each "
        "window (adaptive); the classic EWT in each window; or no EWT.",
    )
    selection: Selection = Field(
        "auto",
        description="With fixed bands: apply Eq. 32 in each window, or once in training (fixed), or take "
        "whichever has the lower loss on held-out training groups (auto).",
    )
    n_modes: int = Field(10, ge=1, le=100, description="The most bands in a channel.")
    transition: float = Field(TRANSITION, gt=0, le=1, description="γ as a share of its bound in Eq. 3.")

    entropy: Kind = Field("fuzzy", description="The kind of entropy.")
    scales: int = Field(20, ge=1, le=200, description="The number of scales.")
    m: int = Field(2, ge=1, le=10, description="The embedding dimension.")
    r: float = Field(0.15, gt=0, description="The tolerance, in standard deviations at scale 1.")
    n: float = Field(2, gt=0, description="The exponent of the fuzzy membership.")
    features: Features = Field(
        "curve", description="Give the PNN the entropy at every scale, or only each curve's partial mean."
    )
    scaling: Literal["whiten", "standard", "range", "none"] = Field(
        "whiten",
        description="Normalise the features by their covariance within classes (whiten), by their standard "
        "deviation, by their range, or not at all.",
    )

    sigma: float | None = Field(None, gt=0, description="A fixed σ: the plain PNN, with no swarm.")
    sigma_per: Literal["network", "class", "feature"] = Field(
        "network", description="Tune one σ for the network, one a class or one a feature."
    )
    sigma_min: float = Field(0.001, ge=1e-9, description="The least σ to try, in the features' spread.")
    sigma_max: float = Field(10, le=1e9, description="The greatest σ to try, in the features' spread.")
    swarm: Literal["aepso", "pso"] = Field("aepso", description="The paper's swarm, or the plain one.")
    n_particles: int = Field(20, ge=1, le=1000, description="The size of the swarm.")
    n_iterations: int = Field(500, ge=0, le=100_000, description="The length of the search.")
    inertia_start: float = Field(0.9, description="ω_start of Eq. 28.")
    inertia_end: float = Field(0.4, description="ω_end of Eq. 28.")
    c1: float = Field(2.5, ge=0, description="The pull to a particle's own best; c2 after half the search.")
    c2: float = Field(1.5, ge=0, description="The pull to the swarm's best; c1 after half the search.")
    priors: Literal["equal", "data"] | dict[str, Weight] = Field(
        "equal",
        description="Equal, the classes' shares of the training windows (data), or a weight for every label: "
        "underload=1,normal=8,overload=1.",
    )
    cost: dict[str, dict[str, Weight]] = Field(
        {},
        description="The costs of answers, as true>answer=cost: overload>normal=5,overload>underload=10. Any "
        "other mistake costs 1.",
    )

    @field_validator("priors", mode="before")
    @classmethod
    def _read_priors(cls, value: Any) -> Any:
        if not isinstance(value, str) or value in ("equal", "data"):
            return value
        return json.loads(value) if value.startswith("{") else _pairs(value, "equal, data or label=weight")

    @field_validator("cost", mode="before")
    @classmethod
    def _read_cost(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        if value.startswith("{"):
            return json.loads(value)
        cost: dict[str, dict[str, float]] = {}
        for labels, amount in _pairs(value, "true>answer=cost").items():
            if labels.count(">") != 1:
                raise ValueError('write true>answer=cost, or JSON such as {"true": {"answer": 5}}')
            true, answer = labels.split(">")
            cost.setdefault(true.strip(), {})[answer.strip()] = amount
        return cost

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.sigma_min > self.sigma_max:
            raise ValueError("sigma_min must not exceed sigma_max")
        if self.selection == "fixed" and self.bands != "fixed":
            raise ValueError("selection=fixed needs bands=fixed")
        return self


def _pairs(text: str, form: str) -> dict[str, float]:
    try:
        pairs = (item.rsplit("=", 1) for item in text.split(","))
        return {name.strip(): float(value) for name, value in pairs}
    except ValueError:
        raise ValueError(f"write {form}, with commas between the items") from None
