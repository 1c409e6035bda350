"""Runs with a kill at a random moment, each carried on until it succeeds. Arguments: [KILLS [SEED]].

A run that ends before its kill is checked too, but does not count.
"""

import itertools
import random
import signal
import subprocess
import sys
import time
from collections import Counter

from cluster_kit import runtime_processes
from fault_kit import add_pair, kill, run_processes, staging_left, start_version, versions, victims
from trial_kit import new_project, timed

BLOWS = {
    "application": 4,
    "controller": 3,
    "executor": 2,
    "spark driver": 1,
    "run driver": 3,
    "paceline": 3,
    "term": 2,
}
COLD_EVERY = 10


def strike(blow, running, chance):
    """Waits, if need be, for there to be a victim. False if the run ended first."""
    while running.process.poll() is None:
        if blow in ("paceline", "term"):
            running.process.send_signal(signal.SIGKILL if blow == "paceline" else signal.SIGTERM)
            return True
        if (found := victims(blow, runtime_processes())) and kill(chance.choice(found)):
            return True
        time.sleep(0.05)
    return False


def settles(strays):
    end = time.monotonic() + 30
    while strays() and time.monotonic() < end:
        time.sleep(0.1)
    return not strays()


def check(project, allowed):
    """Each output is whole and of an allowed version, and the producer's two outputs agree."""
    rows, version, upper = versions(project)
    assert rows == version and {rows, upper} <= allowed, (rows, version, upper)


def one_run(project, number, chance, tally, usual_seconds):
    old, new = f"v{number - 1}", f"v{number}"
    cold = (tally["kills"] + 1) % COLD_EVERY == 0
    project.call(*(["down"] if cold else ["up", "pipeline.json", "--set", "version=any"])).expect()
    blow = chance.choices(list(BLOWS), list(BLOWS.values()))[0]
    running = start_version(project, new)
    time.sleep(chance.uniform(0.2, 0.95) * usual_seconds["cold" if cold else "warm"])
    struck = strike(blow, running, chance)
    tally["kills"] += struck
    code = running.finish().code
    tally["leftover processes"] += not settles(runtime_processes if cold else run_processes)
    # With its driver gone, a publish that was cut short is repaired by the `paceline` process.
    check(project, {new} if code == 0 else {old, new})
    if code != 0:
        project.call("up", "pipeline.json", "--set", "version=any").expect()
        began = project.call("runs", "--json").result["runs"][0]["status"] != "succeeded"
        (project.call("resume") if began else start_version(project, new).finish()).expect()
    check(project, {new})
    assert not staging_left(project)
    print(f"{number:3} {'cold' if cold else 'warm'} {blow if struck else 'unhurt':13} exit {code}")


def time_unhurt_runs(project):
    def seconds():
        return timed(lambda: start_version(project, f"v{next(numbers)}").finish().expect())[1]

    numbers = itertools.count(-2)
    cold = seconds()
    project.call("up", "pipeline.json", "--set", "version=any").expect()
    return {"cold": cold, "warm": min(seconds(), seconds())}


def main(kills=50, seed=0):
    chance = random.Random(seed)
    tally = Counter({"kills": 0, "wrong outputs": 0, "hangs": 0, "leftover processes": 0})
    with new_project(
        {"memory": "1g", "conf": {"spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1"}}
    ) as project:
        add_pair(project)
        usual_seconds = time_unhurt_runs(project)
        for number in itertools.count(1):
            if tally["kills"] == kills:
                break
            try:
                one_run(project, number, chance, tally, usual_seconds)
            except subprocess.TimeoutExpired:
                tally["hangs"] += 1
                break
            except AssertionError as error:
                tally["wrong outputs"] += 1
                print(f"{number:3} WRONG: {error}")
                break
    tally["leftover processes"] += not settles(runtime_processes)
    print(dict(tally))
    return any(count for name, count in tally.items() if name != "kills")


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
