"""A script that exhausts the shared driver's heap fails, and takes no neighbour's result with it."""

import pytest

GREEDY = """
    await_signal("counting")
    rows = spark.range(0, 3000, 1, 60).selectExpr("id", "repeat(uuid(), 30000) AS text").collect()
    Path(sys.argv[1]).write_text(str(len(rows)))
"""
INNOCENT = """
    seen, total = sc.accumulator(0), 0
    for round in range(15):
        total += sc.range(100, numSlices=4).map(lambda n: seen.add(1) or n).sum()
        signal("counting")
        time.sleep(1)
    spark.createDataFrame([(f"{total} {seen.value}",)]).write.text(sys.argv[1])
"""


@pytest.mark.slow
def test_a_driver_out_of_memory_fails_the_greedy_script_alone(cold_project):
    cold_project.spark |= {"driver-memory": "600m", "cores": 2, "memory": "2g"}
    cold_project.spark["conf"]["spark.driver.maxResultSize"] = "0"
    cold_project.add("greedy", GREEDY, o=["count"])
    cold_project.add("innocent", INNOCENT, o=["total"])
    outcome = cold_project.run().expect(1)
    assert outcome.statuses == {"greedy": "failed", "innocent": "succeeded"}
    assert cold_project.lines("total") == ["74250 1500"]
    assert "driver-memory" in outcome["greedy"]["error"]
    assert not (cold_project / "count").exists()
