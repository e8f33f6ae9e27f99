"""Named pipes to read from. The monitor makes the pipe, unless another program has made it already."""

import io
import os
import sys
from contextlib import suppress
from pathlib import Path

from millwatch.errors import MillwatchError

# A pipe is opened unbuffered, since Python cannot exit while a thread waits inside a buffered reader.

if sys.platform == "win32":
    import _winapi
    import msvcrt

    _REJECT_REMOTE_CLIENTS = 0x8
    _BUFFER_BYTES = 1 << 16

    class NamedPipe:
        """On Windows a pipe is no file. It lasts while its maker holds it, and serves one writer."""

        def __init__(self, path: Path) -> None:
            self._name = str(path)
            # Even asking whether a pipe exists connects to it, so only its name is checked.
            if not path.drive.lower().endswith("\\pipe"):
                raise MillwatchError(
                    rf"{path}: is no named pipe. On Windows, write the source as pcm:\\.\pipe\NAME."
                )
            self._is_the_writers = False
            self._listening: int | None = None

        def open(self) -> io.FileIO:
            """Wait for a writer, and return what it writes."""
            if self._listening is None:
                try:
                    pipe = io.FileIO(self._name)
                except FileNotFoundError:
                    if self._is_the_writers:  # It will want the name again when it restarts.
                        raise MillwatchError(f"{self._name}: the program that made it has ended.") from None
                    self._listening = self._listen()
                else:
                    self._is_the_writers = True
                    return pipe
            handle = self._listening
            with suppress(OSError):  # A writer has come already, and may even have gone.
                _winapi.ConnectNamedPipe(handle, False)
            self._listening = self._listen()  # A writer that restarts at once must find the pipe.
            return io.FileIO(msvcrt.open_osfhandle(handle, os.O_RDONLY))

        def _listen(self) -> int:
            access, n_instances = _winapi.PIPE_ACCESS_INBOUND, _winapi.PIPE_UNLIMITED_INSTANCES
            return _winapi.CreateNamedPipe(
                self._name, access, _REJECT_REMOTE_CLIENTS, n_instances, 0, _BUFFER_BYTES, 0, _winapi.NULL
            )

else:

    class NamedPipe:
        """The pipe stays after the monitor stops, so that a writer never makes a plain file in its place."""

        def __init__(self, path: Path) -> None:
            self._path = path
            self._refuse_a_file()

        def open(self) -> io.FileIO:
            """Wait for a writer, and return what it writes."""
            try:
                with suppress(FileExistsError):
                    os.mkfifo(self._path, 0o660)
            except OSError as error:
                raise MillwatchError(
                    f"{self._path}: the pipe cannot be made ({error.strerror}). Name one in a folder that the "
                    "monitor may write to."
                ) from None
            self._refuse_a_file()
            return io.FileIO(self._path)

        def _refuse_a_file(self) -> None:
            if os.path.isfile(self._path):  # noqa: PTH113  Path's own fails where a folder may not be read.
                raise MillwatchError(
                    f"{self._path}: is a file, and pcm: is for a named pipe. Send a file to standard input "
                    "instead. If a writer made it by starting first, delete it."
                )
