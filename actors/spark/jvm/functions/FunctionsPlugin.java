// Starts an executor's GraalPy contexts beside its first tasks, where the session asks for that.
package paceline;

import java.util.Map;
import org.apache.spark.SparkConf;
import org.apache.spark.api.plugin.*;

public class FunctionsPlugin implements SparkPlugin {
    public DriverPlugin driverPlugin() {
        return null;
    }

    public ExecutorPlugin executorPlugin() {
        return new InExecutor();
    }

    public static class InExecutor implements ExecutorPlugin, Runnable {
        private SparkConf conf;

        public void init(PluginContext context, Map extraConf) {
            conf = context.conf();
            Thread starter = new Thread(this, "paceline functions starter");
            starter.setDaemon(true);
            starter.start();
        }

        public void run() {
            try {
                Interpreters.of(conf).prepare(conf.getInt("spark.paceline.functions.contexts", 0));
            } catch (HandOver reason) {
                System.err.println("paceline: " + reason.getMessage()); // each task will tell its own application
            }
        }
    }
}
