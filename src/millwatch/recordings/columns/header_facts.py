"""What a header or a file's attributes state: the sample rate, and whether the data is a spectrum."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from millwatch.recordings.columns.vocabulary import hertz_in, seconds_in, words
from millwatch.recordings.table import Rate

# A bare "rate", "frequency" or "speed" is left out on purpose: it is as often the shaft's.
_RATE = (
    r"(?:sampl(?:e|es|ing)|samp|scan|acquisition|acq|data|measuring|frame) ?(?:rate|freq(?:uency)?)"
    r"|samples per sec(?:ond)?|rate(?= ?hz)|(?:abtast|mess)(?:rate|frequenz)"
    r"|fr[ée]quence d.[ée]chantillonnage|frecuencia de muestreo"
    r"|(?:采样|採樣|取樣)(?:频率|頻率|速率|率)|サンプリング周波数"
)
_STEP = (
    r"(?:sampl(?:e|ing)|scan|time) ?(?:interval|period|step|increment)|delta ?[xt]|[xt] ?(?:delta|interval)"
    r"|x.axis (?:delta|increment)"
    r"|(?:wf |[xt] ?)inc(?:rement|r)?|h ?resolution|abtast(?:intervall|zeit)|采样(?:间隔|周期)|时间间隔"
)
# Short keys count only where nothing stands before them, and without a unit they are only a guess.
_SHORT_RATE = r"fs|f s|sr|srate|sfreq|fsamp"
_SHORT_STEP = r"dt|increment|interval"
_KEY = re.compile(
    rf"(?<![a-z])(?:(?P<rate>{_RATE})|{_STEP})"
    rf"""|(?:^|(?<=[\t,;|"'#%{{(]))\ *(?:(?P<short_rate>{_SHORT_RATE})|(?P<short_step>{_SHORT_STEP}))""",
    re.I,
)
_VALUE = re.compile(
    r"""\ ?(?:in\ )?[(\[（/]?\ ?(?P<before>[^\W\d]+(?:/s)?)?\ ?[)\]）]?(?P<lead>[\s:：=,;|"']*)\+?
    (?P<number>[1-9]\d{0,2}(?:[,' ]\d{3})+(?:\.\d+)?(?!\d)|\d*[.,]?\d+\.?(?:e[-+]?\d+)?)
    (?P<gap>[\s,;|"]*)[(\[]?(?P<after>[^\W\d]+(?:/s[a-z]*)?)?(?P<rest>.*)""",
    re.I | re.X,
)
_SPECTRUM = re.compile(
    r"(?:^| )(?:(?:x|horizontal|abscissa) ?(?:axis )?(?:units?|dimension|name|label|quantity)"
    r"(?: label| string)?|domain) (?:frequency|k?hz)\b"
)


def rates_in_line(line: str, separator: str = "\t", decimal: str = ".") -> list[Rate]:
    """The rates that a line of a header states, as a rate or as a step.

    >>> [rate.hz for rate in rates_in_line("Sample rate: 25.6 kHz; dt = 20 ms; shaft rate: 25")]
    [25600.0, 50.0]
    """
    line = line[:2000].replace("_", " ")
    rates = []
    for key in _KEY.finditer(line):
        value = _VALUE.match(line, key.end())
        hz = value and _hertz(value, bool(key["rate"] or key["short_rate"]), separator, decimal)
        if value and hz and math.isfinite(hz):
            source = f"'{key[0].strip()}' in the header"
            has_unit = any(
                hertz_in(unit) or seconds_in(unit) for unit in value.group("before", "after") if unit
            )
            is_guess = bool(key["short_rate"] or key["short_step"]) and not has_unit
            rates.append(Rate(float(f"{hz:.12g}"), source, not (key["rate"] or key["short_rate"]), is_guess))
    return rates


def _hertz(value: re.Match[str], is_rate: bool, separator: str, decimal: str) -> float | None:
    text, unit, after = value["number"], value["before"] or "", value["after"] or ""
    if separator == "," and "," in text and not value["lead"].endswith('"'):
        if "," in value["lead"] or not re.search(r",\d{3}(?!\d)", text):
            text, after = text.split(",")[0], ""
    elif re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", text) and decimal == "," and is_rate:
        text = text if after.lower().startswith(("k", "m")) else text.replace(".", "")
    is_grouped = decimal == "." and re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?", text)
    try:
        number = float(re.sub("[' ]", "", text).replace(",", "" if is_grouped else "."))
    except ValueError:
        return None
    if hertz_in(after) or seconds_in(after):
        unit = after
    elif after and not value["gap"].strip(" "):
        return None  # The unit belongs to another quantity, as in "FS = 10 V".
    if not unit and not value["lead"].strip(" ") and value["rest"].strip():
        return None  # The number is part of a name, as in "(Sample rate 1) CH=1".
    if number <= 0:
        return None
    if not unit:  # A step of 1 or more is a default that was never set, or in a unit that is not stated.
        return number if is_rate else 1 / number if number < 1 else None
    if size := seconds_in(unit):
        return 1 / (number * size)
    size = hertz_in(unit)
    return number * size if size else None


def rates_in(facts: Mapping[str, object]) -> tuple[Rate, ...]:
    """The rates among named numbers and texts, such as attributes or a MATLAB file's scalars."""
    return tuple(
        replace(rate, source=f"'{name}' in the file")
        for name, value in facts.items()
        for rate in rates_in_line(f"{words(name)}={value}")
    )


def agreed(rates: Sequence[Rate]) -> Rate | None:
    """Return the rate on which all statements agree to 3 %, or None if there is none or they disagree."""
    best = min(rates, key=lambda rate: rate.from_step, default=None)
    return best if best and all(math.isclose(rate.hz, best.hz, rel_tol=0.03) for rate in rates) else None


def states_spectrum(line: str) -> bool:
    """Whether a line of a header says that the horizontal axis is frequency."""
    return bool(_SPECTRUM.search(words(line[:2000])))
