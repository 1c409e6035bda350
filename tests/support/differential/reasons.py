"""Every known way in which the two sides differ, and why."""

import re

FAILS_UNDER_SPARK_SUBMIT = {
    "avro_inputformat": "it needs a converter from Spark's examples JAR, which the wheel leaves out",
    "parquet_inputformat": "it needs parquet-avro, which the wheel leaves out",
    "ml.cross_validator": "with two partitions, one of its folds holds only one class",
}

# A pattern for "case, where", a pattern that every differing line must match, and the reason.
_KNOWN = [
    (
        r"^logistic_regression, printed",
        r"RuntimeWarning: overflow|np\.exp",
        "what a task prints is in the application's log; spark-submit leaves it on the JVM's standard error",
    ),
]


def for_difference(difference):
    lines = [*difference.submitted.splitlines(), *difference.paceline.splitlines()]
    for place, line, reason in _KNOWN:
        if re.search(place, f"{difference.case}, {difference.where}") and all(
            re.search(line, each) for each in lines
        ):
            return reason
    return None
