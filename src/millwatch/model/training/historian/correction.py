"""The correction of a historian's tag by crash stops, as a model stores it."""

from dataclasses import dataclass

from millwatch.wording import number


@dataclass(frozen=True)
class TagCorrection:
    """The level is `slope` × `tag` + `offset`. `name` and `unit` are those of the level."""

    tag: str
    slope: float
    offset: float
    name: str
    unit: str

    def __str__(self) -> str:
        factor = f"{number(self.slope)} × " * (self.slope != 1)
        return f"{factor}{self.tag} {'−' if self.offset < 0 else '+'} {number(abs(self.offset))}"
