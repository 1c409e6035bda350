// Frees what applications leave in an executor that outlasts them.
package paceline;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.util.*;
import org.apache.spark.SparkEnv;
import org.apache.spark.api.plugin.PluginContext;
import org.apache.spark.api.python.PythonWorkerFactory;
import scala.collection.JavaConverters;

public class Sweeper extends Thread {
    static final long INTERVAL_MS = 1000;
    // Time for the rest of a failed job to stop, and for its files to be removed.
    static final long WATCH_AFTER_FAILURE_MS = 600000;

    // The executor's own handler would end the JVM.
    private static final Thread.UncaughtExceptionHandler IGNORE = new Thread.UncaughtExceptionHandler() {
        public void uncaughtException(Thread thread, Throwable error) {}
    };

    private final PluginContext context;
    private volatile long watchFilesUntil;
    private Set deletedFiles = new HashSet();

    Sweeper(PluginContext context) {
        super("executor sweeper");
        this.context = context;
        setDaemon(true);
        setUncaughtExceptionHandler(IGNORE);
    }

    void expectOpenFiles() {
        watchFilesUntil = System.currentTimeMillis() + WATCH_AFTER_FAILURE_MS;
    }

    public void run() {
        while (true) {
            try {
                Thread.sleep(INTERVAL_MS);
                dropEndedWorkers();
                if (System.currentTimeMillis() < watchFilesUntil) releaseDeletedFiles();
                closeFileSystems();
            } catch (InterruptedException ended) {
                return;
            } catch (Exception error) {
                error.printStackTrace();
            }
        }
    }

    // Spark keeps a factory and a thread for every Python environment that it has seen, and each attempt has one.
    static void dropEndedWorkers() {
        stopMonitors(dropIdleFactories());
    }

    private static Set dropIdleFactories() {
        SparkEnv env = SparkEnv.get();
        Set dropped = new HashSet();
        // Spark holds this lock for as long as it takes to make a worker.
        synchronized (env) {
            Object known = Fields.get(SparkEnv.class, env, "pythonWorkers");
            Map factories = JavaConverters.mutableMapAsJavaMap((scala.collection.mutable.Map) known);
            for (Object key : new ArrayList(factories.keySet())) {
                PythonWorkerFactory factory = (PythonWorkerFactory) factories.get(key);
                Process daemon = (Process) Fields.get(PythonWorkerFactory.class, factory, "daemon");
                if (daemon == null || daemon.isAlive()) continue;
                factories.remove(key);
                factory.stop();
                dropped.add(factory);
            }
        }
        return dropped;
    }

    private static void stopMonitors(Set factories) {
        if (factories.isEmpty()) return;
        for (Object each : Thread.getAllStackTraces().keySet()) {
            Thread thread = (Thread) each;
            boolean monitors = thread.getClass().getName().endsWith("PythonWorkerFactory$MonitorThread");
            if (monitors && factories.contains(Fields.get(thread.getClass(), thread, "$outer"))) {
                thread.setUncaughtExceptionHandler(IGNORE);
                thread.interrupt();
            }
        }
    }

    // A writer that meets a full disk never closes its file, whose space is then held until it is collected.
    private void releaseDeletedFiles() {
        Set deleted = new HashSet();
        File[] descriptors = new File("/proc/self/fd").listFiles();
        for (File descriptor : descriptors == null ? new File[0] : descriptors) {
            try {
                String target = Files.readSymbolicLink(descriptor.toPath()).toString();
                if (target.endsWith(" (deleted)")) deleted.add(target);
            } catch (IOException closedMeanwhile) {
                continue;
            }
        }
        if (!deletedFiles.containsAll(deleted)) System.gc();
        deletedFiles = deleted;
    }

    private void closeFileSystems() throws Exception {
        CallerFileSystems.closeRetired();
        List tags = CallerFileSystems.tags();
        if (tags.isEmpty()) return;
        for (Object tag : (List) context.ask(tags)) CallerFileSystems.retire((String) tag);
    }
}
