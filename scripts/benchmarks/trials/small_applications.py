"""What each of many small applications costs in a warm session, here and in another checkout.

They run in three chains. A time runs from the first one's start to the last one's end.
"""

import argparse
import os
from statistics import median

from growth import CHAINS, add_chains
from trial_kit import new_project

COUNT_ON = 'echo $(($(cat "$1" 2>/dev/null || echo 0) + 1)) >"$0"'


def add_commands(project, count):
    for n in range(count):
        inputs = [f"#app{n - CHAINS}.o1"] if n >= CHAINS else []
        command = ["sh", "-c", COUNT_ON, "{o1}", *["{i1}"] * len(inputs)]
        project.add(f"app{n}", command=command, i=inputs, o=[f"out/{n}"])


KINDS = {"scripts": add_chains, "commands": add_commands}


def seconds_each(kinds, count, environment):
    seconds = {}
    with new_project() as project:
        project.env = environment
        add_chains(project, CHAINS)
        project.call("up", project.save()).expect()
        for kind in kinds:
            project.applications, project.configuration = [], []
            KINDS[kind](project, count)
            ran = project.start("--force").finish(timeout=10 * count + 60).expect().result["applications"]
            assert project.lines(f"out/{count - 1}") == [str((count - 1) // CHAINS + 1)]
            seconds[kind] = (max(each["end"] for each in ran) - min(each["start"] for each in ran)) / count
            project.folder.joinpath("out").rename(project / kind)
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--base", type=os.path.abspath, help="the folder of another checkout")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    sides = {"here": {}} | ({"base": {"PYTHONPATH": options.base}} if options.base else {})
    rounds = {side: [] for side in sides}
    for _ in range(options.rounds):
        for side, environment in sides.items():
            rounds[side].append(seconds_each(options.kinds, options.count, environment))
            print(side, *(f"{kind} {seconds:.3f} s" for kind, seconds in rounds[side][-1].items()))
    for kind in options.kinds:
        here, *base = (median(each[kind] for each in rounds[side]) for side in sides)
        print(f"{kind}: {here:.3f} s each", *(f"against {one:.3f} s, or {here / one:.2f}" for one in base))


if __name__ == "__main__":
    main()
