"""The pieces that are still to be read, in bundles that are worth sending to a worker."""

from collections import deque
from collections.abc import Iterable, Sequence

from millwatch.batch.pieces import Piece

_BUNDLE_BYTES, _BUNDLE_PIECES = 16 << 20, 64


class Backlog:
    """`sizes` has each recording's bytes, which stand for its work until it is read."""

    def __init__(self, sizes: Sequence[float]) -> None:
        self._sizes = sizes
        self._pieces: deque[Piece] = deque()
        self.n_bytes = 0.0

    def __len__(self) -> int:
        return len(self._pieces)

    def size_of(self, piece: Piece) -> float:
        return self._sizes[piece.recording] / (piece.n_pieces or 1)

    def add_first(self, pieces: Iterable[Piece]) -> None:
        """Put pieces at the front, so that a recording that has been begun is finished before others start."""
        for piece in reversed(list(pieces)):
            self._pieces.appendleft(piece)
            self.n_bytes += self.size_of(piece)

    def take(self, n_workers: int) -> list[Piece]:
        """One bundle, or none. Toward the end they shrink, so that the workers finish together."""
        bundle: list[Piece] = []
        n_bytes, most = 0.0, min(_BUNDLE_PIECES, max(1, len(self) // n_workers))
        while self._pieces and len(bundle) < most and n_bytes < _BUNDLE_BYTES:
            bundle.append(self._pieces.popleft())
            n_bytes += self.size_of(bundle[-1])
        self.n_bytes -= n_bytes
        return bundle
