"""Runs with a kill at a random moment, each carried on until it succeeds. Arguments: [RUNS [SEED]]."""

import random
import signal
import subprocess
import sys
import time
from collections import Counter

from cluster_kit import runtime_processes
from fault_kit import add_pair, kill, run_processes, staging_left, start_version, versions, victims
from trial_kit import new_project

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
WARM_SECONDS, COLD_SECONDS = 4.5, 22.0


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


def one_run(project, number, chance, tally):
    old, new = f"v{number - 1}", f"v{number}"
    cold = number % COLD_EVERY == 0
    project.call(*(["down"] if cold else ["up", "pipeline.json", "--set", "version=any"])).expect()
    blow = chance.choices(list(BLOWS), list(BLOWS.values()))[0]
    running = start_version(project, new)
    time.sleep(chance.uniform(0.8, COLD_SECONDS if cold else WARM_SECONDS))
    tally["kills"] += strike(blow, running, chance)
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
    print(f"{number:3} {'cold' if cold else 'warm'} {blow:13} exit {code}")


def main(runs=50, seed=0):
    chance = random.Random(seed)
    tally = Counter({"kills": 0, "wrong outputs": 0, "hangs": 0, "leftover processes": 0})
    with new_project(
        {"memory": "1g", "conf": {"spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1"}}
    ) as project:
        add_pair(project)
        project.call("up", project.save(parameters={"version": "any"})).expect()
        start_version(project, "v0").finish().expect()
        for number in range(1, runs + 1):
            try:
                one_run(project, number, chance, tally)
            except subprocess.TimeoutExpired:
                tally["hangs"] += 1
                break
            except AssertionError as error:
                tally["wrong outputs"] += 1
                print(f"{number:3} WRONG: {error}")
    tally["leftover processes"] += not settles(runtime_processes)
    print(dict(tally))
    return any(count for name, count in tally.items() if name != "kills")


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
