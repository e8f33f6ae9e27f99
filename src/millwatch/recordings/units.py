"""The units of sensors' channels, as instruments and people spell them.

General libraries do not serve here: to them `g` is a gram, `G` a gauss, `gal` a gallon and `mil` an angle.
"""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

_G, _INCH, _POUND = 9.80665, 0.0254, 4.4482216152605
_LONGEST = 40


@dataclass(frozen=True)
class Unit:
    """A unit: the quantity that it measures, and its size in the SI unit of that quantity."""

    quantity: str
    size: float


# Letter case tells milli from mega, so symbols are matched in their own case. Words are matched in any case.
_SYMBOLS = {
    "g|G|g's|G's|gn|gs|Gs": Unit("acceleration", _G),
    "[gG]al": Unit("acceleration", 0.01),
    "m": Unit("length", 1),
    "V|v|V(?:ac|dc|AC|DC)": Unit("voltage", 1),
    "A": Unit("current", 1),
    "Pa|pa|PA": Unit("pressure", 1),
    "bar": Unit("pressure", 1e5),
    "N": Unit("force", 1),
    "N ?m": Unit("torque", 1),
    "W": Unit("power", 1),
    "ε|strain|m/m": Unit("strain", 1),
}
_WORDS = {
    "gravit(?:y|ies)": Unit("acceleration", _G),
    "met(?:er|re)s?": Unit("length", 1),
    "mm": Unit("length", 1e-3),
    "microns?": Unit("length", 1e-6),
    "in|inch(?:es)?": Unit("length", _INCH),
    "mils?|thou": Unit("length", _INCH / 1000),
    "ft|feet|foot": Unit("length", 12 * _INCH),
    "ips": Unit("velocity", _INCH),
    "volts?": Unit("voltage", 1),
    "amps?|amperes?": Unit("current", 1),
    "pascals?": Unit("pressure", 1),
    "psi": Unit("pressure", _POUND / _INCH**2),
    "newtons?": Unit("force", 1),
    "lbf?|lbs|pounds?": Unit("force", _POUND),
    "kgf": Unit("force", _G),
    "watts?": Unit("power", 1),
    "strain": Unit("strain", 1),
    "[uμ]e": Unit("strain", 1e-6),
    "rad/s(?:ec)?": Unit("angular speed", 1),
    "(?:deg|°)/s(?:ec)?|dps": Unit("angular speed", 0.017453292519943295),
    "rpm|1/min|r/min|u/min": Unit("angular speed", 0.10471975511965977),
    "counts?|lsb|digits?": Unit("a converter's counts", 1),
    r"db ?\(?[acz]?\)?|db ?spl": Unit("a level in decibels", 1),
}
_PREFIXES = {
    "": 1.0,
    "n": 1e-9,
    "u": 1e-6,
    "μ": 1e-6,
    "m": 1e-3,
    "c": 1e-2,
    "h": 1e2,
    "k": 1e3,
    "K": 1e3,
    "M": 1e6,
}
_LONG_PREFIXES = {"": 1.0, "micro": 1e-6, "milli": 1e-3, "centi": 1e-2, "kilo": 1e3}
_SECOND = r"(?:s|secs?|seconds?|sek)"
_PER = r"(?: ?/ ?| per |p)"
_PER_TIME = {
    "acceleration": rf"{_PER}{_SECOND}(?:2| squared|{_PER}{_SECOND}|s| s)|{_PER}square {_SECOND}| ?{_SECOND}-2",
    "velocity": rf"{_PER}{_SECOND}| ?{_SECOND}-1",
}
_DETECTOR = re.compile(r"[ _,-]*(?:rms|peak|pk|p-p|pk-pk)$", re.I)


@lru_cache(256)
def unit_of(text: str) -> Unit | None:
    """The unit that `text` spells, or None if it is not known.

    >>> unit_of("m/s/s") == unit_of("m/sec^2") == unit_of("m·s⁻²"), unit_of("in/s"), unit_of("mVolts")
    (True, Unit(quantity='velocity', size=0.0254), Unit(quantity='voltage', size=0.001))
    """
    plain = unicodedata.normalize("NFKC", text[:_LONGEST]).replace("−", "-").replace("’", "'")
    plain = re.sub(r"\*\*|[()\[\]{}^]", "", plain)
    plain = _DETECTOR.sub("", " ".join(re.sub(r"[·⋅*._]", " ", plain).split()))
    if plain.lower() == "kg":
        return None
    if unit := _simple(plain):
        return unit
    for quantity, per_time in _PER_TIME.items():
        match = re.fullmatch(rf"(.+?)(?:{per_time})", plain, re.I)
        length = match and (_simple(match[1]) or _simple(match[1].lower()))
        if length and length.quantity == "length":
            return Unit(quantity, length.size)
    return None


def _simple(text: str) -> Unit | None:
    """A word or a symbol, perhaps with a prefix."""
    prefixed = [(text[len(name) :], size) for name, size in _PREFIXES.items() if text.startswith(name)]
    prefixed += [
        (text[len(name) :].lstrip(" -"), size)
        for name, size in _LONG_PREFIXES.items()
        if text.lower().startswith(name)
    ]
    for rest, size in prefixed:
        for spellings, flags in ((_SYMBOLS, re.NOFLAG), (_WORDS, re.I)):
            for pattern, unit in spellings.items():
                # MV and MG are millivolts and milli-g in capitals, since no sensor measures in megavolts or mega-g.
                if re.fullmatch(pattern, rest, flags):
                    is_capital = size == 1e6 and unit.quantity in ("voltage", "acceleration", "current")
                    return Unit(unit.quantity, unit.size * (1e-3 if is_capital else size))
    return None
