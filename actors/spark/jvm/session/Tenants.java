// The applications that share one driver JVM. An attempt is a tenant, known by its tag. This is py4j's entry point.
// Spark's own Janino compiles these files when the session starts, so users need no JDK. Hence no lambdas or generics.
package paceline;

import java.util.*;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.hadoop.conf.Configuration;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkContext;
import org.apache.spark.scheduler.TaskSchedulerImpl;
import org.apache.spark.scheduler.TaskSetManager;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.status.api.v1.ExecutorSummary;
import scala.collection.JavaConverters;

public class Tenants {
    static final long IDLE_MS = 3000;
    static final long SHUFFLE_BYTES_TO_COLLECT = 64L << 20;
    static final Map RUNNING = new ConcurrentHashMap();
    static SparkSession root;
    static SparkContext context;
    static Configuration hadoopDefaults;

    private final Map variables = new HashMap(System.getenv());
    private final Ports ports = new Ports();
    private final Map extensions = new HashMap();
    private final Set ended = new HashSet();
    private ExecutorPool pool; // null unless the size may change
    private String secret;
    private volatile long lastEnd;
    private long shuffledAtCollection;

    public void install(SparkSession session, py4j.Gateway gateway, String secret) throws Exception {
        this.secret = secret;
        root = session;
        context = session.sparkContext();
        session.sharedState(); // writes the warehouse's place into the context's settings
        hadoopDefaults = new Configuration(context.hadoopConfiguration());
        Caller.running = RUNNING.keySet();
        Caller.marks = context.localProperties();
        CallerEnvironment.install(new HashMap());
        CallerFileSystems.install();
        LocalFiles.install();
        TenantLog.install();
        WriteGuard.install(session);
        context.listenerBus().addToStatusQueue(new StageCounter.Listener());
        if (context.conf().contains(ExecutorUse.MOST_CORES)) pool = new ExecutorPool(context, ports);
        gateway.putObject(py4j.Protocol.ENTRY_POINT_OBJECT_ID, this);
    }

    // Null outside any application.
    static Tenant current() {
        String tag = Caller.mark(Caller.TAG);
        return tag == null ? null : (Tenant) RUNNING.get(tag);
    }

    // The port of the tenant's own gateway.
    public synchronized int admit(String tag, String name, String folder, String scratch, String log, String taskLogs, long pid) throws Exception {
        if (ended.contains(tag)) throw new IllegalStateException(name + " has ended");
        if (RUNNING.containsKey(tag)) return tenant(tag).gateway.port();
        LocalFiles.install();
        WriteGuard.begin(tag, scratch);
        // Spark never forgets a pool, so their names are used again.
        BitSet taken = new BitSet();
        for (Object other : RUNNING.values()) taken.set(((Tenant) other).pool);
        TenantGateway gateway = new TenantGateway(this, secret);
        RUNNING.put(tag, new Tenant(tag, name, folder, pid, taken.nextClearBit(0), new TenantLog(log, taskLogs), gateway, ports));
        return gateway.port();
    }

    public Tenant tenant(String tag) {
        return (Tenant) RUNNING.get(tag);
    }

    // One round of ending a tenant; true once nothing of it is left.
    public boolean evict(String tag, boolean interrupt) throws Exception {
        synchronized (this) {
            ended.add(tag);
        }
        Tenant tenant = tenant(tag);
        if (tenant == null) return true;
        if (!tenant.evict(interrupt)) return false;
        WriteGuard.end(tag);
        RUNNING.remove(tag);
        ports.withdrawFiles(tag);
        lastEnd = System.currentTimeMillis();
        return true;
    }

    // Frees what ended applications still hold.
    public void sweep() throws Exception {
        CallerFileSystems.closeRetired();
        TempFolders.removeRetired();
        Sweeper.dropEndedWorkers(); // Spark 4 plans Python data sources and table functions in workers of the driver
        collectGarbageIfIdle();
        if (pool != null) pool.adjust();
    }

    // Spark removes shuffle files and broadcasts only once the driver has collected their objects.
    private void collectGarbageIfIdle() {
        if (lastEnd == 0 || !RUNNING.isEmpty() || System.currentTimeMillis() - lastEnd < IDLE_MS) return;
        lastEnd = 0;
        long shuffled = 0;
        for (Object each : JavaConverters.seqAsJavaList(context.statusStore().executorList(false))) {
            shuffled += ((ExecutorSummary) each).totalShuffleWrite();
        }
        if (shuffled - shuffledAtCollection < SHUFFLE_BYTES_TO_COLLECT) return;
        shuffledAtCollection = shuffled;
        System.gc();
    }

    public Ports ports() {
        return ports;
    }

    public Extension extension(String name, String source, String jarForExecutors) throws Exception {
        synchronized (extensions) {
            if (!extensions.containsKey(name)) {
                Extension extension = new Extension(name, source);
                if (jarForExecutors != null) extension.sendToExecutors(jarForExecutors);
                extensions.put(name, extension);
            }
            return (Extension) extensions.get(name);
        }
    }

    public void free(String key) {
        ports.free(key);
        if (pool != null) pool.forget(key);
    }

    // "pid name" for each tenant, memory port and wish for a size, a line each.
    public String owners() {
        StringBuilder lines = new StringBuilder(ports.owners());
        if (pool != null) lines.append(pool.owners());
        for (Object each : RUNNING.values()) lines.append(((Tenant) each).pid + " " + ((Tenant) each).tag + "\n");
        return lines.toString();
    }

    // The tag of each tenant and how far it has come, a line each.
    public String progress() {
        StringBuilder lines = new StringBuilder();
        for (Object each : RUNNING.values()) lines.append(((Tenant) each).tag + " " + ((Tenant) each).stages.describe() + "\n");
        return lines.toString();
    }

    static Set runningStages() {
        return new HashSet(((TaskSchedulerImpl) context.taskScheduler()).taskIdToTaskSetManager().values());
    }

    static String ownerOf(TaskSetManager stage) {
        Properties properties = stage.taskSet().properties();
        return properties == null ? null : properties.getProperty(Caller.TAG);
    }

    // Keys and values between NULs: one call, where py4j would make three for each setting.
    public String settings(SparkConf conf) {
        StringBuilder text = new StringBuilder();
        for (scala.Tuple2 each : conf.getAll()) text.append(each._1()).append('\0').append(each._2()).append('\0');
        return text.toString();
    }

    // As this JVM was started with it.
    public String variable(String name) {
        return (String) variables.get(name);
    }

    public int executors() {
        if (context.isStopped()) return -1;
        return pool != null ? pool.active().size() : context.isLocal() ? 1 : context.getExecutorIds().size();
    }

    public void resize(long pid, int executors) {
        pool.wish(pid, executors);
        pool.adjust();
    }

    public int wantedExecutors() {
        return pool.wanted();
    }

    public boolean requestExecutors(int total) {
        return pool.request(total);
    }

    public String examineHosts(String needs) throws Exception {
        return HostExamination.run(context, needs);
    }
}
