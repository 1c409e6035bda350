"""The real run loop and store through seeded faults: no false success, damage, hang or doubled append."""

import shutil
from collections import Counter

import pytest
from fault_schedules import ImprovingSchedule, Schedule, StaleSchedule
from faulty_backend import HARMFUL, HARMLESS, ON_DISK

from paceline.actors.messages import Mail
from paceline.actors.run.attempts.attempt import Attempt, AttemptStopped
from paceline.actors.run.controller_link import ControllerLink
from paceline.actors.run.loop import RunLoop

IN_CI = range(100)
EVERYTHING = {
    *HARMLESS,
    *HARMFUL,
    *(f"{fault} while storing" for fault in ON_DISK),
    *("call is doubled", "machine dies", "script fails", "script hangs", "order is kept"),
    *("input arrives", "input never comes", "input may miss the deadline"),
    *("always", "nothing to do", "retry is delayed"),
    *("refill", "early start", "resume is refused", "run succeeded", "run failed", "run cancelled"),
}
IMPROVING_IN_CI = range(40)
IN_AN_IMPROVEMENT = {
    *("improvement is published", "improvement is abandoned", "step waits for the final result"),
    *("coordinator dies", "coordinator dies while storing", "disk error while storing", "machine dies"),
    *("controller dies", "actor dies", "session dies", "script fails", "Ctrl-C"),
}


def play(seeds, folder, kind=Schedule):
    seen = Counter()
    for seed in seeds:
        try:
            seen += kind(seed, folder / str(seed)).play()
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
        shutil.rmtree(folder / str(seed))
    return seen


def test_no_schedule_breaks_a_guarantee(tmp_path):
    assert play(IN_CI, tmp_path).keys() == EVERYTHING


@pytest.mark.slow
@pytest.mark.parametrize("first", range(0, 10_000, 500))
def test_nor_does_any_of_ten_thousand(tmp_path, first):
    seen = play(range(first, first + 500), tmp_path)
    print(dict(seen))
    assert seen.keys() == EVERYTHING


def test_a_fault_at_any_point_of_an_improvement_leaves_outputs_that_belong_together(tmp_path):
    assert play(IMPROVING_IN_CI, tmp_path, ImprovingSchedule).keys() >= IN_AN_IMPROVEMENT


@pytest.mark.slow
@pytest.mark.parametrize("first", range(0, 3_000, 500))
def test_so_it_does_in_three_thousand(tmp_path, first):
    assert play(range(first, first + 500), tmp_path, ImprovingSchedule).keys() >= IN_AN_IMPROVEMENT


@pytest.mark.parametrize("seeds", [range(20), pytest.param(range(20, 1000), marks=pytest.mark.slow)])
def test_a_stale_night_and_its_refresh_break_no_guarantee(tmp_path, seeds):
    seen = play(seeds, tmp_path, StaleSchedule)
    assert seen["result is stale"] and seen["stale result is refreshed in its run"]


def trust_an_exit_with_0_though_the_session_died(patch):
    evict, stop = Attempt._evict, Attempt.stop

    async def evict_and_carry_on(self, *arguments):
        try:
            await evict(self, *arguments)
        except AttemptStopped:
            return

    patch.setattr(Attempt, "_evict", evict_and_carry_on)
    patch.setattr(
        Attempt, "stop", lambda self, reason, lost=False: (lost and self.session) or stop(self, reason)
    )


def publish_an_early_consumer_before_its_producer_ends(patch):
    async def do_not_wait(self):
        pass

    patch.setattr(Attempt, "_wait_for_producers", do_not_wait)


def ignore_what_a_restarted_controller_answers(patch):
    tell = ControllerLink.tell

    async def tell_and_drop(self, event):
        blank = event and await self.actor.handle(len(self._told), (), Mail()) is None
        instructions = await tell(self, event)
        return [] if blank else instructions

    patch.setattr(ControllerLink, "tell", tell_and_drop)


def start_a_failed_attempt_again_without_asking(patch):
    ended = RunLoop._attempt_ended

    def start_again(self, attempt):
        if attempt.outcome.error and self._context.attempts_made[attempt.application.id] == 1:
            self._pool.prepare(attempt.application.id)
            self._pool.start(attempt.start, self._supply.told(None), self._attempt_ended)
        else:
            ended(self, attempt)

    patch.setattr(RunLoop, "_attempt_ended", start_again)


@pytest.mark.parametrize(
    ("bug", "violation", "seeds"),
    [
        pytest.param(
            trust_an_exit_with_0_though_the_session_died, "is damaged", range(200), marks=pytest.mark.slow
        ),
        (publish_an_early_consumer_before_its_producer_ends, "rests on a failed attempt", IN_CI),
        (ignore_what_a_restarted_controller_answers, "the run is still going", IN_CI),
        (start_a_failed_attempt_again_without_asking, "has appended twice", IN_CI),
    ],
)
def test_the_schedules_catch_a_bug_in_the_run_loop(tmp_path, monkeypatch, bug, violation, seeds):
    bug(monkeypatch)
    for seed in seeds:
        try:
            play([seed], tmp_path)
        except Exception as error:
            if violation in repr(error):
                return
    pytest.fail("no schedule caught it")
