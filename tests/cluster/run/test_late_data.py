"""Late inputs, `always` and `skip-on-exit-code` on real Ray and Spark. With `-s` it prints the figures."""

import pytest
from cluster_kit import wait_for

COPY = """
    text = spark.read.text(sys.argv[1])
    text.write.text(sys.argv[2])
"""
DEADLINE = 75


@pytest.mark.slow
def test_inputs_that_come_early_late_and_never_under_one_deadline(project):
    for name in ("early", "late"):
        port = {"path": f"in/{name}", "wait": True, "marker": "_DONE"}
        # The top level fits only if it starts in the first 25 s.
        times = {"levels": [1, 2], "average": [5, 10], "worst": [25, DEADLINE - 25]}
        project.add(name, COPY, i=[port], o=[f"out/{name}"], **times)
    never = {"path": "in/never", "wait": True}
    project.add("never", command=["true"], i=[never], optional=True, average=20, worst=40)
    project.add(
        "idle", "sys.exit(99)", o=["out/idle"], skip_on_exit_code=99, spark=False, average=2, worst=20
    )
    project.add("after-idle", command=["false"], after=["idle"], average=1)
    project.add("tidy", command=["true"], after=["never", "after-idle"], always=True, average=1, worst=5)
    project.write("in/early/rows", "early\n")
    project.write("in/early/_DONE", "")
    project.write("in/late/rows", "la")

    running = project.start(deadline=DEADLINE, slots=3)
    wait_for(lambda: "never: skipped" in running.progress or running.process.poll() is not None, "the drop")
    project.write("in/late/rows", "late\n")
    project.write("in/late/_DONE", "")
    outcome = running.finish()

    print(outcome.stderr, f"elapsed {outcome.result['elapsed']:.1f} s, met: {outcome.result['met']}")
    assert outcome.result["status"] == "succeeded"
    assert (outcome["late"]["level"], project.lines("out/late")) == (1, ["late"])
    assert project.lines("out/early") == ["early"]
    reasons = [outcome[name]["reason"] for name in ("never", "idle", "after-idle")]
    assert reasons == ["dropped", "nothing-to-do", "nothing-to-do"]
    assert outcome["tidy"]["status"] == "succeeded" and not (project / "out/idle").exists()
