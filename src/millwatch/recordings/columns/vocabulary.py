"""The words and units that files use for time, rates and other columns that are not signals."""

import re
from functools import lru_cache

from millwatch.recordings.units import unit_of

_SECONDS = {
    1.0: "s|secs?|seconds?|sek|sekunden?|secondes?|segundos?|秒",
    1e-3: "ms|msecs?|millis|milli ?sec(?:s|onds?)?|millisek(?:unden?)?|毫秒",
    1e-6: "[uµμ]s|[uµμ]secs?|micros|micro ?sec(?:s|onds?)?|微秒",
    1e-9: "ns|nsecs?|nano ?sec(?:s|onds?)?",
    1e-12: "ps",
    60.0: "min|minutes?|分钟",
    3600.0: "h|hrs?|hours?|小时",
}
_HERTZ = re.compile(r"([kmg]?)(?:hz|hertz|sps|(?:s|sa|samples?|scans?)/s(?:ec|econd)?|赫兹)|([kmg])", re.I)
_PREFIXES = {"": 1.0, "k": 1e3, "m": 1e6, "g": 1e9}

_UNIT = re.compile(
    r"[kmuµμnMGh]?(?:V|A|N|Pa|m|g|W|bar|Hz|Nm|ε|e|strain)(?:[/·*](?:[kmuµμ]?[msV]|sec|min|Hz)\^?-?[2²]?)*"
    r"|(?i:volts?|amps?|amperes?|newtons?|pascals?|gn?|g's|gal|db\w*|dB\(\w\)|rpm|1/min|r/min|psi|lbf?|ips|mils?"
    r"|in(?:/s\^?2?)?|(?:deg|rad)(?:/s)?|deg ?[cf]|counts?|lsb|eu|sequence|samples?)|°[CF]?|°/s|℃|%|-|ms-2"
)
_LONGEST_NAME = 200  # The patterns for units take a time that grows with the cube of the length.
_BRACKETED = re.compile(r"(.*?)\s*[(\[（【<{]\s*(.*?)\s*[)\]）】>}]")

_TIME = (
    r"times?|time ?stamps?|date ?time|elapsed|seconds?|secs?|millis|micros|x value|x axis|\w*zeit|zeitstempel"
    r"|temps|tiempo|tempo|tijd|czas|время|\w*(?:时间|時間|时刻|時刻)\w*"
)
TIME_WORD = re.compile(rf"\b(?:{_TIME})\d*\b")
TIME_LETTER = re.compile(r"(?:t|x|ts|tt|tout|tvec)\d*")
INDEX = re.compile(
    r"(?:sample|point|record|scan|row|line|data)? ?(?:index|idx|no|nr|num|number|id|count|counter)?"
    r"|samples|points|n|i|k|seq|sequence|unnamed 0|index level 0|序号|编号|点数|采样点"
)
FREQUENCY = re.compile(
    r"\b(?:f|freqs?|frequenc(?:y|ies)|frequenz|fr[ée]quence|frecuencia|[km]?hz)\b|频率|周波数"
)
SPECTRUM = re.compile(r"\b(?:fft|psd|(?:auto ?)?spe[ck]trum|spectra|spectral)\b|频谱|功率谱")
BIN_VALUE = re.compile(r"\b(?:amplitudes?|amp|magnitudes?|mag|phase|real|imag\w*|power|db)\b|幅值|相位")
MARKER = re.compile(r"labels?|class|target|events?|markers?|标签")
SENSOR = re.compile(r"(?:ch|chan|channel|kanal|ai|a|acc|accel|y|z|v|mic|通道) ?\w?\d*")


# The files of an archive repeat their names, so the answers are remembered.
@lru_cache(1024)
def words(name: str | None) -> str:
    """Return `name` in lower case, with single spaces between its words.

    >>> words("sampleRateHz"), words("Time_[ms]")
    ('sample rate hz', 'time ms')
    """
    parted = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name or "")
    return " ".join(re.findall(r"[^\W_]+", parted.lower()))


@lru_cache(1024)
def seconds_in(unit: str) -> float | None:
    """The length of a unit of time, or None for any other text."""
    text = unit.strip("()[] .").lower()
    return next((size for size, names in _SECONDS.items() if re.fullmatch(names, text)), None)


def hertz_in(unit: str) -> float | None:
    """The size of a unit of rate, or None for any other text."""
    match = _HERTZ.fullmatch(unit.strip())
    return _PREFIXES[(match[1] or match[2] or "").lower()] if match else None


def as_unit(text: str) -> str | None:
    """Return the unit if a header's cell holds a unit and nothing else. Otherwise return None."""
    if len(text) > _LONGEST_NAME:
        return None
    match = _BRACKETED.fullmatch(text)
    if match and not match[1]:
        return match[2]
    # Short names, such as v and pa, are as often those of channels.
    is_known = len(text) > 2 and unit_of(text)
    return text if _UNIT.fullmatch(text) or seconds_in(text) or is_known else None


@lru_cache(1024)
def split_unit(name: str) -> tuple[str, str]:
    """Split a column's name from the unit that is written in it, if any.

    >>> split_unit("shell [m/s²]"), split_unit("time_ms"), split_unit("Force (left)")
    (('shell', 'm/s²'), ('time', 'ms'), ('Force (left)', ''))
    """
    if len(name) > _LONGEST_NAME:
        return name, ""
    match = _BRACKETED.fullmatch(name)
    if match and (as_unit(match[2]) or (name.endswith("]") and not match[2].isdecimal())):
        return match[1], match[2]
    match = re.fullmatch(r"(.*?)(?:\s*[/,:]\s*|(?:^| )in )(\S+)", name)
    if match and as_unit(match[2]):
        return match[1], match[2]
    *stem, last = words(name).split() or [""]
    names_time = TIME_WORD.search(" ".join(stem)) or stem == ["t"]
    if seconds_in(last) and (names_time or (not stem and len(last) > 1)):
        return name[: name.lower().rfind(last)].rstrip(" _-.") or name, last
    return name, ""
