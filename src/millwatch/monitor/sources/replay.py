"""A recording, played as if it were live."""

from pathlib import Path

from millwatch.errors import MillwatchError
from millwatch.model.model import Model
from millwatch.monitor.config.settings import MachineSettings
from millwatch.monitor.inbox import Inbox, Run
from millwatch.monitor.readers.jobs import describe, version_of
from millwatch.monitor.sources.feed import FileFeed, speed_of


class Replay(FileFeed):
    """Replays one recording. It waits for the analysis, so no sample is lost at any speed."""

    is_finite = is_trial = True

    def __init__(self, settings: MachineSettings, model: Model, path: Path) -> None:
        super().__init__(settings, model)
        self.name, self.speed, self._path = settings.source, speed_of(settings), path

    def deliver(self, inbox: Inbox) -> None:
        file = self._file(self.name, self._path, version_of(self._path) or (0, 0))
        run = Run(self._readers.ask(describe, file), self.speed)
        try:
            self._pace(inbox, run, self._readers.blocks(file), wait=True)
        except MillwatchError:
            if run.n_times:
                run.is_cut = True
                inbox.finish(run)
            raise
        inbox.finish(run)
