"""One folder in the workbench, with its labels, its models, its jobs and its monitor."""

import os
from dataclasses import asdict
from threading import Lock
from typing import TYPE_CHECKING, Any

from millwatch.errors import MillwatchError
from millwatch.recordings.clutter import WORKBENCH_MARK
from millwatch.workbench.folder import FOUND, Folder
from millwatch.workbench.jobs import Jobs
from millwatch.workbench.monitoring import Monitoring
from millwatch.workbench.settings import Settings

if TYPE_CHECKING:
    from millwatch.workbench.labelling import Labelling
    from millwatch.workbench.view import View


class Bench:
    """The state behind the page. What later screens need is loaded on first use, so the first opens quickly."""

    def __init__(self, root: str | os.PathLike[str]) -> None:
        self.folder, self._lock = Folder(root), Lock()
        try:
            self.folder.own("").mkdir(parents=True, exist_ok=True)
            self.folder.own(WORKBENCH_MARK).touch()
        except OSError as error:
            raise MillwatchError(
                f"{root}: this must be a folder that you may write to ({error.strerror}). Choose another."
            ) from None
        self.jobs, self.monitoring = Jobs(self.folder), Monitoring(self.folder)
        self._labelling: Labelling | None = None
        self._view: View | None = None

    def open(self) -> None:
        self.jobs.start("read")
        self.monitoring.resume()

    def close(self) -> None:
        self.jobs.cancel()
        self.monitoring.close()

    @property
    def labelling(self) -> "Labelling":
        from millwatch.workbench.labelling import Labelling

        with self._lock:
            self._labelling = self._labelling or Labelling(self.folder)
            return self._labelling

    def view(self, version: str | None = None) -> "View":
        """Return the exploration with its labels.

        `version` is that of the exploration which the user saw. It is checked, since "state A" may be another sound
        in the next one.
        """
        from millwatch.workbench.found import load_found
        from millwatch.workbench.view import View

        labels = self.labelling.present()
        with self._lock:
            view, present = self._view, self.folder.version(FOUND)
            if version not in (None, present):
                raise MillwatchError(
                    "The recordings have been explored anew, so the states may have changed. Check them, and "
                    "try again."
                )
            found = view.found if view and view.version == present else load_found(self.folder)
            if found is None:
                raise MillwatchError("The recordings have not been explored yet.")
            if not (view and view.found is found and view.labels is labels):
                view = self._view = View(found, labels, present)
            return view

    def settle(self, changes: dict[str, Any]) -> None:
        """Change some settings, and read the folder again if they affect how it is read."""
        from millwatch.recordings.clock.zones import find_zone

        old = Settings.of(self.folder)
        new = Settings.checked(old.model_dump() | changes)
        find_zone(new.timezone)
        find_zone(new.historian_timezone)
        if new.historian and (new.historian, new.tag) != (old.historian, old.tag):
            tags = self.tags_of(new.historian, new.date_order)
            if new.tag not in tags:
                new = new.model_copy(update={"tag": tags[0] if len(tags) == 1 else None})
        must_read = new.exploring != old.exploring
        if must_read and (job := self.jobs.running) and job.name != "read":
            raise MillwatchError("Other work is under way. Wait for it, or cancel it.")
        new.save(self.folder)
        if must_read:
            self.jobs.start("read")

    def tags_of(self, export: str, date_order: str | None) -> list[str]:
        from millwatch.recordings.historian.export import Export

        return Export.read(self.folder.path(export), date_order).tags

    def described(self) -> dict[str, Any]:
        folder, job = self.folder, self.jobs.running
        numbers = folder.numbered("attempts", "*/attempt.json")
        return {
            "name": folder.root.name,
            "folder": str(folder.root),
            "job": job and asdict(job),
            "last": dict(self.jobs.last),
            "settings": Settings.of(folder).model_dump(),
            "survey": folder.read("survey.json"),
            "found_version": folder.version(FOUND),
            "labels_version": " ".join(map(folder.version, ("labelling", "labels.csv"))),
            "attempts": [
                folder.read(f"attempts/{n}/attempt.json") | {"number": n} for n in reversed(numbers)
            ],
            "monitor": self.monitoring.described(),
        }
