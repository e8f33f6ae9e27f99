from pathlib import Path

import soundfile

from millwatch.recordings.table import Column, Rate, Table, in_slices


def tables(path: Path) -> list[Table]:
    info = soundfile.info(path)

    def cut(columns, start, stop):
        return soundfile.read(path, start=start, stop=stop, always_2d=True)[0].T[list(columns)]

    column = Column(kind="signal", rates=(Rate(info.samplerate, "the header"),))
    return [Table("", (column,) * info.channels, info.frames, in_slices(info.frames, info.channels, cut))]
