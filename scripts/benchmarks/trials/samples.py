"""An MLlib script with no setting for quality, under three deadlines on a warm session.

After a profile, each deadline lies just above the worst time of one level, as `plan` gives it.
"""

import json
import shutil
import subprocess
import sys

from cluster_kit import EXAMPLES, QUICK_JVM
from trial_kit import new_project, timed

_SLACK = 1.0


def copy_example(project):
    ignored = shutil.ignore_patterns("out", "data", ".paceline")
    shutil.copytree(EXAMPLES / "sample", project.folder, ignore=ignored, dirs_exist_ok=True)
    with open(project / "pipeline.yaml", "a") as file:
        print("spark:", json.dumps(project.spark), file=file)
    subprocess.run([sys.executable, project / "make_data.py"], check=True)


def measure(project):
    # A session's first job is slow, so its time is not kept.
    project.call("run", "pipeline.yaml", "--policy", "fixed:1").expect()
    (project / ".paceline/history.msgpack").unlink()
    print(project.call("profile", "pipeline.yaml").expect().stdout)
    for level in (1, 2, 3):
        plan = project.call("plan", "pipeline.yaml", "--force", "--json", "--policy", f"fixed:{level}")
        worst = plan.expect()["train"]["worst"] + plan.result["start_up"]["worst"] + plan.result["shutdown"]
        deadline = round(worst + _SLACK)
        running = project.begin("run", "pipeline.yaml", "--force", "--json", "--deadline", deadline)
        outcome, seconds = timed(running.finish)
        (sample,) = outcome["train"]["sampled_inputs"]
        (score,) = map(json.loads, project.lines("out/score"))
        print(
            f"deadline {deadline} s: {seconds:.1f} s by the wall clock, exit {outcome.code}, "
            f"{outcome['train']['attempts']} attempts, share {sample['share']:.3f}, "
            f"{score['rows']} rows, accuracy {score['accuracy']:.3f}"
        )


def main():
    with new_project({"executors": 1, "cores": 2, "memory": "2g", "conf": QUICK_JVM}) as project:
        copy_example(project)
        project.call("up", "pipeline.yaml").expect()
        measure(project)


if __name__ == "__main__":
    main()
