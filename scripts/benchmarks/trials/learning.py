"""A branching pipeline with no given times and no profile, on a warm session: ten runs, then the bad days."""

import math

from trial_kit import levels, new_project, timed

DEADLINE = 24
LEVELS = [3, 8, 16, 32]
WORK = """
    *inputs, output, rounds, slowdown = sys.argv[1:]
    for each in inputs:
        spark.read.parquet(each).count()
    for n in range(int(rounds) * int(slowdown)):
        spark.range(12_000_000, numPartitions=2).selectExpr(f"sum(hash(id, id + {n}))").collect()
    spark.range(1, numPartitions=1).write.parquet(output)
"""
GRAPH = {"prepare": [], "left": ["prepare"], "right": ["prepare"], "merge": ["left", "right"]}


def run(project, label, *flags, slow=1):
    running = project.start("--force", "--set", f"slow={slow}", *flags, parameters={"slow": 1})
    outcome, seconds = timed(running.finish)
    result = outcome.result
    done = [each for each in result["applications"] if each["status"] == "succeeded"]
    value = sum(math.sqrt(each["level"] / len(LEVELS)) for each in done)
    attempts = sum(each["attempts"] for each in result["applications"])
    print(
        f"{label}: {result['status']}, exit {outcome.code}, {seconds:.1f} s of {result['deadline']:.0f}, "
        f"levels {levels(outcome)}, value {value:.2f}, {attempts} attempts"
    )
    for warning in result["warnings"]:
        print("   ", warning[:140])


def main():
    with new_project() as project:
        for name, parents in GRAPH.items():
            inputs = [f"{{i{port}}}" for port in range(1, len(parents) + 1)]
            arguments = [*inputs, "{o1}", "{quality}", "{slow}" if name == "left" else "1"]
            ports = {"i": [f"#{parent}.o1" for parent in parents], "o": [f"out/{name}"]}
            project.add(name, WORK, levels=LEVELS, args=arguments, **ports)
        project.call("up", project.save(parameters={"slow": 1})).expect()
        deadline = ("--deadline", str(DEADLINE), "--no-improve")
        for number in range(1, 11):
            run(project, f"run {number}", *deadline)
        run(project, "budget", *deadline, "--budget", "0.5", "--price-per-hour", "100")
        run(project, "`left` three times slower", *deadline, slow=3)
        for choice in ("stop", "finish"):
            run(project, f"cannot fit, on-miss {choice}", "--deadline", "4", "--on-miss", choice)


if __name__ == "__main__":
    main()
