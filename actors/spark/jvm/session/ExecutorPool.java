// The executors of a session whose size may change. Each run has a wish, and the largest counts.
package paceline;

import java.util.*;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.spark.SparkContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.scheduler.TaskSchedulerImpl;
import org.apache.spark.scheduler.cluster.CoarseGrainedSchedulerBackend;
import org.apache.spark.storage.RDDBlockId;
import org.apache.spark.storage.StorageStatus;
import scala.collection.JavaConverters;

public class ExecutorPool {
    private static final String WISH = "size-for-";

    private final SparkContext context;
    private final CoarseGrainedSchedulerBackend backend;
    private final Ports ports;
    private final Map wishes = new ConcurrentHashMap();
    private final int initial;
    private int requested;

    ExecutorPool(SparkContext context, Ports ports) {
        this.context = context;
        this.backend = (CoarseGrainedSchedulerBackend) context.schedulerBackend();
        this.ports = ports;
        requested = initial = context.conf().getInt("spark.executor.instances", 1);
        // A standalone master needed it at the start. From here on, it would only forbid barrier stages.
        context.conf().set("spark.dynamicAllocation.enabled", "false");
    }

    void wish(long pid, int executors) {
        wishes.put(WISH + pid, Integer.valueOf(executors));
    }

    void forget(String wish) {
        wishes.remove(wish);
    }

    String owners() {
        StringBuilder lines = new StringBuilder();
        for (Object each : wishes.keySet()) lines.append(((String) each).substring(WISH.length()) + " " + each + "\n");
        return lines.toString();
    }

    int wanted() {
        List all = new ArrayList(wishes.values());
        return all.isEmpty() ? initial : ((Integer) Collections.max(all)).intValue();
    }

    // Without those that are on their way out.
    List active() {
        List active = new ArrayList();
        for (Object each : JavaConverters.seqAsJavaList(context.getExecutorIds())) {
            if (backend.isExecutorActive((String) each)) active.add(each);
        }
        return active;
    }

    // A master is told the total, and keeps to it. RayDP is not: see actors/spark/driver/growth.py.
    synchronized void adjust() {
        int wanted = wanted();
        if (wanted != requested && !SessionPlugin.isOnRay(context.conf()) && request(wanted)) requested = wanted;
        int surplus = active().size() - wanted;
        if (surplus > 0) release(surplus);
    }

    boolean request(int total) {
        return context.requestTotalExecutors(total, 0, scala.collection.immutable.Map$.MODULE$.empty());
    }

    // Only those that hold nothing which is needed. The others are looked at again later.
    private void release(int surplus) {
        synchronized (ExecutorUse.class) {
            // In this order, since an application holds its ports before it ends.
            List spare = active();
            spare.removeAll(ExecutorUse.byRunningApplications());
            if (!spare.isEmpty()) spare.removeAll(withMemoryPorts());
            List chosen = new ArrayList();
            for (Object each : spare) {
                boolean isBusy = ((TaskSchedulerImpl) context.taskScheduler()).isExecutorBusy((String) each);
                if (!isBusy && chosen.size() < surplus) chosen.add(each);
            }
            if (!chosen.isEmpty()) backend.killExecutors(JavaConverters.asScalaBuffer(chosen).toList(), false, false, false);
        }
    }

    private Set withMemoryPorts() {
        Set held = new HashSet(), executors = new HashSet();
        for (Object each : ports.blocks()) held.add(Integer.valueOf(((RDD) each).id()));
        if (held.isEmpty()) return executors;
        for (StorageStatus status : context.env().blockManager().master().getStorageStatus()) {
            for (Object block : JavaConverters.mapAsJavaMap(status.rddBlocks()).keySet()) {
                if (held.contains(Integer.valueOf(((RDDBlockId) block).rddId()))) executors.add(status.blockManagerId().executorId());
            }
        }
        return executors;
    }
}
