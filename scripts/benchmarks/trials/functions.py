"""Five kinds of function under plain PySpark, as a pandas UDF, in the JVM, and written in Java.

One warm session serves all. A script times its own action, on input that it has cached. Each round is a new
run. The first finds nothing compiled, and warm is the median of the last three. CPython has nothing to warm,
and runs only in the last round. Arguments: [ROUNDS [KIND...]].
"""

import json
import sys
from statistics import geometric_mean, median

from cluster_kit import find_processes
from functions_kit import notes_in
from jar_kit import build_jar
from trial_kit import new_project

SESSION = {"cores": 2, "executors": 1, "memory": "2g"}
ROWS = {
    "string": 4_000_000,
    "arithmetic": 8_000_000,
    "loop": 1_000_000,
    "words": 2_000_000,
    "kmeans": 1_000_000,
}
JAVA = """
import java.util.*;
import org.apache.spark.api.java.*;
import org.apache.spark.sql.api.java.*;
import scala.Tuple2;

public class Kinds {
    public static class Tidy implements UDF1<String, String> {
        public String call(String text) {
            List<String> kept = new ArrayList<>();
            for (String word : text.trim().toLowerCase(Locale.ROOT).split(" ")) {
                if (word.length() > 2) kept.add(word);
            }
            return String.join("-", kept);
        }
    }

    public static class Price implements UDF2<Long, Double, Double> {
        public Double call(Long count, Double price) {
            return count % 7 * price * (count % 3 == 0 ? 0.5 : 1.25) + 2;
        }
    }

    public static class Steps implements UDF1<Long, Long> {
        public Long call(Long start) {
            long steps = 0;
            for (long n = start; n > 1; steps++) n = n % 2 == 0 ? n / 2 : 3 * n + 1;
            return steps;
        }
    }

    public static long words(JavaRDD<String> lines) {
        return lines.flatMap(line -> Arrays.asList(line.split(" ")).iterator())
            .mapToPair(word -> new Tuple2<>(word, 1))
            .reduceByKey(Integer::sum).filter(pair -> pair._2() > 100).count();
    }

    public static JavaRDD<double[]> points(JavaRDD<String> lines) {
        return lines.map(line -> Arrays.stream(line.split(" ")).mapToDouble(Double::parseDouble).toArray());
    }

    public static long kmeans(JavaRDD<double[]> points) {
        double[][] centres = new double[10][4];
        for (int k = 0; k < 10; k++) for (int d = 0; d < 4; d++) centres[k][d] = (k * 37 + d * 11) % 100;
        return points.mapToPair(point -> {
            int best = 0;
            double least = Double.POSITIVE_INFINITY;
            for (int k = 0; k < centres.length; k++) {
                double distance = 0;
                for (int d = 0; d < point.length; d++) distance += Math.pow(point[d] - centres[k][d], 2);
                if (distance < least) { best = k; least = distance; }
            }
            return new Tuple2<>(best, new Tuple2<>(point, 1L));
        }).reduceByKey((a, b) -> {
            double[] sum = a._1().clone();
            for (int d = 0; d < sum.length; d++) sum[d] += b._1()[d];
            return new Tuple2<>(sum, a._2() + b._2());
        }).collect().stream().mapToLong(pair -> pair._1() * pair._2()._2()).sum();
    }
}
"""
SCRIPT = """
import json
from operator import add
from pyspark.sql import functions as F

output, kind, way, rows, data = sys.argv[1:]
rows = int(rows)

def tidy(text):
    return "-".join([word for word in text.strip().lower().split(" ") if len(word) > 2])

def price(count, each):
    return count % 7 * each * (0.5 if count % 3 == 0 else 1.25) + 2

def steps(n):
    count = 0
    while n > 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        count += 1
    return count

CENTRES = [[float((k * 37 + d * 11) % 100) for d in range(4)] for k in range(10)]

def closest(point):
    best, least = 0, float("inf")
    for k, centre in enumerate(CENTRES):
        distance = 0.0
        for d in range(len(point)):
            distance += (point[d] - centre[d]) ** 2
        if distance < least:
            best, least = k, distance
    return best

def merged(a, b):
    return [x + y for x, y in zip(a[0], b[0])], a[1] + b[1]

VECTORISED = {
    "string": lambda texts: texts.map(tidy),
    "arithmetic": lambda count, each: count % 7 * each * (1.25 - 0.75 * (count % 3 == 0)) + 2,
}
SENTENCE = "concat(' The Order ', id, ' of SHOP', id % 977, ' is due ')"
UDFS = {
    "string": (tidy, "Tidy", "string", [SENTENCE], "length"),
    "arithmetic": (price, "Price", "double", ["id", "cast(id % 1000 as double) / 8"], ""),
    "loop": (steps, "Steps", "long", ["id + 1"], ""),
}

def prepared():
    if kind in UDFS:
        function, name, returns, arguments, measure = UDFS[kind]
        if way == "java":
            spark.udf.registerJavaFunction("f", f"Kinds${name}", returns)
        else:
            made = F.pandas_udf(VECTORISED[kind], returns) if way == "pandas" else F.udf(function, returns)
            spark.udf.register("f", made)
        total = f"sum({measure}(f({', '.join(arguments)})))"
        return lambda: spark.range(0, rows, 1, 2).selectExpr(total).first()[0]
    lines = sc.textFile(data, 2)
    if kind == "words" and way == "java":
        return lambda: sc._jvm.Kinds.words(lines._jrdd)
    if kind == "words":
        pairs = lines.flatMap(lambda line: line.split(" ")).map(lambda word: (word, 1))
        return lambda: pairs.reduceByKey(add).filter(lambda pair: pair[1] > 100).count()
    if way == "java":
        points = sc._jvm.Kinds.points(lines._jrdd).cache()
        points.count()
        return lambda: sc._jvm.Kinds.kmeans(points)
    points = lines.map(lambda line: [float(each) for each in line.split(" ")]).cache()
    points.count()
    step = lambda: points.map(lambda point: (closest(point), (point, 1))).reduceByKey(merged).collect()
    return lambda: sum(k * count for k, (_, count) in step())

action = prepared()
began = time.monotonic()
answer = action()
Path(output).write_text(json.dumps([time.monotonic() - began, answer]))
"""


def write_inputs(project):
    words = (
        " ".join(f"w{(n * k * 7919) % (50 * k * k)}" for k in range(1, 11)) for n in range(ROWS["words"])
    )
    points = (
        " ".join(str(n * k % 10007 / 100.07) for k in (31, 577, 1999, 4001)) for n in range(ROWS["kmeans"])
    )
    for kind, lines in (("words", words), ("kmeans", points)):
        (project / kind).write_text("\n".join(lines))


def run_round(project, cases):
    project.applications.clear()
    project.configuration.clear()
    for kind, way in cases:
        arguments = ["{o1}", kind, way, str(ROWS[kind]), str(project / kind)]
        mode = "jvm" if way == "jvm" else "python"
        project.add(
            f"{kind}-{way}", SCRIPT, path="job.py", o=[f"{kind}-{way}"], args=arguments, functions=mode
        )
    outcome = project.start("--force", slots=1).finish(3600).expect()
    notes = [line for kind, way in cases for line in notes_in(outcome.log(f"{kind}-{way}"))]
    assert all("ran in the JVM" in line for line in notes), notes
    return {case: json.loads((project / "-".join(case)).read_text()) for case in cases}


def executor():
    return max(find_processes("DefaultWorker"), key=lambda each: each.memory_info().rss)


def executor_mib():
    return executor().memory_info().rss >> 20


def idle_mib(mode):
    """In a session of its own, after one small job. Contexts start in the background, hence the wait."""
    with new_project(dict(SESSION)) as project:
        project.add("small", "sc.range(2).map(lambda n: n + 1).collect()", functions=mode)
        project.call("up", project.save()).expect()
        project.start().finish(600).expect()
        while executor().cpu_percent(3) > 5:
            pass
        return executor_mib()


def main(rounds="5", *kinds):
    kinds = kinds or list(ROWS)
    ways = ("java", "jvm", "python", "pandas")
    cases = [
        (kind, way) for way in ways for kind in kinds if way != "pandas" or kind in ("string", "arithmetic")
    ]
    with new_project(dict(SESSION)) as project:
        project.spark["conf"] = {"spark.jars": str(project / build_jar(project, "Kinds.java", JAVA))}
        write_inputs(project)
        project.add("nothing", "", spark=False, functions="jvm")
        project.call("up", project.save()).expect()
        seconds = {case: [] for case in cases}
        answers, before = {}, executor_mib()
        for left in reversed(range(int(rounds))):
            found = run_round(project, [case for case in cases if case[1] in ("java", "jvm") or not left])
            print(*(f"{kind}-{way} {took:.2f}" for (kind, way), (took, _) in found.items()), sep=", ")
            for (kind, way), (took, answer) in found.items():
                assert answer == answers.setdefault(kind, answer), (kind, way, answer)
                seconds[kind, way].append(took)
        print(f"Equal results. The executor held {before} MiB at first, and {executor_mib()} MiB now.")
    report(kinds, seconds)
    print(f"An idle executor holds {idle_mib('python')} MiB, or {idle_mib('jvm')} MiB with two contexts.")


def report(kinds, seconds):
    warm = {case: median(times[-3:]) for case, times in seconds.items()}
    for kind in kinds:
        cold, gain = seconds[kind, "jvm"][0], warm[kind, "python"] - warm[kind, "jvm"]
        even = (
            f"{(cold - warm[kind, 'jvm']) / gain * ROWS[kind] / 1e6:.1f} million rows"
            if gain > 0
            else "never"
        )
        times = ", ".join(f"{way} {took:.2f} s" for (each, way), took in warm.items() if each == kind)
        print(f"{kind}: {times}; cold {cold:.1f} s; a first run breaks even at {even}")
    quicker = geometric_mean(warm[kind, "python"] / warm[kind, "jvm"] for kind in kinds)
    slower = geometric_mean(warm[kind, "jvm"] / warm[kind, "java"] for kind in kinds)
    print(
        f"Warm, the JVM is {quicker:.2f} times as fast as PySpark, and takes {slower:.2f} times Java's time."
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
