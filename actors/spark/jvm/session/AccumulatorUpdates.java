// Hands accumulator updates to a script on a thread of their own. Spark does it on the scheduler's one thread
// and waits for the answer, so a script that froze would stall every application.
package paceline;

import java.util.concurrent.*;
import org.apache.spark.api.python.PythonAccumulatorV2;
import org.apache.spark.util.AccumulatorV2;

public class AccumulatorUpdates {
    private final ExecutorService sender = new ThreadPoolExecutor(
        0, 1, 10L, TimeUnit.SECONDS, new LinkedBlockingQueue(), new ThreadPoolExecutor.DiscardPolicy());

    PythonAccumulatorV2 relay(PythonAccumulatorV2 toScript) {
        return new Relay(toScript, sender);
    }

    // Returns once the script has been given the updates of every task that has finished.
    void await() throws Exception {
        sender.submit(new Runnable() {
            public void run() {}
        }).get();
    }

    void close() {
        sender.shutdownNow();
    }

    // Tasks are sent a plain PythonAccumulatorV2 in its place.
    public static class Relay extends PythonAccumulatorV2 {
        final PythonAccumulatorV2 toScript;
        private final ExecutorService sender;

        Relay(PythonAccumulatorV2 toScript, ExecutorService sender) {
            super("localhost", 0, "");
            this.toScript = toScript;
            this.sender = sender;
        }

        public void merge(final AccumulatorV2 update) {
            if (update.isZero()) return;
            sender.submit(new Runnable() {
                public void run() {
                    Relay.this.toScript.merge(update);
                }
            });
        }
    }
}
