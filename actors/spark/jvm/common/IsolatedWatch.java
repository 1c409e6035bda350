// Ends an isolated application's driver that waits too long for a master's executors, or whose executors do not see
// its paths. The files that it reads and writes are described in actors/runners/on_master.py.
package paceline;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.StandardOpenOption;
import org.apache.spark.SparkContext;

public class IsolatedWatch extends Thread {
    static final String ORDERS = "spark.paceline.watch";
    private static final long INTERVAL_MS = 500;
    private static final ObjectMapper JSON = new ObjectMapper();

    private final SparkContext context;
    private final JsonNode orders;
    volatile boolean contextIsUp;

    IsolatedWatch(SparkContext context) {
        super("isolated application's watch");
        setDaemon(true);
        this.context = context;
        try {
            orders = JSON.readTree(new File(context.conf().get(ORDERS)));
        } catch (IOException error) {
            throw new java.io.UncheckedIOException(error);
        }
    }

    String needs() {
        return orders.get("needs").asText();
    }

    public void run() {
        File queued = new File(orders.get("queued").asText());
        long since = System.nanoTime();
        try {
            for (; !context.isStopped(); Thread.sleep(INTERVAL_MS)) {
                double waited = (System.nanoTime() - since) / 1e9;
                if (!isWaiting()) {
                    since = System.nanoTime();
                    queued.delete();
                } else if (waited > orders.get("limit").asDouble()) {
                    fail(orders.get("given_up").asText());
                } else if (waited > orders.get("usual").asDouble()) {
                    queued.createNewFile();
                }
            }
        } catch (Exception error) {
            error.printStackTrace();
        }
    }

    private boolean isWaiting() {
        return !contextIsUp || (context.getExecutorIds().size() == 0 && context.statusTracker().getActiveJobIds().length > 0);
    }

    // No shutdown hook runs: the script must not go on, nor a job commit. The master drops a driver that has gone.
    synchronized void fail(String why) {
        System.err.println("paceline: " + why);
        try {
            String line = JSON.createArrayNode().add("error").add(why).toString() + "\n";
            File findings = new File(orders.get("findings").asText());
            Files.write(findings.toPath(), line.getBytes("UTF-8"), StandardOpenOption.CREATE, StandardOpenOption.APPEND);
        } catch (IOException error) {
            error.printStackTrace();
        }
        Runtime.getRuntime().halt(1);
    }
}
