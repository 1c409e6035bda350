"""Deadlines of single applications, on real Ray and Spark."""

WRITE = "Path(sys.argv[1]).write_text(str(sc.parallelize(range(int(sys.argv[2]))).count()))"


def test_what_is_due_goes_first_at_a_level_that_fits_and_a_miss_gives_exit_code_3(project):
    keys = {"levels": [3, 7], "args": ["{o1}", "{quality}"], "average": [5, 600], "worst": [20, 900]}
    project.add("archive", WRITE, o=["out/archive"], **keys)
    project.add("report", WRITE, o=["out/report"], deadline="5m", **keys)
    project.add("late", command=["true"], average=[1], worst=[2], deadline="2026-01-01T06:00:00Z")

    run = project.run(slots=1).expect(3)

    assert (project.lines("out/report"), project.lines("out/archive")) == (["3"], ["7"])
    assert run["late"]["delivered"] < run["report"]["delivered"] <= run["archive"]["start"]
    assert (run["report"]["met"], run["late"]["met"], run.result["met"]) == (True, False, False)
    assert "the deadline for late had passed when the run started" in run.stderr
