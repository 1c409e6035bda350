// Spark keeps a factory and a thread for every Python environment that an executor has ever seen, and each
// attempt has its own. This ends those whose daemon has gone. Compiled by Janino, and sent to the executors.
package paceline;

import java.lang.reflect.Field;
import java.util.*;
import org.apache.spark.SparkEnv;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.api.java.function.VoidFunction;
import org.apache.spark.api.python.PythonWorkerFactory;
import scala.collection.JavaConverters;

public class Sweeper implements VoidFunction, Runnable, Thread.UncaughtExceptionHandler {
    static final long INTERVAL_MS = 2000;
    private static boolean started;

    // Does not wait: the tasks take their turn with the applications'.
    public void spread(JavaSparkContext context, int tasks) {
        context.setJobDescription("paceline: housekeeping");
        context.parallelize(Collections.nCopies(tasks, ""), tasks).foreachPartitionAsync(this);
    }

    public void call(Object partition) {
        synchronized (Sweeper.class) {
            if (started) return;
            started = true;
        }
        Thread thread = new Thread(this, "paceline sweeper");
        thread.setDaemon(true);
        thread.setUncaughtExceptionHandler(this);
        thread.start();
    }

    public void run() {
        try {
            while (true) {
                Thread.sleep(INTERVAL_MS);
                stopMonitors(dropIdleFactories());
            }
        } catch (Exception error) {
            error.printStackTrace();
        }
    }

    // The executor's own handler would end the JVM.
    public void uncaughtException(Thread thread, Throwable error) {}

    private static Set dropIdleFactories() throws Exception {
        SparkEnv env = SparkEnv.get();
        Set dropped = new HashSet();
        // Spark holds this lock for as long as it takes to make a worker.
        synchronized (env) {
            Map factories = JavaConverters.mutableMapAsJavaMap((scala.collection.mutable.Map) read(env, "pythonWorkers"));
            for (Object key : new ArrayList(factories.keySet())) {
                PythonWorkerFactory factory = (PythonWorkerFactory) factories.get(key);
                Process daemon = (Process) read(factory, "daemon");
                if (daemon == null || daemon.isAlive()) continue;
                factories.remove(key);
                factory.stop();
                dropped.add(factory);
            }
        }
        return dropped;
    }

    private void stopMonitors(Set factories) throws Exception {
        if (factories.isEmpty()) return;
        for (Object each : Thread.getAllStackTraces().keySet()) {
            Thread thread = (Thread) each;
            boolean monitors = thread.getClass().getName().endsWith("PythonWorkerFactory$MonitorThread");
            if (monitors && factories.contains(read(thread, "$outer"))) {
                thread.setUncaughtExceptionHandler(this);
                thread.interrupt();
            }
        }
    }

    private static Object read(Object owner, String name) throws Exception {
        Field field = owner.getClass().getDeclaredField(name);
        field.setAccessible(true);
        return field.get(owner);
    }
}
