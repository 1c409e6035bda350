"""Yesterday's result on real Spark."""

JOIN = """
rates, sales, out = sys.argv[1:]
joined = spark.read.text(rates).crossJoin(spark.read.text(sales).toDF("sale"))
joined.selectExpr("concat(value, sale)").write.text(out)
"""


def test_a_short_night_reads_yesterday_s_output_and_an_improvement_refreshes_it(project):
    copy = "spark.read.text(sys.argv[1]).write.text(sys.argv[2])"
    project.add("rates", copy, i=["in/{day}"], o=["out/{day}/rates"], stale_ok="3d", average=1, worst="2h")
    project.add("join", JOIN, i=["#rates.o1", "in/{day}"], o=["out/{day}/joined"], average=5, worst=60)
    for day in "12":
        project.write(f"in/2026-01-0{day}", day)

    def night(day, *flags):
        return project.run("--set", f"day=2026-01-0{day}", *flags, parameters={"day": None}).expect()

    night(1)
    short = night(2, "--deadline", "10m", "--no-improve")
    assert short.statuses == {"rates": "stale", "join": "succeeded"}
    assert short.result["stale"][0]["outputs"] == [str(project / "out/2026-01-01/rates")]
    assert (
        project.lines("out/2026-01-02/joined") == ["12"] and not (project / "out/2026-01-02/rates").exists()
    )

    again = night(2, "--deadline", "10m")
    assert again.result["improvements"][0]["published"] == {"rates": 1, "join": 1}
    assert project.lines("out/2026-01-02/joined") == ["22"] and "stale" not in again.result
