"""Paceline against its alternatives, on the same unchanged scripts.

Run it through scripts/benchmarks/alternatives. The contenders take turns, so that a slow spell of the machine
falls on all of them.
"""

import argparse
from statistics import median

import pyspark
from race_kit import EVERYONE, INSTALLED, PACELINE, Race, program
from trial_kit import new_project
from workload_kit import WORKLOADS


def compare(name, workload, contenders, options):
    times, expected = {each: [] for each in contenders}, None
    with new_project() as project:
        race = Race(project, workload, options.heap)
        for _ in range(options.rounds):
            for contender in contenders:
                seconds, results = race.turn(contender)
                expected = expected or results
                assert all(results) and results == expected, f"{contender} disagrees on {name}"
                times[contender].append(seconds)
                print(f"{name} {contender}: {seconds:.1f} s")
    heap = f"heaps of {options.heap}" if workload.same_heap else "default heaps"
    print(f"\n{name}, {len(workload.steps)} steps, Spark {pyspark.__version__}, {heap}: the results agree.")
    print(f"Medians of {options.rounds}:")
    print_table({contender: median(each) for contender, each in times.items()})
    if name == "chain" and race.gaps:
        print(f"  median gap between warm applications: {median(race.gaps):.3f} s")


def print_table(medians):
    bases = [each for each in ("loop", "floor") if each in medians]
    ours = [each for each in PACELINE if each in medians]
    headings = ["seconds", *(f"of {base}" for base in bases), *(f"{each} / this" for each in ours)]
    rows = {"": headings}
    for contender, seconds in medians.items():
        ratios = [seconds / medians[base] for base in bases]
        if contender not in PACELINE:
            ratios += [medians[each] / seconds for each in ours]
        rows[contender] = [f"{seconds:.1f}", *(f"{ratio:.2f}" for ratio in ratios)]
    for contender, cells in rows.items():
        print(f"  {contender:12}" + "".join(f"{cell:>13}" for cell in cells))


def positive(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def main():
    usual = ["chain", "wide", "heavy"] if pyspark.__version__.startswith("3.") else ["tables"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=usual)
    parser.add_argument("--contenders", nargs="+", choices=EVERYONE)
    parser.add_argument("--rounds", type=positive, default=3)
    parser.add_argument(
        "--steps", type=positive, help="for a smoke test: the most steps, or branches of wide"
    )
    parser.add_argument("--heap", default="8g", help="of every contender in heavy and tables (default: 8g)")
    options = parser.parse_args()
    lineups = {name: options.contenders or WORKLOADS[name].contenders for name in options.workloads}
    for name, contenders in lineups.items():
        if "declarative" in contenders and name != "tables":
            parser.error(f"declarative runs queries and not scripts, so it cannot run {name}")
        if missing := [each for each in contenders if each in INSTALLED and not program(each).exists()]:
            parser.error(
                f"not installed: {', '.join(missing)}. scripts/benchmarks/alternatives installs "
                "declarative with SPARK=4, and the others without it"
            )
    for name, contenders in lineups.items():
        compare(name, WORKLOADS[name](options.steps), contenders, options)


if __name__ == "__main__":
    main()
