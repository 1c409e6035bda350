// Fails a task whose rows could not all be sent to R. Spark only logs that and closes the socket, so R takes the
// rows that it has for the whole partition, and the task succeeds. The log is the one place to learn of it in time.
package paceline;

import org.apache.logging.log4j.Level;
import org.apache.logging.log4j.LogManager;
import org.apache.logging.log4j.Marker;
import org.apache.logging.log4j.core.Filter;
import org.apache.logging.log4j.core.Logger;
import org.apache.logging.log4j.core.LoggerContext;
import org.apache.logging.log4j.core.config.Configuration;
import org.apache.logging.log4j.core.filter.AbstractFilter;
import org.apache.logging.log4j.message.Message;
import org.apache.spark.TaskContext;

public class RInputWatch extends AbstractFilter {
    private final RWorkers workers;
    private Configuration watched;

    RInputWatch(RWorkers workers) {
        this.workers = workers;
    }

    // Again if log4j has been given another configuration.
    void install() {
        Configuration current = ((LoggerContext) LogManager.getContext(false)).getConfiguration();
        if (current != watched) current.addFilter(this);
        watched = current;
    }

    // It accepts the line, since Spark first asks whether errors are logged at all.
    private Filter.Result hear(Logger logger, Level level, Throwable error) {
        boolean isOurs = level == Level.ERROR && logger.getName().endsWith("RRunner") && Thread.currentThread().getName().equals("writer for R");
        if (!isOurs) return Filter.Result.NEUTRAL;
        if (error != null) workers.fail(TaskContext.get(), error);
        return Filter.Result.ACCEPT;
    }

    public Filter.Result filter(Logger logger, Level level, Marker marker, Message message, Throwable error) {
        return hear(logger, level, error);
    }

    public Filter.Result filter(Logger logger, Level level, Marker marker, Object message, Throwable error) {
        return hear(logger, level, error);
    }

    public Filter.Result filter(Logger logger, Level level, Marker marker, String message, Object[] values) {
        return hear(logger, level, null);
    }
}
