// How far one tenant has come, through all its Spark jobs. A skipped stage is never submitted, and is not counted.
package paceline;

import java.util.*;
import org.apache.spark.scheduler.*;

public class StageCounter {
    static final int MOST_NAMED = 4096;

    // The finished and total tasks of each running stage, by its id.
    private final Map running = new HashMap();
    private final StringBuilder places = new StringBuilder();
    private int ended;
    private long busySince;
    private long busyBefore;
    private long busyAtLastMove;

    synchronized void begin(StageInfo stage) {
        if (running.isEmpty()) busySince = System.nanoTime();
        running.put(Integer.valueOf(stage.stageId()), new int[] {0, Math.max(stage.numTasks(), 1)});
        // A name is like "count at /folder/script.py:12", and the folder may differ from run to run.
        int place = stage.name().replaceAll("/.*/", "").hashCode() + 37 * stage.rddInfos().size();
        if (places.length() < 2 * MOST_NAMED) places.append(Integer.toHexString(256 + (place & 255)).substring(1));
    }

    synchronized void countTask(int stage) {
        int[] tasks = (int[]) running.get(Integer.valueOf(stage));
        if (tasks == null || tasks[0] == tasks[1]) return;
        tasks[0] += 1;
        busyAtLastMove = busyBefore + System.nanoTime() - busySince;
    }

    synchronized void end(int stage) {
        if (running.remove(Integer.valueOf(stage)) == null) return;
        ended += 1;
        busyAtLastMove = busyBefore + System.nanoTime() - busySince;
        if (running.isEmpty()) busyBefore = busyAtLastMove;
    }

    // "done total position nanoseconds places"
    synchronized String describe() {
        int done = 0;
        int total = 0;
        double position = ended;
        for (Object each : running.values()) {
            int[] tasks = (int[]) each;
            done += tasks[0];
            total += tasks[1];
            position += (double) tasks[0] / tasks[1];
        }
        return done + " " + total + " " + position + " " + busyAtLastMove + " " + places;
    }

    // Spark calls a listener from one thread.
    public static class Listener extends SparkListener {
        public void onStageSubmitted(SparkListenerStageSubmitted event) {
            String tag = event.properties() == null ? null : event.properties().getProperty(Caller.TAG);
            Tenant tenant = tag == null ? null : (Tenant) Tenants.RUNNING.get(tag);
            // A stage that is run again, for a lost shuffle file, gets the tenant no further.
            if (tenant != null && event.stageInfo().attemptNumber() == 0) tenant.stages.begin(event.stageInfo());
        }

        public void onTaskEnd(SparkListenerTaskEnd event) {
            if (!event.taskInfo().successful()) return;
            for (Object each : Tenants.RUNNING.values()) ((Tenant) each).stages.countTask(event.stageId());
        }

        public void onStageCompleted(SparkListenerStageCompleted event) {
            for (Object each : Tenants.RUNNING.values()) ((Tenant) each).stages.end(event.stageInfo().stageId());
        }
    }
}
