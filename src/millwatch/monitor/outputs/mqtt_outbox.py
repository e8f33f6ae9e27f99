"""The alarm changes that the broker has yet to accept."""

from collections import deque
from collections.abc import Iterable
from operator import attrgetter

from millwatch.monitor.journal.past import MAX_UNDELIVERED
from millwatch.monitor.records import AlarmChange


class Outbox:
    """Sends each machine's changes in order. If the broker refuses those of one machine, the others still go."""

    def __init__(self, undelivered: Iterable[AlarmChange]) -> None:
        self.arriving = deque(undelivered, MAX_UNDELIVERED)
        """Any thread may append to this. Only the sending thread may touch the rest."""
        self._waiting: deque[AlarmChange] = deque()
        self._sent: dict[int, AlarmChange] = {}
        self._held: list[AlarmChange] = []
        self._held_machines: set[str] = set()
        self._first_held = self._last_accepted = 0

    @property
    def is_busy(self) -> bool:
        return bool(self.arriving or self._waiting or self._sent)

    @property
    def is_empty(self) -> bool:
        return not (self.is_busy or self._held)

    @property
    def delivered_id(self) -> int:
        """The id up to which every change has been accepted."""
        open_ids = [*self._sent, *([self._waiting[0].id] if self._waiting else [])]
        open_ids += [self._first_held] if self._held else []
        return min([self._last_accepted, *(each - 1 for each in open_ids)])

    def take(self, most_in_flight: int) -> AlarmChange | None:
        """Return the next change to send. The caller must later report it as `accepted` or `refused`."""
        while len(self._sent) < most_in_flight and (queue := self._waiting or self.arriving):
            change = queue.popleft()
            self._sent[change.id] = change
            if change.machine not in self._held_machines:
                return change
            self.refused(change)
        return None

    def accepted(self, change: AlarmChange) -> None:
        """Note a confirmation. A change that overtook a refused one is sent again, so that the latest arrives last."""
        if change.machine in self._held_machines:
            self.refused(change)
        else:
            self._last_accepted = max(self._last_accepted, self._sent.pop(change.id).id)

    def refused(self, change: AlarmChange) -> None:
        """Hold the change, and that machine's later ones, until `retry`."""
        self._first_held = min(self._first_held, change.id) if self._held else change.id
        self._held.append(self._sent.pop(change.id))
        self._held_machines.add(change.machine)

    def retry(self, *, in_flight_too: bool) -> int:
        """Queue the held changes again, and return how many of the oldest had to be dropped."""
        if self._sent and not in_flight_too:  # Wait for the broker's answers to those first.
            return 0
        again = [*self._held, *self._waiting, *(self._sent.values() if in_flight_too else ())]
        self._waiting = deque(sorted(again, key=attrgetter("id")), MAX_UNDELIVERED)
        self._held, self._held_machines, self._sent = [], set(), {} if in_flight_too else self._sent
        return len(again) - len(self._waiting)
