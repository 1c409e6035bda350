"""The steps in steps.json as Luigi tasks, on two workers."""

import json
import os
import subprocess
import sys
from pathlib import Path

import luigi

STEPS = {step["name"]: step for step in json.loads(Path("steps.json").read_text())}


class Submit(luigi.Task):
    name = luigi.Parameter()

    def requires(self):
        return [Submit(name) for name in STEPS[self.name]["after"]]

    def output(self):
        return luigi.LocalTarget(f"{self.name}.out")

    def run(self):
        text = subprocess.check_output([os.environ["SUBMIT"], *STEPS[self.name]["command"]], text=True)
        with self.output().open("w") as file:
            file.write(text)


sys.exit(not luigi.build([Submit(name) for name in STEPS], workers=2, local_scheduler=True))
