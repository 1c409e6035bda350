"""The examples that ship with PySpark, on the data that ships with them."""

import re
from pathlib import Path

import pyspark

SPARK = Path(pyspark.__file__).parent
ARGUMENTS = {
    "wordcount.py": ["sample_lda_data.txt"],
    "pagerank.py": ["pagerank_data.txt", "3"],
    "mllib/logistic_regression.py": ["sample_svm_data.txt", "10"],
}


def script(name):
    return str(SPARK / "examples/src/main/python" / name)


def example(name):
    """The script and its arguments."""
    data, *others = ARGUMENTS[name]
    return [script(name), str(SPARK / "data/mllib" / data), *others]


def printed(text):
    """The lines in any order, less warnings (a log holds standard error too) and the last digits of sums."""
    lines = (
        line
        for line in text.splitlines()
        if not re.match(r"paceline:|WARN: This is a naive|Please refer|.*FutureWarning|  warnings.warn", line)
    )
    return sorted(re.sub(r"(\.\d{9})\d+", r"\1", line) for line in lines)
