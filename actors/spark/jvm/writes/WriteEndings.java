// Notes how each write to a staging path ended, since a script may swallow its error.
package paceline;

import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.apache.spark.SparkContext;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerEvent;
import org.apache.spark.sql.execution.ui.SparkListenerSQLExecutionEnd;

public class WriteEndings extends SparkListener {
    private static final long PATIENCE_SECONDS = 10;

    public static class Barrier implements SparkListenerEvent {
        final CountDownLatch reached = new CountDownLatch(1);

        public boolean logEvent() {
            return false;
        }
    }

    // In a queue of its own, where no script's listener can hold it up.
    static void listenTo(SparkContext context) {
        context.listenerBus().addToQueue(new WriteEndings(), "paceline");
    }

    // Until all that has happened is noted. A write with no noted ending is judged by the files that it left.
    static void await(SparkContext context) throws InterruptedException {
        Barrier barrier = new Barrier();
        context.listenerBus().post(barrier);
        if (!context.isStopped()) barrier.reached.await(PATIENCE_SECONDS, TimeUnit.SECONDS);
    }

    public void onOtherEvent(SparkListenerEvent event) {
        if (event instanceof Barrier) ((Barrier) event).reached.countDown();
        if (!(event instanceof SparkListenerSQLExecutionEnd)) return;
        SparkListenerSQLExecutionEnd end = (SparkListenerSQLExecutionEnd) event;
        String path = end.qe() == null ? null : WriteGuard.pathOf(end.qe().logical());
        if (path == null) return;
        for (Object each : WriteGuard.ATTEMPTS.values()) {
            GuardedAttempt attempt = (GuardedAttempt) each;
            if (attempt.stagingIn(path) != null) attempt.note(end.executionFailure().isDefined() ? "failed" : "finished", path);
        }
    }
}
