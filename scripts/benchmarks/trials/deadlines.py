"""The seven-step MLlib example: profiled, then run cold under each deadline. Arguments: FOLDER STEP...

A step is `profile`, a deadline, or `learned:DEADLINE` for values learned from the scores.
"""

import shutil
import subprocess
import sys
from pathlib import Path
from statistics import fmean

from cluster_kit import EXAMPLES, Project
from trial_kit import levels, timed


def report(step, outcome, seconds):
    steps = outcome.result["applications"]
    scores = [each["metrics"]["score"] for each in steps]
    classifiers = [each["metrics"]["score"] for each in steps if not each["id"].startswith("kmeans")]
    print(f"{step}: {seconds:.1f} s by the wall clock, exit {outcome.code}, levels {levels(outcome)}")
    print(
        "  seconds",
        *(f"{each['end'] - each['start']:.1f}" for each in steps),
        f"after {steps[0]['start']:.1f}",
    )
    print("  scores ", *(f"{score:.3f}" for score in scores), f"mean accuracy {fmean(classifiers):.4f}")


def main(folder, *steps):
    project = Project(Path(folder))
    if not project.folder.exists():
        shutil.copytree(EXAMPLES / "mllib", folder, ignore=shutil.ignore_patterns("out", ".paceline"))
        subprocess.run([sys.executable, project / "make_data.py"], check=True)
    for step in steps:
        if step == "profile":
            print(project.begin("profile", "pipeline.json").finish(timeout=None).expect().stdout)
            continue
        learned, _, deadline = step.rpartition(":")
        files = ["pipeline.json", *(["learned.json"] if learned else [])]
        running = project.begin("run", *files, "--deadline", deadline, "--force", "--json")
        report(step, *timed(running.finish))


if __name__ == "__main__":
    main(*sys.argv[1:])
