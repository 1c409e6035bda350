// A task that reports on its executor's host, as actors/session/master/hosts.py reads it.
package paceline;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.util.*;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.apache.spark.SparkContext;
import org.apache.spark.SparkEnv;
import org.apache.spark.api.java.JavaFutureAction;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.api.java.function.Function;

public class HostExamination implements Function {
    private static final long LIMIT_SECONDS = 45;
    private static final String REPORT = "import sys; print('%d.%d.%d ' % sys.version_info[:3] + sys.executable)";

    // A line for each task, and none if they found no room in time. Spark deals tasks to idle executors in turn.
    static String run(SparkContext context, String needs) throws Exception {
        int tasks = Math.max(1, context.getExecutorIds().size());
        List copies = new ArrayList(Collections.nCopies(tasks, needs));
        JavaFutureAction job = new JavaSparkContext(context).parallelize(copies, tasks).map(new HostExamination()).collectAsync();
        try {
            return org.apache.commons.lang3.StringUtils.join((Iterable) job.get(LIMIT_SECONDS, TimeUnit.SECONDS), "\n");
        } catch (TimeoutException busy) {
            job.cancel(true);
            return "";
        } catch (java.util.concurrent.ExecutionException failed) {
            throw (Exception) failed.getCause();
        }
    }

    public Object call(Object needs) throws Exception {
        String[] python = python();
        Map report = new HashMap();
        report.put("host", SharedPaths.host());
        report.put("java", System.getProperty("java.specification.version"));
        report.put("spark", org.apache.spark.package$.MODULE$.SPARK_VERSION());
        report.put("python", python[0]);
        report.put("python_path", python[1]);
        report.put("faults", SharedPaths.faults((String) needs));
        return new ObjectMapper().writeValueAsString(report);
    }

    // Its version and its path, or two nulls.
    private static String[] python() {
        String program = SparkEnv.get().conf().get(SessionPlugin.PYTHON);
        try {
            Process process = new ProcessBuilder(new String[] {program, "-c", REPORT}).redirectError(ProcessBuilder.Redirect.INHERIT).start();
            String line = new BufferedReader(new InputStreamReader(process.getInputStream(), "UTF-8")).readLine();
            return line == null || !line.contains(" ") ? new String[2] : line.split(" ", 2);
        } catch (IOException missing) {
            return new String[2];
        }
    }
}
