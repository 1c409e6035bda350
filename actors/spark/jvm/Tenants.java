// Keeps apart the applications that share one driver JVM. An attempt is a tenant, known by its tag.
// Spark's own Janino compiles this when the session starts, so users need no JDK. Hence no lambdas or generics.
package paceline;

import java.io.FileOutputStream;
import java.io.IOException;
import java.lang.reflect.Field;
import java.net.URI;
import java.util.*;
import java.util.concurrent.ConcurrentHashMap;
import java.util.zip.ZipEntry;
import java.util.zip.ZipOutputStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.LocalFileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkContext;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.rdd.RDDOperationScope;
import org.apache.spark.scheduler.TaskSchedulerImpl;
import org.apache.spark.scheduler.TaskSetManager;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.execution.CacheManager;
import org.apache.spark.sql.execution.CachedData;
import org.apache.spark.sql.streaming.StreamingQuery;
import org.codehaus.janino.SimpleCompiler;
import scala.collection.JavaConverters;

public class Tenants {
    static final String BINDING = "paceline";
    static final String TAG = "paceline.tenant";
    static final String FOLDER = "paceline.folder";
    static final ThreadLocal CURRENT = new ThreadLocal();
    static SparkContext context;

    private SparkSession root;
    private JavaSparkContext javaContext;
    private Configuration hadoopDefaults;
    private Bindings bindings;
    private final Map tenants = new ConcurrentHashMap();
    private final Map ports = new ConcurrentHashMap();
    private final Map extensions = new HashMap();
    private final Set ended = ConcurrentHashMap.newKeySet();

    public static class Tenant {
        String tag;
        String name;
        String folder;
        long pid;
        int pool;
        volatile SparkSession session;
        volatile boolean evicted;
        final Set threads = ConcurrentHashMap.newKeySet();
        final Set objects = ConcurrentHashMap.newKeySet();
    }

    // A memory port. `data` is a logical plan or, if Python has left its side of it, an RDD.
    public static class Port {
        String producer;
        long owner;
        RDD blocks;
        Object data;
        String pythonSide;

        public Object data() {
            return data;
        }

        public String pythonSide() {
            return pythonSide;
        }
    }

    // Another of Paceline's Java files, which not every session needs.
    public static class Extension {
        private final Map classes;
        private final Object instance;

        Extension(String name, String source) throws Exception {
            SimpleCompiler compiler = new SimpleCompiler();
            compiler.cook(source);
            classes = new HashMap(compiler.getBytecodes());
            instance = compiler.getClassLoader().loadClass("paceline." + name).newInstance();
        }

        public Object instance() {
            return instance;
        }

        public byte[] bytecode(String className) {
            return (byte[]) classes.get(className);
        }

        void sendToExecutors(String jar) throws IOException {
            ZipOutputStream zip = new ZipOutputStream(new FileOutputStream(jar));
            try {
                for (Object name : classes.keySet()) {
                    zip.putNextEntry(new ZipEntry(((String) name).replace('.', '/') + ".class"));
                    zip.write(bytecode((String) name));
                }
            } finally {
                zip.close();
            }
            context.addJar(jar);
        }
    }

    // py4j's table of objects, noting whose each is: a killed process frees none of its own.
    public static class Bindings extends ConcurrentHashMap {
        public Object put(Object id, Object value) {
            Tenant tenant = (Tenant) CURRENT.get();
            if (tenant != null) tenant.objects.add(id);
            return super.put(id, value);
        }

        public Object remove(Object id) {
            if (BINDING.equals(id)) return null;
            Tenant tenant = (Tenant) CURRENT.get();
            if (tenant != null) tenant.objects.remove(id);
            return super.remove(id);
        }
    }

    // Resolves relative paths in the calling application's folder, and lets an evicted one commit nothing.
    // Only the driver needs it: Spark qualifies every path before an executor sees it.
    public static class RawFiles extends RawLocalFileSystem {
        public Path getWorkingDirectory() {
            String folder = context.getLocalProperty(FOLDER);
            return folder == null ? super.getWorkingDirectory() : new Path("file", null, folder);
        }

        public boolean rename(Path from, Path to) throws IOException {
            refuseEvicted();
            return super.rename(from, to);
        }

        public boolean mkdirs(Path path) throws IOException {
            refuseEvicted();
            return super.mkdirs(path);
        }

        private void refuseEvicted() throws IOException {
            Tenant tenant = (Tenant) CURRENT.get();
            if (tenant != null && tenant.evicted) throw new IOException(tenant.name + " has ended");
        }
    }

    public static class Files extends LocalFileSystem {
        public Files() {
            super(new RawFiles());
        }

        // Closing would drop it from Hadoop's cache for every application.
        public void close() {}
    }

    public void install(SparkSession session, py4j.Gateway gateway) throws Exception {
        root = session;
        context = session.sparkContext();
        javaContext = new JavaSparkContext(context);
        hadoopDefaults = new Configuration(context.hadoopConfiguration());
        bindings = new Bindings();
        bindings.putAll(gateway.getBindings());
        bindings.put(BINDING, this);
        field(py4j.Gateway.class, "bindings").set(gateway, bindings);
        installFiles();
    }

    private void installFiles() throws IOException {
        Configuration conf = new Configuration(hadoopDefaults);
        conf.setClassLoader(Files.class.getClassLoader());
        conf.set("fs.file.impl", Files.class.getName());
        URI local = URI.create("file:///");
        FileSystem cached = FileSystem.get(local, conf);
        if (!(cached instanceof Files)) {
            cached.close();
            FileSystem.get(local, conf);
        }
    }

    public JavaSparkContext context() {
        return javaContext;
    }

    public void admit(String tag, String name, String folder, long pid) throws IOException {
        Tenant tenant = new Tenant();
        tenant.tag = tag;
        tenant.name = name;
        tenant.folder = folder;
        tenant.pid = pid;
        tenant.session = newSession(tag);
        register(tenant);
    }

    private synchronized void register(Tenant tenant) throws IOException {
        if (ended.contains(tenant.tag)) throw new IllegalStateException(tenant.name + " has ended");
        installFiles();
        // Spark never forgets a pool, so their names are used again.
        BitSet taken = new BitSet();
        for (Object other : tenants.values()) taken.set(((Tenant) other).pool);
        tenant.pool = taken.nextClearBit(0);
        tenants.put(tenant.tag, tenant);
    }

    private SparkSession newSession(String tag) {
        SparkSession session = root.newSession();
        session.conf().set(TAG, tag);
        return session;
    }

    // Marks the calling thread, which serves one thread of the script.
    public synchronized void enter(String tag) {
        Tenant tenant = (Tenant) tenants.get(tag);
        if (tenant == null || tenant.evicted) throw new IllegalStateException("the application has ended");
        CURRENT.set(tenant);
        tenant.threads.add(Thread.currentThread());
        Thread.currentThread().setName("paceline " + tag);
        SparkSession.setActiveSession(tenant.session);
        context.setJobGroup(tag, tenant.name, true);
        context.addJobTag(tag);
        context.setLocalProperty(TAG, tag);
        context.setLocalProperty(FOLDER, tenant.folder);
        context.setLocalProperty("spark.scheduler.pool", "paceline-" + tenant.pool);
        context.setLocalProperty("spark.rdd.scope", "{\"id\":\"" + tag + "\",\"name\":\"" + tag + "\"}");
    }

    public SparkSession session(String tag) {
        return ((Tenant) tenants.get(tag)).session;
    }

    // What stop() means to one application: its work ends, and its next session starts clean.
    public void renew(String tag) throws Exception {
        Tenant tenant = (Tenant) tenants.get(tag);
        stopWork(tenant);
        uncacheFrames(tag);
        unpersistRdds(tag);
        tenant.session = newSession(tag);
        enter(tag);
    }

    // One round of ending a tenant; true once nothing of it is left. A fit between two jobs, or a write
    // still being planned, has no job to cancel yet, so this is repeated until its threads are gone.
    public boolean evict(String tag, boolean interrupt) throws Exception {
        Tenant tenant = markEvicted(tag);
        if (tenant == null) return true;
        stopWork(tenant);
        boolean busy = hasRunningTasks(tag);
        for (Object each : tenant.threads) {
            Thread thread = (Thread) each;
            busy |= thread.isAlive();
            if (interrupt) thread.interrupt();
        }
        if (busy) return false;
        uncacheFrames(tag);
        unpersistRdds(tag);
        for (Object id : tenant.objects) bindings.remove(id);
        withdrawFiles(tag);
        forget(tag);
        return true;
    }

    // Otherwise every executor that ever starts would fetch them.
    private void withdrawFiles(String tag) {
        for (Object port : ports.values()) {
            if (tag.equals(((Port) port).producer)) return; // a lost partition would need them
        }
        for (Object each : JavaConverters.asJavaIterable(context.addedFiles().values())) {
            Map files = JavaConverters.mutableMapAsJavaMap((scala.collection.mutable.Map) each);
            for (Object uri : new ArrayList(files.keySet())) {
                if (((String) uri).contains(tag)) files.remove(uri);
            }
        }
    }

    private synchronized Tenant markEvicted(String tag) {
        ended.add(tag);
        Tenant tenant = (Tenant) tenants.get(tag);
        if (tenant != null) tenant.evicted = true;
        return tenant;
    }

    // What cannot be private is at least put back whenever no application is running.
    private synchronized void forget(String tag) {
        if (tenants.remove(tag) == null || !tenants.isEmpty()) return;
        Configuration hadoop = context.hadoopConfiguration();
        for (Object each : hadoop) {
            String key = (String) ((Map.Entry) each).getKey();
            if (hadoopDefaults.getRaw(key) == null && isSetByCode(hadoop, key)) hadoop.unset(key);
        }
        for (Object each : hadoopDefaults) {
            Map.Entry entry = (Map.Entry) each;
            String key = (String) entry.getKey();
            if (!entry.getValue().equals(hadoop.getRaw(key))) hadoop.set(key, (String) entry.getValue());
        }
        context.checkpointDir_$eq(scala.Option.empty());
    }

    private static boolean isSetByCode(Configuration conf, String key) {
        String[] sources = conf.getPropertySources(key);
        return sources != null && !sources[sources.length - 1].endsWith(".xml");
    }

    private void stopWork(Tenant tenant) throws Exception {
        context.cancelJobsWithTag(tenant.tag);
        for (StreamingQuery query : tenant.session.streams().active()) query.stop();
    }

    private boolean hasRunningTasks(String tag) {
        for (Object stage : runningStages()) {
            if (tag.equals(ownerOf((TaskSetManager) stage))) return true;
        }
        return false;
    }

    private static Set runningStages() {
        return new HashSet(((TaskSchedulerImpl) context.taskScheduler()).taskIdToTaskSetManager().values());
    }

    private static String ownerOf(TaskSetManager stage) {
        Properties properties = stage.taskSet().properties();
        return properties == null ? null : properties.getProperty(TAG);
    }

    public void uncacheFrames(String tag) throws Exception {
        for (Object each : cachedFrames()) {
            CachedData cached = (CachedData) each;
            String owner = cached.cachedRepresentation().cacheBuilder().cachedPlan().conf().getConfString(TAG, "");
            // What `refresh` has cached again has lost its owner's mark.
            if (tag.equals(owner) || !tenants.containsKey(owner)) {
                root.sharedState().cacheManager().uncacheQuery(root, cached.plan(), false, false);
            }
        }
    }

    private void unpersistRdds(String tag) throws Exception {
        // This tenant may have been the one to compute another's cached DataFrame.
        Set spared = new HashSet();
        for (Object port : ports.values()) spared.add(((Port) port).blocks);
        for (Object each : cachedFrames()) {
            Object builder = ((CachedData) each).cachedRepresentation().cacheBuilder();
            spared.add(field(builder.getClass(), "_cachedColumnBuffers").get(builder));
        }
        for (Object each : JavaConverters.asJavaIterable(context.getPersistentRDDs().values())) {
            RDD rdd = (RDD) each;
            if (rdd.scope().isEmpty() || spared.contains(rdd)) continue;
            Object outermost = JavaConverters.seqAsJavaList(((RDDOperationScope) rdd.scope().get()).getAllScopes()).get(0);
            if (tag.equals(((RDDOperationScope) outermost).id())) rdd.unpersist(false);
        }
    }

    private List cachedFrames() throws Exception {
        Object cached = field(CacheManager.class, "cachedData").get(root.sharedState().cacheManager());
        return JavaConverters.seqAsJavaList((scala.collection.Seq) cached);
    }

    public void refresh(String path) throws Exception {
        if (!cachedFrames().isEmpty()) root.catalog().refreshByPath(path);
    }

    public void hold(String key, String producer, long owner, RDD blocks, Object data, String pythonSide) {
        Port port = new Port();
        port.producer = producer;
        port.owner = owner;
        port.blocks = blocks;
        port.data = data;
        port.pythonSide = pythonSide;
        release((Port) ports.put(key, port));
    }

    public Port port(String key) {
        return (Port) ports.get(key);
    }

    public void free(String key) {
        release((Port) ports.remove(key));
    }

    private void release(Port port) {
        if (port == null) return;
        for (Object other : ports.values()) {
            if (((Port) other).blocks == port.blocks) return;
        }
        port.blocks.unpersist(false);
        if (!tenants.containsKey(port.producer)) withdrawFiles(port.producer);
    }

    // The context has one checkpoint folder, which an RDD reads only as it is marked.
    public synchronized void checkpoint(RDD blocks, String folder) {
        scala.Option before = context.checkpointDir();
        context.checkpointDir_$eq(scala.Option.apply(folder));
        try {
            blocks.checkpoint();
        } finally {
            context.checkpointDir_$eq(before);
        }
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

    // "pid name" for each tenant and each memory port, a line each.
    public String owners() {
        StringBuilder lines = new StringBuilder();
        for (Object each : tenants.values()) {
            lines.append(((Tenant) each).pid).append(' ').append(((Tenant) each).tag).append('\n');
        }
        for (Object each : ports.entrySet()) {
            Map.Entry port = (Map.Entry) each;
            lines.append(((Port) port.getValue()).owner).append(' ').append(port.getKey()).append('\n');
        }
        return lines.toString();
    }

    // "tag done total" for each stage that has a task running, a line each.
    public String progress() {
        StringBuilder lines = new StringBuilder();
        for (Object each : runningStages()) {
            TaskSetManager stage = (TaskSetManager) each;
            lines.append(ownerOf(stage) + " " + stage.tasksSuccessful() + " " + stage.numTasks() + "\n");
        }
        return lines.toString();
    }

    // Keys and values between NULs: one call, where py4j would make three for each setting.
    public String settings(SparkConf conf) {
        StringBuilder text = new StringBuilder();
        for (scala.Tuple2 each : conf.getAll()) text.append(each._1()).append('\0').append(each._2()).append('\0');
        return text.toString();
    }

    public int executors() {
        return context.isStopped() ? -1 : context.getExecutorIds().size();
    }

    private static Field field(Class type, String name) throws NoSuchFieldException {
        Field field = type.getDeclaredField(name);
        field.setAccessible(true);
        return field;
    }
}
