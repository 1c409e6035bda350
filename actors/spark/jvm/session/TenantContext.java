// One application's SparkContext. It shares the real one's scheduler and executors, and has its own settings,
// Hadoop configuration, checkpoint folder, persisted RDDs, listeners, and names of job groups and tags.
package paceline;

import java.util.*;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.hadoop.conf.Configuration;
import org.apache.logging.log4j.Level;
import org.apache.spark.SparkContext;
import org.apache.spark.SparkStatusTracker;
import org.apache.spark.rdd.RDD;
import org.apache.spark.scheduler.SparkListenerInterface;
import org.sparkproject.guava.collect.MapMaker;
import scala.collection.JavaConverters;

public class TenantContext extends Versioned.Context {
    static final String GROUP = "spark.jobGroup.id";
    static final String TAGS = "spark.job.tags";
    private static final AtomicLong MADE = new AtomicLong();

    private String tag;
    private TenantLog log;
    private List listeners;

    // Never run: it would start a second Spark.
    private TenantContext() {}

    static TenantContext of(Tenant tenant) throws Exception {
        TenantContext own = (TenantContext) Fields.copyAs(TenantContext.class, Tenants.context);
        own.tag = tenant.tag;
        own.log = tenant.log;
        own.listeners = new CopyOnWriteArrayList();
        own.replace("_conf", Tenants.context.getConf());
        own.replace("_hadoopConfiguration", new Configuration(Tenants.hadoopDefaults));
        own.replace("persistentRdds", JavaConverters.mapAsScalaConcurrentMap(new MapMaker().weakValues().makeMap()));
        own.replace("_statusTracker", new Status(own));
        // Scripts name folders and runs after these.
        own.replace("_applicationId", Tenants.context.applicationId() + "_" + MADE.incrementAndGet());
        own.replace("startTime", Long.valueOf(System.currentTimeMillis()));
        own.conf().set("spark.app.id", own.applicationId());
        own.conf().set("spark.app.startTime", String.valueOf(own.startTime()));
        return own;
    }

    private void replace(String field, Object value) {
        Fields.set(SparkContext.class, this, field, value);
    }

    void release(Set spared) {
        for (Object each : JavaConverters.asJavaIterable(getPersistentRDDs().values())) {
            if (!spared.contains(each)) ((RDD) each).unpersist(false);
        }
        for (Object each : listeners) removeSparkListener((SparkListenerInterface) each);
    }

    // The scheduler knows a group or a job tag by this name, and the application's jobs as a whole by its own tag.
    String qualify(String name) {
        return name == null ? owner() : owner() + "/" + name;
    }

    // An RDD that a library has kept, as Delta keeps a table's state, brings its first application's context along.
    private String owner() {
        String caller = Caller.mark(Caller.TAG);
        return caller == null ? tag : caller;
    }

    public void setLocalProperty(String key, String value) {
        if (GROUP.equals(key)) value = qualify(value);
        if (TAGS.equals(key)) value = value == null ? owner() : owner() + "," + qualify(value.replace(",", "," + qualify("")));
        super.setLocalProperty(key, value);
    }

    public String getLocalProperty(String key) {
        String value = super.getLocalProperty(key);
        if (value == null || !(GROUP.equals(key) || TAGS.equals(key))) return value;
        String owner = owner();
        if (value.equals(owner)) return null;
        return (value.startsWith(owner + ",") ? value.substring(owner.length() + 1) : value).replace(qualify(""), "");
    }

    public void cancelAllJobs() { cancelJobsWithPlainTag(tag); }
    public void stop(int exitCode) { cancelAllJobs(); }

    public void addJar(String path) { super.addJar(AddedCode.admit(path, true)); }
    public void addFile(String path, boolean recursive) { super.addFile(AddedCode.admit(path, false), recursive); }
    public void addFile(String path) { addFile(path, false); }

    public scala.Option uiWebUrl() {
        return scala.Option.apply(UiFilter.address(Tenants.context));
    }

    // Where the session may grow, a job is divided for the largest, so that it can use executors that come later.
    public int defaultParallelism() {
        int cores = Math.max(super.defaultParallelism(), conf().getInt(ExecutorUse.MOST_CORES, 0));
        return conf().getInt("spark.default.parallelism", cores);
    }

    public void setLogLevel(String level) {
        log.setLevel("", Level.valueOf(level));
    }

    public void addSparkListener(SparkListenerInterface listener) {
        listeners.add(listener);
        super.addSparkListener(listener);
    }

    public static class Status extends SparkStatusTracker {
        private final TenantContext context;

        Status(TenantContext context) {
            super(context, context.statusStore());
            this.context = context;
        }

        public int[] getJobIdsForGroup(String group) { return super.getJobIdsForGroup(context.qualify(group)); }
        public int[] getJobIdsForTag(String name) { return super.getJobIdsForTag(context.qualify(name)); }

        public int[] getActiveJobIds() {
            return common(super.getActiveJobIds(), getJobIdsForTag(null));
        }

        public int[] getActiveStageIds() {
            int[] own = new int[0];
            for (int job : getActiveJobIds()) {
                scala.Option info = getJobInfo(job);
                if (info.isEmpty()) continue;
                own = org.apache.commons.lang3.ArrayUtils.addAll(own, ((org.apache.spark.SparkJobInfo) info.get()).stageIds());
            }
            return common(super.getActiveStageIds(), own);
        }

        private static int[] common(int[] ids, int[] wanted) {
            int count = 0;
            for (int id : ids) {
                if (org.apache.commons.lang3.ArrayUtils.contains(wanted, id)) ids[count++] = id;
            }
            return Arrays.copyOf(ids, count);
        }
    }
}
