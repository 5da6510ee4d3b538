"""Running the `notify` command, once for each thing that needs a person."""

import threading
from collections.abc import Callable, Collection
from contextlib import suppress

import attrs

from interlock import InterlockError, Plane, sandbox
from interlock.codec import canonical, digest
from interlock.errors import as_interlock_error
from interlock.wording import one_line
from interlock_git.repo import repo_of
from interlock_land.settings import LandSettings
from interlock_land.sources import find_source
from interlock_land.trusted_settings import trusted_settings
from interlock_land.watch.events import Event, Kind, line
from interlock_work import news

TIMEOUT_SECONDS = 30


@attrs.define
class Notifier:
    plane: Plane
    command: str | None  # in place of the setting
    report: Callable[[Event], None]  # is called from other threads
    spared: Collection[str] = ()  # agents that `run` looks after, which calls when they can do no more
    _calls: dict[str, threading.Thread] = attrs.Factory(dict)

    def call(self, event: Event, agent: str, *about: object) -> None:
        """The store notes the call when it has ended, so a kill can repeat one, and cannot lose one."""
        key = digest(["notified", event.event, agent, about])
        with self.plane.read() as tx:
            if agent in self.spared or key in self._calls or news.was_told(tx, agent, key):
                return
        if command := self.command or self._configured(event):
            self._calls[key] = threading.Thread(
                target=self._run, args=[command, event, agent, key], daemon=True
            )
            self._calls[key].start()

    def _configured(self, event: Event) -> str | None:
        if "notify" not in self.plane.settings.sections.get("land", {}):
            return None
        repo = repo_of(self.plane)
        sources = [find_source(self.plane, repo, name) for name in event.names]
        return trusted_settings(self.plane, repo, event.target, sources).section("land", LandSettings).notify

    def _run(self, command: str, event: Event, agent: str, key: str) -> None:
        facts = {
            "EVENT": event.event,
            "NAMES": " ".join(event.names),
            "TARGET": event.target,
            "MESSAGE": line(event).split(maxsplit=1)[1],
            "JSON": canonical(event).decode(),
        }
        env = {f"INTERLOCK_{name}": one_line(value) for name, value in facts.items()}
        folder = repo_of(self.plane).main_root
        try:
            run = sandbox.run(self.plane, command, folder, timeout=TIMEOUT_SECONDS, trusted=True, env=env)
            problem = "" if run.passed else f"failed with status {run.returncode}. {run.output[-200:]}"
        except (InterlockError, OSError) as error:
            problem = f"did not run: {as_interlock_error(error).explained}"
        if problem:
            self.report(Event(Kind.ERROR, message=f"the notify command {problem}"))
        with suppress(InterlockError), self.plane.write() as tx:
            news.first_time(tx, agent, key)

    def wait(self) -> None:
        for call in self._calls.values():
            call.join()
