"""JARs, isolated scripts, commands and fan-out, beside scripts in the shared session."""

import sys

import pytest
from access_kit import CLOSED_TO_STRANGERS
from jar_kit import build_jar

from paceline.system.processes import is_running

JAVA = """
    import org.apache.spark.SparkConf;
    import org.apache.spark.api.java.JavaSparkContext;
    public class Upper {
        public static void main(String[] args) {
            JavaSparkContext context = new JavaSparkContext(new SparkConf());
            if (!context.master().startsWith("ray://")) throw new IllegalStateException(context.master());
            String level = args[2];
            context.textFile(args[0]).map(line -> line.toUpperCase() + level).saveAsTextFile(args[1]);
            context.stop();
            System.exit(0);
        }
    }
"""
SCALA = """
    object Reverse {
      def main(args: Array[String]): Unit = {
        val spark = org.apache.spark.sql.SparkSession.builder().getOrCreate()
        spark.sparkContext.textFile(args(0)).map(_.reverse).saveAsTextFile(args(1))
        spark.stop()
      }
    }
"""


@pytest.mark.parametrize("scala_is_isolated", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_one_pipeline_of_every_kind_under_a_deadline(project, scala_is_isolated):
    times = {"average": 30, "worst": 80}
    project.add(
        "make",
        "sc.parallelize([sys.argv[2]], 1).saveAsTextFile(sys.argv[1])",
        o=["out/{item}"],
        args=["{o1}", "{item}"],
        for_each=["ab", "cd"],
        average=5,
        worst=20,
    )
    project.add(
        "java",
        path=build_jar(project, "Upper.java", JAVA, "Upper"),
        i=["#make.*.o1"],
        o=["out/java"],
        args=["{i1},{i1}", "{o1}", "{quality}"],
        levels=[1, 2, 3],
        average=[30, 30, 9000],
        worst=[80, 80, 9000],
    )
    scala = build_jar(project, "Reverse.scala", SCALA)
    project.add(
        "scala",
        path=scala,
        i=["#java.o1"],
        o=["out/scala"],
        **{"class": "Reverse", "isolated": scala_is_isolated},
        **times,
    )
    project.write("helper.py", "MARK = '!'")
    project.write("closed.py", CLOSED_TO_STRANGERS)
    class_path = ":".join(str(project.write(f"{name} folder/{name}.txt", "").parent) for name in "xy")
    project.add(
        "alone",
        """
        import helper
        spark = SparkSession.builder.master("local[1]").getOrCreate()
        sc = spark.sparkContext
        exec(Path("closed.py").read_text())
        who, zone, *found = spark.range(1).selectExpr(
            "reflect('java.lang.System', 'getenv', 'WHO')", "reflect('java.time.ZoneId', 'systemDefault')",
            *(f"reflect('java.lang.ClassLoader', 'getSystemResource', '{name}.txt')" for name in "xy"),
        ).first()
        assert (who, zone) == ("me", "Asia/Tokyo") and all("file:" in each for each in found)
        assert sc.master.startswith("ray://") and sc.getConf().get("spark.executor.memory") == "700m"
        assert sc.getConf().get("spark.default.parallelism") == "3"
        mark = lambda line: line + helper.MARK + os.environ["WHO"]
        sc.textFile(sys.argv[1]).map(mark).saveAsTextFile(sys.argv[2])
        """,
        spark=False,
        i=["#make.ab.o1"],
        o=["out/alone"],
        isolated=True,
        python=sys.executable,
        env={"WHO": "me", "TZ": "Asia/Tokyo"},
        conf={"spark.default.parallelism": 3, "spark.executor.extraClassPath": class_path},
        **times,
    )
    project.applications[-1]["spark"] = {"memory": "700m", "cores": 1, "executors": 1}
    gather = 'cat "$0"/part-* "$1"/part-* | sort -u > "$2"'
    project.add(
        "gather",
        command=["sh", "-c", gather, "{i1}", "{i2}", "{o1}"],
        i=["#scala.o1", "#alone.o1"],
        o=["out/all.txt"],
        cpus=1,
        average=2,
        worst=10,
    )
    outcome = project.run("--deadline", "1h").expect()
    assert outcome.result["met"] and outcome["java"]["level"] == 2
    assert project.lines("out/all.txt") == ["2BA", "2DC", "ab!me"]


def test_a_command_is_retried_timed_out_and_kept_from_the_shell(project):
    flaky = 'test -e tried || { touch tried; echo half > $0; echo no luck; exit 3; }; echo "$1" > $0'
    project.add(
        "flaky",
        command=["sh", "-c", flaky, "{o1}", "$(touch injected); x"],
        o=["out.txt"],
        retries=1,
        before_attempt=["sh", "-c", "echo >> cleaned"],
    )
    project.add("hangs", command=["sh", "-c", "sleep 600 & echo $! > child; wait"], timeout=2)
    program = "import ray; ray.init(); assert ray.get_runtime_context().get_job_id() != '01000000'"
    project.add("ray", command=[sys.executable, "-c", program])
    outcome = project.run().expect(1)
    assert outcome.statuses == {"flaky": "succeeded", "hangs": "failed", "ray": "succeeded"}
    assert project.lines("out.txt") == ["$(touch injected); x"] and not (project / "injected").exists()
    assert outcome["flaky"]["attempts"] == len(project.lines("cleaned")) == 2
    assert not is_running(int((project / "child").read_text()))


def test_what_can_never_fit_fails_at_once_with_the_numbers(project):
    project.add("greedy", command=["true"], gpus=64)
    assert "64 GPUs" in project.run().expect(2).stderr


def test_commands_that_share_an_actor_keep_their_own_ports_and_variables(project):
    line = 'echo "$(cat "$1" 2>/dev/null)${LETTER-_}" >"$0"; '
    line += 'parent() { cut -d" " -f4 /proc/$1/stat; }; parent $(parent $PPID) >>actors'
    for n, letter in enumerate("abcde_g_"):
        ports = {"i": [f"#c{n - 1}.o1"][:n], "o": [f"out/{n}"]}
        env = {} if letter == "_" else {"LETTER": letter}
        project.add(f"c{n}", command=["sh", "-c", line, "{o1}", *["{i1}"][:n]], env=env, **ports)
    project.run().expect()
    actors = {int(each) for each in project.lines("actors")}
    assert project.lines("out/7") == ["abcde_g_"]
    assert len(actors) < 8 and not any(map(is_running, actors))
