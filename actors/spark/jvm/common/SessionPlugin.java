// Prepares each executor before its first task, also one that starts late or is started again.
package paceline;

import java.io.File;
import java.io.IOException;
import java.util.*;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkContext;
import org.apache.spark.TaskContext;
import org.apache.spark.TaskFailedReason;
import org.apache.spark.api.plugin.*;
import scala.collection.JavaConverters;

public class SessionPlugin implements SparkPlugin {
    static final String INITIAL_JARS = "spark.app.initial.jar.urls";
    static final String OPTIONS = "spark.executor.extraJavaOptions";
    static final String NEEDS = "needs";
    static final String PYTHON = "spark.paceline.python";

    public DriverPlugin driverPlugin() {
        return new InDriver();
    }

    public ExecutorPlugin executorPlugin() {
        return new InExecutor();
    }

    static boolean isOnRay(SparkConf conf) {
        return conf.get("spark.master").startsWith("ray://");
    }

    static boolean isOnCluster(SparkConf conf) {
        return !isOnRay(conf) && !conf.get("spark.master").startsWith("local");
    }

    public static class InDriver implements DriverPlugin {
        private SparkContext context;
        private IsolatedWatch watch;

        // Runs once the application has made its settings, and before any executor is asked for.
        public Map init(SparkContext context, PluginContext plugin) {
            this.context = context;
            SparkConf conf = context.conf();
            // Not through spark.jars, which a script may replace.
            File classes = new File(conf.get("spark.paceline.classes"));
            String jars = context.env().rpcEnv().fileServer().addJar(classes);
            if (!context.listJars().isEmpty()) jars += "," + conf.get(INITIAL_JARS);
            conf.set(INITIAL_JARS, jars);
            if (isOnRay(conf)) { // RayDP puts neither on an executor's command line
                addOption(conf, "spark.executor.extraClassPath", "-cp ");
                addOption(conf, "spark.executor.extraLibraryPath", "-Djava.library.path=");
            }
            if (conf.contains("spark.paceline.files")) addFiles(conf.get("spark.paceline.files").split(" "));
            if (isOnCluster(conf) && conf.contains(IsolatedWatch.ORDERS)) {
                watch = new IsolatedWatch(context);
                watch.start();
            }
            WriteGuard.installIfIsolated(context);
            if (context.uiWebUrl().isDefined()) System.err.println("paceline: the Spark UI is at " + UiFilter.address(context));
            return watch == null ? new HashMap() : Collections.singletonMap(NEEDS, watch.needs());
        }

        private void addFiles(String[] uris) {
            for (String uri : uris) context.addFile(uri);
        }

        private static void addOption(SparkConf conf, String key, String option) {
            if (conf.get(key, "").isEmpty()) return;
            String quoted = "\"" + conf.get(key).replace("\\", "\\\\").replace("\"", "\\\"") + "\"";
            // A second context may be given the first one's settings.
            if (!conf.get(OPTIONS, "").contains(option + quoted)) conf.set(OPTIONS, conf.get(OPTIONS, "") + " " + option + quoted);
        }

        // The last call before the context can run a job.
        public void registerMetrics(String applicationId, PluginContext plugin) {
            if (isOnRay(context.conf())) ApplicationId.agree(context);
            if (watch != null) watch.contextIsUp = true;
        }

        // Answers a path with its size, and a list of tags with those that have ended. Faults end the driver.
        public Object receive(Object message) {
            if (message instanceof String) return SharedPaths.sizeHere((String) message);
            if (message instanceof String[]) return ExecutorUse.hear((String[]) message);
            if (message instanceof IOException) watch.fail(((IOException) message).getMessage());
            List ended = new ArrayList((List) message);
            ended.removeAll(Caller.running);
            return ended;
        }
    }

    public static class InExecutor implements ExecutorPlugin {
        private SparkConf conf;
        private Sweeper sweeper;
        private PluginContext resized; // null unless the session's size may change

        public void init(PluginContext context, Map extraConf) {
            conf = context.conf();
            // RayDP starts executors without spark.executorEnv.*.
            Map variables = new HashMap();
            for (Object each : JavaConverters.seqAsJavaList(context.conf().getExecutorEnv())) {
                if (isOnRay(context.conf())) variables.put(((scala.Tuple2) each)._1(), ((scala.Tuple2) each)._2());
            }
            String zone = CallerTimeZone.named((String) variables.get("TZ"));
            if (zone != null && !CallerTimeZone.isGivenAsOption()) TimeZone.setDefault(TimeZone.getTimeZone(zone));
            CallerEnvironment.install(variables);
            CallerFileSystems.install();
            Versioned.prepareExecutor(context.conf());
            sweeper = new Sweeper(context);
            sweeper.start();
            if (context.conf().contains(ExecutorUse.MOST_CORES)) resized = context;
            boolean isUnchecked = isOnCluster(context.conf()) || context.conf().contains("spark.paceline.newHosts");
            if (isUnchecked && context.conf().getBoolean(SharedPaths.CHECK, true)) SharedPaths.executor = context;
            if (extraConf.containsKey(NEEDS)) requirePaths(context, (String) extraConf.get(NEEDS));
        }

        // An isolated application's executor takes no task until it has seen them.
        private static void requirePaths(PluginContext context, String needs) {
            try {
                List faults = SharedPaths.faults(needs);
                if (!faults.isEmpty()) context.ask(new IOException((String) faults.get(0)));
            } catch (Exception error) {
                throw new IllegalStateException(error);
            }
        }

        public void shutdown() {
            sweeper.interrupt();
        }

        public void onTaskStart() {
            if (SharedPaths.executor != null || isOnRay(conf)) ExecutorFiles.install(conf);
            Caller.enterTask(TaskContext.get().getLocalProperties());
            if (resized != null) ExecutorUse.tell(resized, Caller.mark(Caller.TAG));
            if (Caller.mark(CallerTimeZone.ZONE) != null) CallerTimeZone.install();
            if (!Caller.marksUnder(Caller.PROPERTY).isEmpty()) CallerProperties.install();
        }

        public void onTaskSucceeded() {
            Caller.marks.remove();
        }

        public void onTaskFailed(TaskFailedReason reason) {
            Caller.marks.remove();
            sweeper.expectOpenFiles();
        }
    }
}
