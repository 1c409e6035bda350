// One application's log. What its threads print or log in the driver goes there, at the levels that it has set.
package paceline;

import java.io.*;
import java.nio.file.Files;
import java.util.*;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.logging.log4j.Level;
import org.apache.logging.log4j.LogManager;
import org.apache.logging.log4j.Marker;
import org.apache.logging.log4j.core.Filter;
import org.apache.logging.log4j.core.LogEvent;
import org.apache.logging.log4j.core.Logger;
import org.apache.logging.log4j.core.LoggerContext;
import org.apache.logging.log4j.core.appender.ConsoleAppender;
import org.apache.logging.log4j.core.config.Configuration;
import org.apache.logging.log4j.core.filter.AbstractFilter;
import org.apache.logging.log4j.message.Message;

public class TenantLog {
    private static Configuration log4j;
    private static boolean levelsInstalled;

    private final String file;
    private final File taskLogs;
    private final Map levels = new ConcurrentHashMap();
    private OutputStream stream;

    TenantLog(String file, String taskLogs) {
        this.file = file;
        this.taskLogs = new File(taskLogs);
    }

    static void install() {
        log4j = ((LoggerContext) LogManager.getContext(false)).getConfiguration();
        for (Object each : log4j.getAppenders().values()) {
            if (each instanceof ConsoleAppender) new Console((ConsoleAppender) each).install();
        }
        System.setOut(new PrintStream(new Printed(System.out), true));
        System.setErr(new PrintStream(new Printed(System.err), true));
    }

    private static TenantLog current() {
        Tenant tenant = Tenants.current();
        return tenant == null ? null : tenant.log;
    }

    // False if the file cannot take it, which must not fail the work that is being logged.
    private synchronized boolean write(byte[] bytes, int from, int length) {
        try {
            if (stream == null) stream = new FileOutputStream(file, true);
            stream.write(bytes, from, length);
            return true;
        } catch (IOException error) {
            return false;
        }
    }

    // Tasks on other hosts have each written a file of their own, since appends from several hosts overwrite
    // each other on NFS.
    synchronized void close() {
        File[] others = taskLogs.listFiles();
        try {
            for (File other : others == null ? new File[0] : others) {
                if (other.length() == 0) continue;
                byte[] heading = ("paceline: the tasks on " + other.getName() + " printed:\n").getBytes("UTF-8");
                if (write(heading, 0, heading.length)) Files.copy(other.toPath(), stream);
            }
            if (stream != null) stream.close();
        } catch (IOException error) {
            error.printStackTrace();
        }
    }

    void setLevel(String logger, Level level) {
        if (level == null) levels.remove(logger);
        else levels.put(logger, level);
        synchronized (TenantLog.class) {
            if (!levelsInstalled) log4j.addFilter(new Levels());
            levelsInstalled = true;
        }
    }

    // Null if the application has set none, or log4j's own configuration is more specific.
    private Level levelOf(String logger) {
        if (levels.isEmpty()) return null;
        int configured = log4j.getLoggerConfig(logger).getName().length();
        for (String name = logger; name.length() >= configured; name = name.substring(0, Math.max(0, name.lastIndexOf('.')))) {
            if (levels.containsKey(name) || name.isEmpty()) return (Level) levels.get(name);
        }
        return null;
    }

    public static class Printed extends OutputStream {
        private final OutputStream otherwise;

        Printed(OutputStream otherwise) {
            this.otherwise = otherwise;
        }

        public void write(int value) throws IOException {
            write(new byte[] {(byte) value}, 0, 1);
        }

        public void write(byte[] bytes, int from, int length) throws IOException {
            TenantLog log = TenantLog.current();
            if (log == null || !log.write(bytes, from, length)) otherwise.write(bytes, from, length);
        }
    }

    // Takes an application's lines away from a console appender, in that appender's layout.
    public static class Console extends AbstractFilter {
        private final ConsoleAppender appender;
        private final Filter own;

        Console(ConsoleAppender appender) {
            this.appender = appender;
            own = appender.getFilter();
        }

        void install() {
            Fields.set(org.apache.logging.log4j.core.filter.AbstractFilterable.class, appender, "filter", this);
        }

        public Filter.Result filter(LogEvent event) {
            TenantLog log = TenantLog.current();
            Filter.Result verdict = own == null ? Filter.Result.NEUTRAL : own.filter(event);
            if (log == null) return verdict;
            // Spark's shell filter keeps to warnings. The application's own loggers are not held to that.
            String logger = event.getLoggerName();
            boolean exempt = log.levelOf(logger) != null || !logger.matches("(org\\.apache|org\\.sparkproject|hive|io\\.delta)\\..*");
            if (verdict == Filter.Result.DENY && !(exempt && own.getClass().getName().contains("SparkShell"))) return verdict;
            byte[] line = appender.getLayout().toByteArray(event);
            return log.write(line, 0, line.length) ? Filter.Result.DENY : verdict;
        }
    }

    // Decides, in place of a logger's level, whether a line is made at all.
    public static class Levels extends AbstractFilter {
        private static Filter.Result decide(Logger logger, Level level) {
            TenantLog log = TenantLog.current();
            Level least = log == null ? null : log.levelOf(logger.getName());
            if (least == null) return Filter.Result.NEUTRAL;
            return level.isMoreSpecificThan(least) ? Filter.Result.ACCEPT : Filter.Result.DENY;
        }

        public Filter.Result filter(Logger logger, Level level, Marker marker, Message message, Throwable error) {
            return decide(logger, level);
        }

        public Filter.Result filter(Logger logger, Level level, Marker marker, Object message, Throwable error) {
            return decide(logger, level);
        }

        public Filter.Result filter(Logger logger, Level level, Marker marker, String message, Object[] values) {
            return decide(logger, level);
        }
    }
}
