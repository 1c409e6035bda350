"""The fake back end with seeded faults. Each strikes at a numbered point, and any point can be drawn."""

import asyncio
import contextlib
import errno
import os
from collections import Counter
from unittest import mock

from fake_backend import Crash, FakeActor, FakeBackend, FakeController, FakeSession
from store_project import die

from paceline.store.backends.local import LocalPath
from paceline.store.run_store import RunStore

# A run gets over these with no attempt lost.
HARMLESS = ("controller dies", "message is late", "executor is lost")
HARMFUL = (
    *("actor dies", "script dies", "session dies", "session dies under a job") * 2,
    *("actor freezes", "session stops answering", "session does not start", "Ctrl-C", "coordinator dies"),
)
# These strike at a numbered change to the file system, and not at a message.
ON_DISK = ("coordinator dies", "coordinator dies", "disk error")
_POINTS_PER_APPLICATION = 60
_DISK_CHANGES_PER_APPLICATION = 11
_LONGEST_RUN = 1200.0


class MachineDied(BaseException):
    """The `paceline` process has died with its coordinator, so nothing is repaired."""


class FaultyBackend(FakeBackend):
    """`struck` counts the faults that found a victim. Delays and doubled calls come with any `random`."""

    def __init__(self, script, random):
        super().__init__(script, start_up=random.uniform(0, 0.3), limit=_LONGEST_RUN)
        self.random = random
        self.struck = Counter()
        self.script_failures, self.has_faults = 0.0, False
        self._at_point, self._at_disk_change = {}, {}
        self._points = self._disk_changes = 0
        self.count_disk_changes = False
        self._doubling = random.choice([0, 0.1])
        self._patches = contextlib.ExitStack()

    def draw_faults(self, applications, on_disk=0.35):
        """For the points and the changes to the disk that are still to come."""
        random = self.random
        self.has_faults = True
        harmful = random.random() < 0.85
        self.script_failures = random.choice([0, 0.1, 0.4]) if harmful else 0.0
        for _ in range(random.randint(1, 4)):
            fault = random.choice(HARMFUL if harmful and random.random() < 0.7 else HARMLESS)
            self._at_point[self._points + random.randint(1, _POINTS_PER_APPLICATION * applications)] = fault
        if harmful and random.random() < on_disk:
            change = self._disk_changes + random.randint(1, _DISK_CHANGES_PER_APPLICATION * applications)
            self._at_disk_change[change] = random.choice(ON_DISK)

    @property
    def unharmed(self):
        return not self.struck.keys() - {*HARMLESS, "call is doubled", "nothing to do"}

    def execute(self, job, listener=None):
        with self._patches:
            return super().execute(job, listener)

    def coordinate(self, request, signals, listener):
        changes = [(os, name) for name in ("rename", "replace", "pwrite", "unlink", "rmdir")]
        with contextlib.ExitStack() as patches:
            for owner, name in (
                (*changes, (LocalPath, "exchange")) if self._at_disk_change or self.count_disk_changes else ()
            ):
                patches.enter_context(mock.patch.object(owner, name, self._counted(getattr(owner, name))))
            verdict = super().coordinate(request, signals, listener)
        if verdict is None and self.random.random() < 0.5:
            self.struck["machine dies"] += 1
            self._patches.enter_context(mock.patch.object(RunStore, "close", die))
            raise MachineDied
        return verdict

    async def pause(self):
        self._points += 1
        seconds = self.random.choice([0, 0, self.random.uniform(0, 0.05)])
        if (fault := self._at_point.get(self._points)) == "message is late":
            self.struck[fault] += 1
            seconds = self.random.uniform(1, 8)
        elif fault:
            self.event_loop.call_soon(self._strike, fault)
        await asyncio.sleep(seconds)

    def doubles(self):
        doubled = self.random.random() < self._doubling
        self.struck.update(["call is doubled"] * doubled)
        return doubled

    def _strike(self, fault):
        if self.crashed:
            return
        actors = [each for each in self.actors if each.alive]
        sessions = [each for each in self.sessions if each.alive]
        # Nothing can tell a script that is frozen from one that is slow, except its timeout.
        freezable = [each for each in actors if each.application.timeout or each.spec is None]
        victims, blow = {
            "controller dies": (self.controllers[-1:], FakeController.restart),
            "executor is lost": (sessions, lambda each: setattr(each, "registered", 1)),
            "actor dies": (actors, FakeActor.kill_tree),
            "script dies": ([each for each in actors if each.in_script], FakeActor.kill_tree),
            "actor freezes": (freezable, FakeActor.freeze),
            "session dies": (sessions, FakeSession.kill),
            "session dies under a job": ([each for each in sessions if each.unfinished()], FakeSession.kill),
            "session stops answering": (sessions, lambda each: setattr(each, "answers", False)),
            "session does not start": (sessions, self._end_sessions),
            "Ctrl-C": ([self.passes], lambda each: each.cancel("Ctrl-C")),
            "coordinator dies": ([self], lambda _: self._crash()),
        }[fault]
        if victims:
            self.struck[fault] += 1
            blow(self.random.choice(victims))
        else:
            self.event_loop.call_later(self.random.uniform(0, 0.5), self._strike, fault)

    def _end_sessions(self, session):
        self.starts_sessions = False
        session.kill()

    def _crash(self):
        self.crashed = True
        raise Crash

    def _counted(self, change):
        def counted(*arguments, **keywords):
            if self.crashed:
                raise Crash
            self._disk_changes += 1
            if fault := self._at_disk_change.get(self._disk_changes):
                self.struck[f"{fault} while storing"] += 1
                if fault == "disk error":
                    raise OSError(errno.EIO, "Input/output error")
                self._crash()
            return change(*arguments, **keywords)

        return counted
