"""Three applications in a chain that fill a 120 s deadline with rounds, cold and from no history."""

import sys

from trial_kit import new_project, timed

ESTIMATE_PI = """
    from paceline import app
    inside = total = 0
    for before in sys.argv[1:-1]:
        inside, total = app.read(1).first()
    for r in app.rounds():
        inside += spark.range(4_000_000).where("pow(rand(), 2) + pow(rand(), 2) < 1").count()
        total += 4_000_000
    app.report(rounds=r + 1, pi=4 * inside / total)
    app.write(1, spark.createDataFrame([(inside, total)], "inside long, total long"))
"""


def main(runs=5):
    with new_project() as project:
        for number in (1, 2, 3):
            inputs = [f"#step{number - 1}.o1"] if number > 1 else []
            project.add(f"step{number}", ESTIMATE_PI, i=inputs, o=[f"out/{number}"])
        for number in range(1, runs + 1):
            outcome, seconds = timed(project.start("--deadline", "120", "--force").finish)
            steps = outcome.result["applications"]
            shares = (
                f"{each['metrics']['rounds']:.0f} rounds in {each['end'] - each['start']:.1f} s"
                for each in steps
            )
            print(f"run {number}: exit {outcome.code}, {seconds:.1f} s by the wall clock;", ", ".join(shares))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
