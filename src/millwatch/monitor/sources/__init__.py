"""Where signals come from. A source is named by a path, or by a word and a colon."""

from pathlib import Path

from millwatch.errors import MillwatchError
from millwatch.model.model import Model
from millwatch.monitor.settings import MachineSettings
from millwatch.monitor.sources.feed import Feed
from millwatch.monitor.sources.folder import Folder
from millwatch.monitor.sources.pcm import Pcm
from millwatch.monitor.sources.replay import Replay
from millwatch.monitor.sources.simulated import Simulation
from millwatch.monitor.sources.sound import SoundCard
from millwatch.recordings.formats import BY_SUFFIX

KINDS = "a recording, a folder, folder:PATH, - for standard input, pcm:PIPE, sound:DEVICE or simulate:mill"


def open_feed(settings: MachineSettings, model: Model, folder: Path, *, must_exist: bool) -> Feed:
    """The source that `settings` name. Relative paths start from `folder`."""
    text = settings.source
    kind, colon, rest = text.partition(":")
    kind = kind.strip().lower()
    if text in ("-", "stdin"):
        return Pcm(settings, model, None)
    if colon and kind == "pcm":
        return Pcm(settings, model, folder / Path(rest).expanduser())
    if colon and kind == "folder":
        return Folder(settings, model, folder / Path(rest).expanduser())
    if colon and kind == "sound":
        return SoundCard(settings, model, rest.strip())
    if colon and kind == "simulate":
        return Simulation(settings, model, rest.strip().lower())
    path = folder / Path(text).expanduser()
    if must_exist and not path.exists():
        raise MillwatchError(f"{path}: there is no such file or folder. A source is {KINDS}.")
    is_file = not path.is_dir() and (path.exists() or path.suffix.lower() in BY_SUFFIX)
    return Replay(settings, model, path) if is_file else Folder(settings, model, path)
