"""Every known way in which the two sides differ, and why."""

import re

_NO_EXAMPLES_JAR = "it needs a converter from Spark's examples JAR, which the wheel leaves out"
FAILS_UNDER_SPARK_SUBMIT = {
    "avro_inputformat": _NO_EXAMPLES_JAR,
    "ml.cross_validator": "with two partitions, one of its folds holds only one class",
}

# A pattern for "case, where", a pattern that every differing line must match, and the reason.
_KNOWN = []


def for_difference(difference):
    lines = [*difference.submitted.splitlines(), *difference.paceline.splitlines()]
    for place, line, reason in _KNOWN:
        if re.search(place, f"{difference.case}, {difference.where}") and all(
            re.search(line, each) for each in lines
        ):
            return reason
    return None
