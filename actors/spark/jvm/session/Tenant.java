// One attempt in the shared driver: the threads that serve it, its context and session, and how it ends.
package paceline;

import java.util.*;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.api.python.PythonAccumulatorV2;
import org.apache.spark.scheduler.TaskSetManager;
import org.apache.spark.sql.SparkSession;

public class Tenant {
    // Set only in the threads that serve the script itself, and not in those that they start.
    static final ThreadLocal SERVED = new ThreadLocal();
    static final String EXECUTOR_ENV = "spark.executorEnv.";
    static final String HADOOP = "spark.hadoop.";

    final String tag;
    final String name;
    final long pid;
    final int pool;
    final TenantLog log;
    final TenantGateway gateway;
    // The names of the applications that it comes after, directly or not.
    final List upstream = new java.util.concurrent.CopyOnWriteArrayList();
    final StageCounter stages = new StageCounter();
    volatile TenantContext context;
    volatile boolean evicted;

    private final Ports ports;
    private final AccumulatorUpdates updates = new AccumulatorUpdates();
    private final Properties marks = new Properties();
    // Each thread, with its local properties.
    private final Map threads = new ConcurrentHashMap();
    private final List servers = new ArrayList();
    private volatile TenantSqlState sqlState;
    private volatile SparkSession session;

    Tenant(String tag, String name, String folder, long pid, int pool, TenantLog log, TenantGateway gateway, Ports ports) throws Exception {
        this.tag = tag;
        this.name = name;
        this.pid = pid;
        this.pool = pool;
        this.log = log;
        this.gateway = gateway;
        this.ports = ports;
        marks.setProperty(Caller.TAG, tag);
        marks.setProperty(LocalFiles.FOLDER, folder);
        marks.setProperty("spark.scheduler.pool", "paceline-" + pool);
        startClean();
    }

    private void startClean() throws Exception {
        context = TenantContext.of(this);
        sqlState = TenantSqlState.of(this);
        session = sqlState.newSession();
    }

    // Marks the calling thread, which serves one thread of the script.
    public synchronized void enter() {
        if (evicted) throw new IllegalStateException(name + " has ended");
        SERVED.set(this);
        Thread.currentThread().setName("paceline " + tag);
        Properties local = context.getLocalProperties();
        local.putAll(marks);
        threads.put(Thread.currentThread(), local);
        SparkSession.setActiveSession(session);
        context.setJobGroup(null, name, true);
        context.clearJobTags();
        scala.Console$.MODULE$.setOutDirect(System.out);
    }

    // Sets a local property, or with null removes it, in all of its threads, now and later.
    public synchronized void mark(String key, String value) {
        List all = new ArrayList(threads.values());
        all.add(marks);
        all.add(context.getLocalProperties());
        for (Object each : all) {
            if (value == null) ((Properties) each).remove(key);
            else ((Properties) each).setProperty(key, value);
        }
    }

    // For a way in other than its gateway.
    public synchronized void closeAtEnd(java.io.Closeable server) throws java.io.IOException {
        if (evicted) server.close();
        else servers.add(server);
    }

    public void removeAtEnd(String folder) {
        TempFolders.add(tag, folder);
    }

    // Names between NULs.
    public void follow(String names) {
        upstream.addAll(Arrays.asList(names.split("\0")));
    }

    // Names and values between NULs.
    public void setVariables(String pairs) {
        String[] fields = pairs.split("\0", -1);
        for (int at = 1; at < fields.length; at += 2) mark(Caller.VARIABLE + fields[at - 1], fields[at]);
    }

    // As a JVM does that starts with this TZ. `offset` stands for a zone that Java does not know.
    public void followTimeZone(String variable, String offset) {
        String id = CallerTimeZone.named(variable);
        if (!CallerTimeZone.isGivenAsOption()) setTimeZone(id == null ? offset : id);
    }

    public void setTimeZone(String id) {
        CallerTimeZone.install();
        mark(CallerTimeZone.ZONE, id);
    }

    // Gives the value that it had.
    String setProperty(String key, String value) {
        CallerProperties.install();
        String before = System.getProperty(key);
        mark(Caller.PROPERTY + key, value);
        return before;
    }

    // What -D in spark.executor.extraJavaOptions does.
    public void setPropertyInTasks(String key, String value) {
        mark(Caller.IN_TASKS + Caller.PROPERTY + key, value);
        if (key.equals("user.timezone")) mark(Caller.IN_TASKS + CallerTimeZone.ZONE, value);
    }

    // A setting that the script starts its context with.
    public void configure(String key, String value) {
        context.conf().set(key, value);
        if (key.startsWith(HADOOP)) context.hadoopConfiguration().set(key.substring(HADOOP.length()), value);
        if (key.startsWith(EXECUTOR_ENV)) mark(Caller.IN_TASKS + Caller.VARIABLE + key.substring(EXECUTOR_ENV.length()), value);
        if (key.equals("spark.log.level")) context.setLogLevel(value);
        if (key.equals("spark.checkpoint.dir")) context.setCheckpointDir(value);
    }

    public JavaSparkContext context() {
        return new JavaSparkContext(context);
    }

    public SparkSession session() {
        return session;
    }

    public PythonAccumulatorV2 relay(PythonAccumulatorV2 toScript) {
        PythonAccumulatorV2 relay = updates.relay(toScript);
        context.register(relay);
        return relay;
    }

    public void awaitAccumulators() throws Exception {
        updates.await();
    }

    // What stop() means to one application: its work ends, and its next context starts clean.
    public void renew() throws Exception {
        stopWork();
        release();
        for (Object key : marks.stringPropertyNames()) {
            if (((String) key).startsWith(Caller.IN_TASKS)) mark((String) key, null);
        }
        startClean();
        enter();
    }

    // A fit between two jobs, or a write still being planned, has no job to cancel yet,
    // so this is repeated until its threads are gone.
    boolean evict(boolean interrupt) throws Exception {
        synchronized (this) {
            if (!evicted) gateway.close();
            evicted = true;
            for (Object each : servers) ((java.io.Closeable) each).close();
        }
        stopWork();
        boolean busy = hasRunningTasks();
        for (Object each : threads.keySet()) {
            Thread thread = (Thread) each;
            busy |= thread.isAlive();
            if (interrupt) thread.interrupt();
        }
        if (busy) return false;
        release();
        updates.close();
        CallerFileSystems.retire(tag);
        log.close();
        return true;
    }

    private void stopWork() throws Exception {
        context.cancelAllJobs();
        sqlState.stopStreams();
    }

    private void release() {
        sqlState.cacheManager().clearCache();
        context.release(ports.blocks());
    }

    private boolean hasRunningTasks() {
        for (Object stage : Tenants.runningStages()) {
            if (tag.equals(Tenants.ownerOf((TaskSetManager) stage))) return true;
        }
        return false;
    }
}
