"""What a model remembers of how the plant's records were joined to its recordings."""

import logging
from dataclasses import dataclass, replace

from millwatch.errors import MillwatchError
from millwatch.model.training.historian.correction import TagCorrection
from millwatch.model.training.historian.records import Records
from millwatch.recordings.clock.spans import span_s
from millwatch.wording import listed

log = logging.getLogger("millwatch")


@dataclass(frozen=True)
class JoinNotes:
    """Later reports, tests and recalibrations need these to compare the same tag with the model's level."""

    clock_options: str = ""
    """The options that aligned the two clocks, such as `--lag 1h`. It is empty if the clocks agreed."""
    correction: TagCorrection | None = None
    clocks_agree: bool = False
    """Whether the signal showed that the two clocks agree with no option."""
    warnings: tuple[str, ...] = ()
    """What a reader of the scores must know, such as which values were left out."""

    @property
    def lag_s(self) -> float | None:
        """The lag that aligned the clocks, if that was all that it took."""
        option, _, lag = self.clock_options.partition(" ")
        return span_s(option, lag) if option == "--lag" else None

    def corrected(self, records: Records) -> Records:
        """Correct a later export of the same tag as in training, unless it comes with crash stops of its own."""
        line, series = self.correction, records.series
        if not (line and series and series.name == line.tag) or records.crash_stops:
            return records
        log.info(
            f"The level is taken as {line}, as the model's crash stops showed. --crash-stops corrects it anew."
        )
        values = replace(series.values, numbers=line.slope * series.values.numbers + line.offset)
        return replace(records, series=replace(series, name=line.name, unit=line.unit, values=values))

    def describe(self, records: Records) -> str:
        """Say where the true values came from, and how they were corrected. It is empty without a historian."""
        if not (series := records.main):
            return ""
        source = f"the tag {series.name}" if records.series else "crash stops"
        files = f", from {listed(file.name for file in records.files)}" * bool(records.files)
        corrected = f" By crash stops, the level is {self.correction}." * bool(
            self.correction and records.series
        )
        clocks = "agree" if self.clocks_agree else "could not be checked against each other"
        if options := self.clock_options or "--lag 0" * (records.lag_s == 0 and not self.clocks_agree):
            clocks = f"were aligned by {options}"
        origin = f"The true values are those of {source}{files}.{corrected} The two clocks {clocks}."
        return " ".join([origin, *self.warnings])

    def updated(self, later: "JoinNotes", records: Records) -> "JoinNotes":
        """Return the notes after a later join, or refuse that join if it has forgotten the lag.

        A short recording cannot show a lag. The stored one is not applied unasked, since a clock may have been set.
        """
        if self.clock_options and not (later.clock_options or later.clocks_agree) and records.lag_s is None:
            if not records.series:
                raise MillwatchError(
                    f"When the model was trained, the plant's records needed {self.clock_options} to match the "
                    "recorder's clock. If the crash stops were noted by the same clock as those records, give that "
                    "again. If they were noted by the recorder's clock, give --lag 0."
                )
            raise MillwatchError(
                "When the model was trained, the historian's clock differed from the recorder's, and was corrected "
                f"with {self.clock_options}. If it still differs, give that again. If the clocks now agree, give "
                "--lag 0."
            )
        return replace(later, correction=later.correction or self.correction)
