"""Runs every PARTS-th docstring of MODULE, from PART. Writes what each statement gave to doctests.json."""

import doctest
import importlib
import json
import random
import sys
import tempfile
from pathlib import Path

from pyspark.sql import SparkSession


class Recorder(doctest.DocTestRunner):
    def __init__(self):
        flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE | doctest.IGNORE_EXCEPTION_DETAIL
        super().__init__(verbose=False, optionflags=flags)
        self.statements = {}

    def note(self, test, example, passed, got):
        key = f"{test.name}:{test.examples.index(example)}"
        self.statements[key] = {"source": example.source, "passed": passed, "got": got}

    def report_success(self, out, test, example, got):
        self.note(test, example, True, got)

    def report_failure(self, out, test, example, got):
        self.note(test, example, False, got)

    def report_unexpected_exception(self, out, test, example, exc_info):
        self.note(test, example, False, f"{exc_info[0].__name__}: {exc_info[1]}")


module = importlib.import_module(sys.argv[1])
part, parts = map(int, sys.argv[2:])
spark = SparkSession.builder.appName("doctests").getOrCreate()
recorder = Recorder()
with tempfile.TemporaryDirectory() as temporary:
    spark.sparkContext.setCheckpointDir(temporary)
    names = {"spark": spark, "sc": spark.sparkContext, "temp_path": temporary}
    tests = [test for test in doctest.DocTestFinder().find(module, extraglobs=names) if test.examples]
    for test in tests[part::parts]:
        random.seed(0)
        recorder.run(test)
    spark.stop()
Path("doctests.json").write_text(json.dumps(recorder.statements))
