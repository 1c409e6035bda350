"""A project for `paceline init`, and what its script does under real bash with programs that only record."""

import os
import subprocess
from pathlib import Path

import paceline
from paceline.dsl.invocation import planned_args
from paceline.init.convert import convert

FILES = {
    **{f"jobs/{name}.py": "" for name in ("clean", "features", "train", "helpers")},
    "data/visits.csv": "shop\n",
    "sql/load.sql": "ALTER TABLE shop.visits ADD IF NOT EXISTS PARTITION (dt='${dt}');\n",
    "conf/app.conf": "",
    "conf/site.env": "DB_HOST=db.example.com\n",
}
RECORDER = '#!/bin/sh\nprintf "%s\\0" "$PWD" "$@" $(printf "\\1") >> "$CALLS"\n'


class ScriptProject:
    def __init__(self, folder):
        self.folder = Path(folder, "project")
        self.script, self.output = self.folder / "night.sh", self.folder / "night.yaml"
        for name, text in FILES.items():
            self.write(name, text)

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(text.encode())

    def init(self, text, **given):
        self.write("night.sh", text)
        return convert(str(self.script), str(self.output), given, overwrite=True)

    def load(self, **parameters):
        return paceline.load(self.output, parameters=parameters)

    def jobs(self, **parameters):
        """Each job's folder, program and arguments, in the file's order."""
        pipeline = self.load(**parameters)
        return [
            self._relative([each.cwd, each.path, *planned_args(pipeline, each, 1)])
            for each in pipeline.applications
            if each.kind in ("python", "jar")
        ]

    def jobs_under_bash(self, *arguments):
        programs, calls = self.folder.parent / "bin", self.folder.parent / "calls"
        programs.mkdir(exist_ok=True)
        calls.write_text("")
        for name in ("spark-submit", "spark2-submit"):
            (programs / name).write_text(RECORDER)
            (programs / name).chmod(0o755)
        env = {"PATH": f"{programs}:{os.defpath}", "CALLS": str(calls), "SPARK_HOME": str(programs.parent)}
        subprocess.run(["bash", self.script, *arguments], cwd=self.folder, env=env, check=True)
        jobs = []
        for call in calls.read_bytes().decode().split("\1\0")[:-1]:
            cwd, *words = call.split("\0")[:-1]
            while words[0].startswith("--"):
                del words[: 1 if "=" in words[0] else 2]
            jobs.append(self._relative([cwd, os.path.normpath(os.path.join(cwd, words[0])), *words[1:]]))
        return jobs

    def _relative(self, words):
        return [word.replace(f"{self.folder}/", "") for word in words]
