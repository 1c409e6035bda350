"""One seed: a random pipeline, run through faults and resumed to its end, and checked after every run."""

import json
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path
from random import Random

from faulty_backend import FaultyBackend, MachineDied
from traced_pipeline import (
    PARTS,
    Scripts,
    add_night_keys,
    allow_stale_results,
    deliver,
    grows,
    leave_room_to_improve,
    random_document,
    random_waits,
    whole,
)

import paceline
from paceline.api.run import resume_job, run_job
from paceline.api.runs import find_run, read_run, result_of
from paceline.dsl.errors import PipelineError
from paceline.store.arrivals import waited_inputs
from paceline.store.backends.registry import Storages
from paceline.store.journal.records import (
    ApplicationSettled,
    AttemptEnded,
    AttemptStarted,
    InputAwaited,
    PassBegan,
    PassEnded,
)
from paceline.store.journal.run_folders import run_folders
from paceline.store.outputs.recovery import repair

GOOD = ("succeeded", "reused", "stale")


class CheckedBackend(FaultyBackend):
    def ended(self):
        assert not any(each.alive and not each.dismissed for each in self.actors), "an actor is left"
        assert not any(each.alive for each in self.controllers), "the controller actor is left"
        for session in self.sessions:
            assert not session.unfinished(), "a Spark job is left running"
            assert not (session.answers and session.ports), "a memory port is left in the session"


class Schedule:
    """`seen` counts the faults that struck, and how the runs ended."""

    def __init__(self, seed, folder):
        self._random = random = Random(seed)
        self._folder, self._state = folder, folder / ".paceline"
        self._document = random_document(random)
        self._scripts = Scripts(random)
        self._settings = random.choice(
            [{}, {"deadline": 600}, {"deadline": random.uniform(40, 50)}, {"deadline": random.uniform(2, 9)}]
        )
        self._nights = Random(f"nights {seed}")
        add_night_keys(self._document, self._nights)
        self._waits = random_waits(self._document, Random(f"order {seed}"))
        self._published = set()
        self._days_done = []
        self.seen = Counter()
        folder.mkdir(parents=True)
        (folder / "step.py").write_text("")

    def play(self):
        random = self._random
        if random.random() < 0.3:
            self._load("1")
            self._execute(self._new_run, faults=False)
            self._days_done = [(output, "1") for output in self._outputs() if self._holds(output, "1")]
        self._load("2")
        status = self._execute(self._new_run, faults=True)
        for faults in (True, False):
            if status not in ("succeeded", "unsafe"):
                status = self._execute(self._resume, faults=faults)
        if status == "succeeded" and random.random() < 0.3:
            self._change_the_last_application()
            self._execute(self._new_run, faults=True)
        return self.seen

    def _load(self, day):
        (self._folder / "p.json").write_text(json.dumps(self._document))
        self._pipeline, self._day = paceline.load(self._folder / "p.json", parameters={"day": day}), day

    def _ordered(self, job):
        applications = (
            replace(each, waits_for=(*each.waits_for, *self._waits[each.id]))
            for each in job.pipeline.applications
        )
        return replace(job, pipeline=replace(job.pipeline, applications=tuple(applications)))

    def _change_the_last_application(self):
        """Nothing follows it, so this is no reason for any other application to append again."""
        last = self._document["spark-applications"][-1]
        if not self._pipeline.by_id[last["id"]].appends:
            last["env"] = {"CHANGED": "yes"}
            self._load(self._day)

    def _new_run(self, clock):
        return run_job(self._pipeline, clock, self._settings, state=None, only=())

    def _resume(self, clock):
        settings = {"deadline": self._settings.get("deadline")}
        return resume_job(None, clock, settings, state=self._state, parameters={})

    def _execute(self, make_job, *, faults):
        backend = CheckedBackend(self._scripts, self._random)
        if faults:
            self._draw_faults(backend)
        self._records = []
        self._send_late_inputs(backend, faults)
        try:
            job = self._ordered(make_job(backend.clock))
            result = backend.execute(job, self._check_meanwhile)
        except MachineDied:
            self._after_the_machine_died()
            result = self._recorded()
        except PipelineError as error:
            if "may have appended a part" in str(error):
                self.seen["resume is refused"] += 1
                return "unsafe"
            assert backend.struck["session does not start"], error
            result = self._recorded()
        self.seen += backend.struck + Counter([f"run {result.status}"])
        self._check(result, backend)
        self.seen["order is kept"] += check_order(job.pipeline, self._records)
        return result.status

    def _draw_faults(self, backend):
        backend.draw_faults(len(self._pipeline.applications))

    def _after_the_machine_died(self):
        """Only a repair tells which way a joint publish went, and every later run begins with one."""
        if any(isinstance(each, PassBegan) for each in self._records):
            repair(run_folders(self._state)[-1], Storages.of(self._pipeline, {}))

    def _send_late_inputs(self, backend, faults):
        """A sender that was cut off begins again. With faults, an input with a limit may never come."""
        for port in (port for each in self._pipeline.applications for port in waited_inputs(each)):
            if len(list(Path(port.location).glob("*"))) == len(PARTS) + bool(port.wait.marker):
                continue
            shutil.rmtree(port.location, ignore_errors=True)
            delay = self._nights.choice([0, self._nights.uniform(0, 20)])
            if faults and port.wait.limit and self._nights.random() < 0.3:
                backend.struck["input never comes"] += 1
            else:
                backend.event_loop.call_soon(
                    lambda *given: backend.spawn(deliver(*given)), port, self._day, delay
                )
            if port.wait.limit is None and self._settings.get("deadline", 600) < 600:
                backend.struck["input may miss the deadline"] += 1

    def _check_meanwhile(self, record):
        """What is published for a moment, and then replaced by a retry, may have been read."""
        self._records.append(record)
        self.seen["input arrives"] += isinstance(record, InputAwaited) and record.arrived
        if isinstance(record, AttemptEnded):
            self._check_nothing_is_damaged(self._pipeline.by_id[record.application], repaired=False)

    def _recorded(self):
        return result_of(read_run(self._state, find_run(self._state, None)))

    def _check(self, result, backend):
        repaired = not backend.struck["machine dies"]
        self._levels = {each.id: each.level for each in result.applications}
        for each in result.applications:
            application = self._pipeline.by_id[each.id]
            self._check_nothing_is_damaged(application, repaired)
            self._check_no_append_is_doubled(application)
            if each.status in GOOD:
                self._check_success_is_true(application, each.level)
            elif result.status == "succeeded":
                assert each.reason in ("dropped", "nothing-to-do"), (
                    f"false success: {each.id} is {each.status}"
                )
            if application.always:
                assert each.reason not in ("upstream", "nothing-to-do") or each.attempts, (
                    f"{each.id} was skipped"
                )
                self.seen["always"] += result.status == "failed" and each.status == "succeeded"
            self.seen["retry is delayed"] += check_retry_delay(application, self._records)
            self.seen["refill"] += "run again for" in each.reason
            self.seen["early start"] += "early, while" in each.reason
        for output, day in self._days_done:
            assert self._holds(output, day), f"{output.location} has lost day {day}"
        if backend.unharmed:
            assert result.status == "succeeded", f"it failed for no reason: {result}"
        if repaired and not backend.struck["disk error while storing"]:
            assert not list(self._folder.rglob(".staging-*")), "staging is left"

    def _outputs(self):
        return [output for each in self._pipeline.applications for output in each.outputs]

    def _holds(self, output, day):
        return grows(output) and whole(output.location, day) is not None

    def _check_nothing_is_damaged(self, application, repaired):
        staged = [each for each in application.outputs if (each.kind, each.write) == ("path", "staged")]
        rows = {each.location: whole(each.location) for each in staged}
        for location, row in rows.items():
            assert row or location not in self._published, f"{location} is damaged: it has gone"
            assert row is None or _is_sound(row), f"{location} is damaged: it rests on a failed attempt"
            self._published.update([location] * bool(row))
        if repaired:
            assert len({row and row["serial"] for row in rows.values()}) <= 1, "outputs are damaged: mixed"

    def _check_no_append_is_doubled(self, application):
        for output in (each for each in application.outputs if each.write == "append"):
            first_parts = list(Path(output.location).glob(f"day-{self._day}-*-{PARTS[0]}"))
            assert len(first_parts) <= 1, f"{application.id} has appended twice"

    def _check_success_is_true(self, application, level):
        expected = self._row_of(application)
        for output in (each for each in application.outputs if each.kind == "path"):
            row = self._found(output)
            assert row == expected | {"level": level, "serial": row and row["serial"]}, (
                f"false success: {output.location} holds {row}, not {expected} at level {level}"
            )

    def _row_of(self, application):
        """What it would write now."""
        read = [
            self._row_of(self._pipeline.by_id[edge.producer]) | {"level": self._levels[edge.producer]}
            if (source := self._pipeline.source_of(edge)).kind == "memory"
            else self._found(source)
            for edge in application.inputs
        ]
        return {"by": application.id, "day": self._day, "read": read, "sound": True}

    def _found(self, output):
        return whole(output.location, self._day if grows(output) else None)


class ImprovingSchedule(Schedule):
    """Its first run has time over, and the faults wait until it begins to improve."""

    def __init__(self, seed, folder):
        super().__init__(seed, folder)
        leave_room_to_improve(self._document, self._random)
        self._settings = {"deadline": self._random.choice([600, 600, self._random.uniform(45, 60)])}
        self._waits = dict.fromkeys(self._waits, ())
        self._awaiting_faults = None

    def play(self):
        self._load("2")
        status = self._execute(self._new_run, faults=True)
        if status not in ("succeeded", "unsafe"):
            status = self._execute(self._resume, faults=False)
        return self.seen

    def _draw_faults(self, backend):
        backend.has_faults, self._awaiting_faults = False, backend
        backend.count_disk_changes = True

    def _check_meanwhile(self, record):
        super()._check_meanwhile(record)
        if isinstance(record, PassBegan) and (backend := self._awaiting_faults):
            self._awaiting_faults = None
            backend.draw_faults(len(record.applications), on_disk=0.7)
        if isinstance(record, PassEnded):
            self.seen["improvement is published" if record.published else "improvement is abandoned"] += 1
        if isinstance(record, AttemptStarted) and not self._pipeline.by_id[record.application].repeatable:
            is_late = any(isinstance(each, PassEnded) for each in self._records)
            self.seen["step waits for the final result"] += is_late
            assert record.pass_number == 1 or self._pipeline.by_id[record.application].interruptible, (
                f"{record.application} was repeated"
            )


class StaleSchedule(Schedule):
    """A first night has time for all. The second is short and has faults, and is then run again with time."""

    FIRST, SECOND = "2026-01-01", "2026-01-02"

    def __init__(self, seed, folder):
        super().__init__(seed, folder)
        allow_stale_results(self._document, self._random)
        self._waits = dict.fromkeys(self._waits, ())

    def play(self):
        self._settings = {}
        self._load(self.FIRST)
        self._execute(self._new_run, faults=False)
        self._settings = {"deadline": 600}
        self._load(self.SECOND)
        status = self._execute(self._new_run, faults=self._random.random() < 0.7)
        if status not in ("succeeded", "unsafe"):
            status = self._execute(self._resume, faults=False)
        if status == "succeeded":
            self._settings = {}
            self._execute(self._new_run, faults=False)
            assert not self._recorded().stale, "a run with time has left something stale"
        return self.seen

    def _check(self, result, backend):
        for each in result.stale:
            for output in self._pipeline.by_id[each.application].outputs:
                assert whole(output.location)["day"] == self.FIRST, f"{output.location} is not the old result"
        self.seen["result is stale"] += len(result.stale)
        self.seen["stale result is refreshed in its run"] += any(
            "in place of its stale result" in each.reason for each in result.applications
        )
        on_stale = {
            each.id
            for each in result.applications
            if any(f"{each.id} appended its rows" in one for one in result.warnings)
        }
        self.seen["append on a stale result is kept"] += len(on_stale)
        self._out_of_date = on_stale | {each.application for each in result.stale}
        super()._check(result, backend)

    def _check_success_is_true(self, application, level):
        if application.id not in self._out_of_date:
            super()._check_success_is_true(application, level)


def check_order(pipeline, records):
    """Whatever an application waits for has ended when it starts, and so has all above that."""
    above, waited = {}, {}
    for each in pipeline.applications:
        above[each.id] = {each.id}.union(*(above[name] for name in each.predecessors))
        through_data = (waited[name] for name in each.upstream)
        waited[each.id] = set().union(*(above[name] for name in each.waits_for), *through_data)
    ended, checked = set(), 0
    for record in records:
        if isinstance(record, ApplicationSettled):
            ended.add(record.application)
        elif isinstance(record, AttemptStarted):
            assert waited[record.application] <= ended, f"{record.application} started out of order"
            checked += bool(waited[record.application])
    return checked


def check_retry_delay(application, records):
    ended, checked = None, 0
    for record in records if application.retry_delay else ():
        if isinstance(record, AttemptEnded) and record.application == application.id:
            ended = record.at if record.error else None
        elif isinstance(record, AttemptStarted) and record.application == application.id:
            is_retry = ended is not None and record.reason.startswith("again, after a failure")
            assert not is_retry or record.at >= ended + application.retry_delay, "a retry came too soon"
            checked += is_retry
    return checked


def _is_sound(row):
    return row["sound"] and all(map(_is_sound, row["read"]))
