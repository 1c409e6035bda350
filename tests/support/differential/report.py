"""Counts the cases of a folder, and gives every difference with its reason."""

from collections import Counter

from differential import reasons
from differential.batches import PACELINE, SUBMIT
from differential.cases import Record
from differential.comparison import differences, statements

_SHOWN = 1200


def print_report(folder, cases):
    """True if every case has run on both sides, and nothing is left without a reason."""
    counts = Counter()
    for case in cases:
        kind = "doctest scripts" if case.name.startswith("doctest.") else "examples"
        submitted, paceline = Record(folder / SUBMIT, case), Record(folder / PACELINE, case)
        verdict = _judge(submitted, paceline, counts) if submitted.done and paceline.done else "NOT RUN"
        counts[f"{kind}: {verdict}"] += 1
    for what, count in sorted(counts.items()):
        print(f"{count:5} {what}")
    return not any(what.endswith(("NOT RUN", "UNEXPLAINED")) for what in counts)


def _judge(submitted, paceline, counts):
    for side, record in ((SUBMIT, submitted), (PACELINE, paceline)):
        for statement in statements(record).values():
            counts[f"doctest statements under {side}: {'pass' if statement['passed'] else 'fail'}"] += 1
    found = {each: reasons.for_difference(each) for each in differences(submitted, paceline)}
    for difference, reason in found.items():
        print(f"{str(difference)[:_SHOWN]}\n  because:      {reason or 'UNEXPLAINED'}")
    if not all(found.values()):
        return "UNEXPLAINED"
    if not submitted.outcome["succeeded"]:
        # Two failures agree too easily.
        reason = reasons.FAILS_UNDER_SPARK_SUBMIT.get(submitted.case.name)
        print(f"{submitted.case.name} fails under spark-submit\n  because:      {reason or 'UNEXPLAINED'}")
        return "fail under spark-submit too" if reason else "UNEXPLAINED"
    return "differ for a known reason" if found else "the same"
