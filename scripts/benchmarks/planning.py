"""Sets the processor time of `paceline plan` on large graphs against that of another checkout.

    python scripts/benchmarks/planning.py BASE [--applications N] [--runs N] [--cases NAME...]

BASE is the folder of the other checkout. Both are run with this Python, as whole commands on the same file,
and each figure is the median of the runs. A case is named by its shape and what it has, as in
`fan-scripts-levels-history-json`. Without those words it has commands, one level, no deadline and stated
times, and the plan is printed as text. With `history` the file states no times, and three runs are recorded.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from random import Random
from statistics import median

HERE = Path(__file__).resolve().parents[2]
SHAPES = ("chain", "chains", "fan", "random")
FEATURES = ("scripts", "levels", "history", "json")
# Each shape is seen with and without each feature.
CASES = (
    "chain-json",
    "chain-scripts-levels-history",
    "chains-scripts",
    "chains-levels-history-json",
    "fan-history",
    "fan-scripts-levels-json",
    "random-scripts-history-json",
    "random-levels",
)
SLOTS, LEVELS, RECORDED_RUNS = 4, (1, 2, 4), 3
# The deadline, against the lowest levels' average time: room for some of the higher levels, and not for all.
ROOM = 2.2

# Each checkout records the history itself, since the format and the fingerprints may differ.
RECORD = """
import json, sys
from pathlib import Path
import paceline
from paceline.controller.timing import Observation
from paceline.store.history import add_to_history
try:
    from paceline.store.reuse.conditions import conditions_of
except ImportError:
    from paceline.store.circumstances import circumstances_of as conditions_of
code = conditions_of(paceline.load("pipeline.json"), cores=2).code
times = json.loads(Path("times.json").read_text())
add_to_history(Path(sys.argv[1]), [Observation(code=code[each["application"]], **each) for each in times])
"""


def parents_in(shape: str, index: int, count: int, random: Random) -> list[int]:
    if shape == "fan":
        return list(range(1, index)) if index == count - 1 else [0][:index]
    if shape == "random":
        return sorted(random.sample(range(index), min(index, random.randint(1, 3))))
    step = 3 if shape == "chains" else 1
    return [index - step] if index >= step else []


def write_case(folder: Path, case: str, count: int) -> None:
    shape, *features = case.split("-")
    random, levels = Random(0), LEVELS if "levels" in features else LEVELS[:1]
    usual = [round(random.uniform(5, 60), 1) for _ in range(count)]
    abreast = {"chain": 1, "chains": 3}.get(shape, SLOTS)
    applications, configuration, times = [], [], []
    for index, seconds in enumerate(usual):
        name = f"step{index}"
        application: dict[str, object] = {"id": name}
        arguments = ["{o1}", "{quality}"] if levels[1:] else ["{o1}"]
        if "scripts" in features:
            application |= {"path": "step.py", "args": arguments}
        else:
            application |= {"command": ["true", *arguments]}
        if levels[1:]:
            application["levels"] = levels
        if "history" not in features:
            application["average"] = [seconds * each for each in levels]
            application["worst"] = [seconds * each * 1.3 for each in levels]
        applications.append(application)
        inputs = [f"#step{each}.o1" for each in parents_in(shape, index, count, Random(index))]
        configuration.append({"id": name, "i": inputs, "o": [f"out/{name}"]})
        for run in range(RECORDED_RUNS):
            level = run % len(levels)
            times.append(
                {
                    "application": name,
                    "level": level + 1,
                    "setting": json.dumps(levels[level] if levels[1:] else None),
                    "seconds": seconds * levels[level] * random.uniform(0.9, 1.1),
                    "recorded_at": 1e9 + run,
                    "run": f"run{run}",
                    "cores": 2,
                    "concurrency": abreast,
                }
            )
    document = {"slots": SLOTS, "spark-applications": applications, "configuration": configuration}
    if levels[1:]:
        document["deadline"] = round(ROOM * sum(usual) / abreast)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "step.py").write_text(
        "from pyspark.sql import SparkSession\n\nSparkSession.builder.getOrCreate()\n"
    )
    (folder / "pipeline.json").write_text(json.dumps(document))
    (folder / "times.json").write_text(json.dumps(sorted(times, key=lambda each: each["run"])))


def run_python(checkout: Path, folder: Path, *arguments: str) -> tuple[float, str]:
    """Its processor seconds, user and system, and what it printed."""
    # With compiled modules kept, as they are once installed.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    environment |= {"PYTHONPATH": str(checkout), "PYTHONPYCACHEPREFIX": str(folder.parent / "compiled")}
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env=environment,
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, done.stdout


def warm_up(checkout: Path, folder: Path) -> None:
    """Compiles the modules, and makes sure that they are this checkout's."""
    write_case(folder, "fan-scripts-levels-history", 3)
    imported = run_python(checkout, folder, "-c", "import paceline; print(paceline.__file__)")[1]
    if Path(imported.strip()).parents[1] != checkout:
        sys.exit(f"{checkout} is not where Paceline is imported from: {imported}")
    seconds_for(checkout, folder, "fan-scripts-levels-history", 1)


def seconds_for(checkout: Path, folder: Path, case: str, runs: int) -> float:
    features = case.split("-")
    with tempfile.TemporaryDirectory(dir=folder) as state:
        if "history" in features:
            run_python(checkout, folder, "-c", RECORD, state)
        command = [
            "-m",
            "paceline",
            "plan",
            "pipeline.json",
            "--state",
            state,
            *["--json"] * ("json" in features),
        ]
        return median(run_python(checkout, folder, *command)[0] for _ in range(runs))


def case_name(text: str) -> str:
    shape, *features = text.split("-")
    if shape not in SHAPES or not set(features) <= set(FEATURES):
        raise argparse.ArgumentTypeError(f"a case is one of {SHAPES}, then any of {FEATURES}, joined by -")
    return text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("base", type=lambda text: Path(text).resolve())
    parser.add_argument("--applications", type=int, default=3000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--cases", type=case_name, nargs="+", default=CASES)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for checkout in (options.base, HERE):
            warm_up(checkout, Path(scratch, "warm-up"))
        print("| Case | Base | This checkout | Ratio |\n|---|---|---|---|")
        for case in options.cases:
            write_case(folder := Path(scratch, case), case, options.applications)
            base, own = (seconds_for(each, folder, case, options.runs) for each in (options.base, HERE))
            print(f"| `{case}` | {base:.1f} s | {own:.1f} s | {own / base:.2f} |", flush=True)


if __name__ == "__main__":
    main()
