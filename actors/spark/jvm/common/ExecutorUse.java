// Which applications have run a task on each executor, and so may have shuffle files or cached data there.
// An executor tells the driver before the first such task begins. Until it has its answer, it counts as busy.
package paceline;

import java.util.*;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.spark.api.plugin.PluginContext;

public class ExecutorUse {
    // The cores of the largest session. Set only where the size may change.
    static final String MOST_CORES = "spark.paceline.mostCores";
    private static final int MOST_REMEMBERED = 1000;
    // In the driver: the executors of each application, by its tag.
    private static final Map USED = new HashMap();
    // In an executor: the tags that it has told of.
    private static final Map TOLD = new ConcurrentHashMap();

    static void tell(PluginContext executor, String tag) {
        if (tag == null || TOLD.containsKey(tag)) return;
        try {
            executor.ask(new String[] {tag, executor.executorID()});
        } catch (Exception error) {
            throw new IllegalStateException(error);
        }
        if (TOLD.size() >= MOST_REMEMBERED) TOLD.clear();
        TOLD.put(tag, tag);
    }

    static synchronized Boolean hear(String[] tagAndExecutor) {
        USED.keySet().retainAll(Caller.running);
        if (!USED.containsKey(tagAndExecutor[0])) USED.put(tagAndExecutor[0], new HashSet());
        return Boolean.valueOf(((Set) USED.get(tagAndExecutor[0])).add(tagAndExecutor[1]));
    }

    // Holds good for as long as the caller holds this class's lock.
    static synchronized Set byRunningApplications() {
        USED.keySet().retainAll(Caller.running);
        Set executors = new HashSet();
        for (Object each : USED.values()) executors.addAll((Set) each);
        return executors;
    }
}
