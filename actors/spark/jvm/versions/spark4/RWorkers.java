// Gives each application its own R daemon on an executor. Spark has one for the whole JVM, and asks it for a
// worker by writing a port's number to a stream. This is that stream, and it passes the number to the caller's.
package paceline;

import java.io.*;
import java.util.*;
import org.apache.spark.SparkConf;
import org.apache.spark.TaskContext;
import org.apache.spark.api.r.BaseRRunner$;

public class RWorkers extends ByteArrayOutputStream {
    // The mark that actors/spark/r/session.py sets.
    static final String ORDERS = "paceline.r";

    private final Map daemons = new java.util.concurrent.ConcurrentHashMap();
    private final RInputWatch watch = new RInputWatch(this);

    static void install(SparkConf conf) {
        conf.set("spark.sparkr.use.daemon", "true");
        Fields.set(BaseRRunner$.class, BaseRRunner$.MODULE$, "daemonChannel", new DataOutputStream(new RWorkers()));
    }

    // Spark holds its own lock here. After an IOException it would drop this stream.
    public void flush() {
        byte[] port = toByteArray();
        reset();
        String orders = Caller.mark(ORDERS);
        if (orders == null) throw new IllegalStateException("R functions run only in an application whose path is a .R file.");
        watch.install();
        try {
            RDaemon daemon = daemonFor(orders, TaskContext.get());
            daemon.fork(port);
            Fields.set(BaseRRunner$.class, BaseRRunner$.MODULE$, "errThread", daemon.output);
        } catch (Exception error) {
            throw new IllegalStateException(error.getMessage(), error);
        }
    }

    void fail(TaskContext task, Throwable error) {
        for (Object each : daemons.values()) ((RDaemon) each).fail(task, error);
    }

    private RDaemon daemonFor(String orders, TaskContext task) throws Exception {
        for (Iterator each = daemons.values().iterator(); each.hasNext();) {
            if (!((RDaemon) each.next()).isAlive()) each.remove();
        }
        // A script that starts a second session may give its executors other variables.
        Map variables = new HashMap(System.getenv());
        List key = Arrays.asList(new Object[] {orders, variables});
        RDaemon daemon = (RDaemon) daemons.get(key);
        if (daemon != null && daemon.accept(task)) return daemon;
        daemon = new RDaemon(orders, variables, task);
        daemon.start();
        daemons.put(key, daemon);
        return daemon;
    }
}
