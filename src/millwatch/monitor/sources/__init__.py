"""Where signals come from. A source is named by a path, or by a word and a colon."""

import stat
from pathlib import Path

from millwatch.errors import MillwatchError
from millwatch.model.model import Model
from millwatch.monitor.config.settings import MachineSettings, located
from millwatch.monitor.sources.feed import Feed
from millwatch.monitor.sources.folder import Folder
from millwatch.monitor.sources.pcm import Pcm
from millwatch.monitor.sources.replay import Replay
from millwatch.monitor.sources.sound import SoundCard
from millwatch.recordings.formats import BY_SUFFIX

KINDS = "a recording, a folder, folder:PATH, - for standard input, pcm:PIPE, sound:DEVICE or simulate:mill"


def open_feed(settings: MachineSettings, model: Model, folder: Path, *, must_exist: bool) -> Feed:
    """Return the source that `settings` names. Relative paths start from `folder`."""
    text = settings.source
    kind, colon, rest = text.partition(":")
    kind = kind.strip().lower()
    if text in ("-", "stdin"):
        return Pcm(settings, model, None)
    if colon and kind == "pcm":
        return Pcm(settings, model, located(folder, rest))
    if colon and kind == "folder":
        return Folder(settings, model, located(folder, rest))
    if colon and kind == "sound":
        return SoundCard(settings, model, rest.strip())
    if colon and kind == "simulate":
        from millwatch.monitor.sources.simulated import Simulation  # The simulators are slow to import.

        return Simulation(settings, model, rest.strip().lower())
    path = located(folder, text)
    try:
        is_folder = stat.S_ISDIR(path.stat().st_mode)
    except OSError as error:
        if must_exist:
            cause = (
                "there is no such file or folder" if isinstance(error, FileNotFoundError) else error.strerror
            )
            raise MillwatchError(f"{path}: {cause}. A source is {KINDS}.") from None
        is_folder = path.suffix.lower() not in BY_SUFFIX
    return Folder(settings, model, path) if is_folder else Replay(settings, model, path)
