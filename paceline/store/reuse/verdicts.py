"""Whether each application runs, and what one that runs takes with it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass

from paceline.dsl.pipeline import Application, DirectInput, Pipeline
from paceline.store.reuse.results import StaleResult
from paceline.wording import counted


@dataclass(frozen=True)
class Verdict:
    """With a level: the stored result can be reused, provided that no upstream application reruns."""

    level: int | None
    reason: str
    warning: str | None = None
    awaits: str = ""  # the inputs that it must wait for
    effect: bool = False  # its stored result was seen to have one, so a rerun would have it twice
    stands_alone: bool = False  # it is reused even if an upstream application reruns
    stale: StaleResult | None = None  # what it may be left at
    not_stale: str = ""  # why it may not, though it has stale-ok
    unchanged: int | None = None  # the level that can be reused if those before it are left stale


def spread_reruns(
    pipeline: Pipeline,
    verdicts: dict[str, Verdict],
    selected: Collection[str],
    is_done: Callable[[str], bool],
    kept: Collection[str],
    may_stand: Collection[str],
) -> None:
    """A memory port is gone with its session, so a consumer that runs takes the producer with it.

    All that follows the producer then runs too, and so sees the same data. Where that would repeat an append,
    or on a resume the producer is done, its result stands, and the controller refills its ports alone.
    Those that are `kept` never run, and the appends that `may_stand` perhaps do not.
    """
    before_appends = {each.id for each in pipeline.applications if each.appends and verdicts[each.id].level}
    before_appends.update(may_stand)
    for application in reversed(pipeline.applications):
        if application.id in before_appends:
            before_appends.update(application.upstream)
    followers: defaultdict[str, list[str]] = defaultdict(list)
    for application in pipeline.applications:
        for each in application.runs_after:
            followers[each].append(application.id)
    rerunning = [name for name, verdict in verdicts.items() if verdict.level is None]
    for name in filter(selected.__contains__, rerunning):  # the list grows meanwhile
        needed = pipeline.memory_producers(pipeline.by_id[name])
        producers = (each for each in needed if not is_done(each) and each not in before_appends)
        reasons = dict.fromkeys(producers, f"{name} runs, and reads its mem: port")
        reasons |= dict.fromkeys(followers[name], f"upstream {name} reruns")
        reasons |= _taken_along_in_a_backfill(pipeline.by_id[name])
        for other, reason in reasons.items():
            if verdicts[other].level is not None and other not in kept:
                verdicts[other] = Verdict(None, reason)
                rerunning.append(other)


def _taken_along_in_a_backfill(application: Application) -> dict[str, str]:
    """A place that every day replaces must hold this day's data for its readers, and the last day's after."""
    if not (day := application.day):
        return {}
    return {
        **dict.fromkeys(day.last_writers, f"{application.id} runs, and replaces its output"),
        **dict.fromkeys(
            day.overwritten_producers, f"{application.id} reads it, and a later day has replaced it"
        ),
    }


def done_out_of_order(
    pipeline: Pipeline, verdicts: Mapping[str, Verdict], selected: Collection[str]
) -> Iterator[tuple[str, str]]:
    """A warning, by id, where a backfill does a day after later ones that share data with it."""
    after_a_rerun: set[str] = set()
    days: dict[str, Application] = {}
    for each in pipeline.applications:
        if each.id in selected and verdicts[each.id].level is None:
            after_a_rerun.add(each.id)
        elif each.day and not after_a_rerun.isdisjoint(each.waits_for):
            after_a_rerun.add(each.id)
            updates = any(output.write == "update" for output in each.outputs)
            if each.id in selected and (updates or _reads_other_days(pipeline, each)):
                days.setdefault(each.day.value, each)
    caution = " That appends again: remove those days' rows first, or leave the appends out with --only."
    if not any(each.appends for each in pipeline.applications):
        caution = ""
    for value, first in list(days.items())[:1]:
        yield (
            first.id,
            f"An earlier day runs now, and shares data with {counted(len(days), 'later day')} already done. "
            f"If the results depend on the order of the days, backfill from {value} with --force.{caution}",
        )


def _reads_other_days(pipeline: Pipeline, application: Application) -> bool:
    """What its own day has just replaced holds nothing of the others."""
    shared = application.day.shared_inputs if application.day else ()
    sources = (pipeline.source_of(application.inputs[number]) for number in shared)
    return any(isinstance(each, DirectInput) or each.accumulates for each in sources)
