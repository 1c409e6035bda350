// Tells which application the calling thread works for, in the driver and in the executors alike.
// The marks are Spark's local properties, which follow a job into new threads, Spark's pools and its tasks.
package paceline;

import java.util.*;

public class Caller {
    static final String TAG = "paceline.tenant";
    // Prefixes of marks. Spark's event log masks the properties that are named "secret".
    static final String VARIABLE = "paceline.secret.variable.";
    static final String PROPERTY = "paceline.secret.property.";
    // Before another mark: that one holds in the application's tasks alone.
    static final String IN_TASKS = "paceline.inTasks.";

    // The driver puts the context's own in its place.
    static volatile ThreadLocal marks = new InheritableThreadLocal();
    // The tags that are in use; null on an executor. A pool's thread keeps the marks of whoever started it.
    static volatile Set running;

    // Null outside any application.
    private static Properties properties() {
        Properties properties = (Properties) marks.get();
        String tag = properties == null ? null : properties.getProperty(TAG);
        return tag != null && (running == null || running.contains(tag)) ? properties : null;
    }

    static String mark(String key) {
        Properties properties = properties();
        return properties == null ? null : properties.getProperty(key);
    }

    // The marks that have this prefix, without it.
    static Map marksUnder(String prefix) {
        return under(prefix, properties());
    }

    static void enterTask(Properties given) {
        Properties own = (Properties) given.clone();
        own.putAll(under(IN_TASKS, given));
        marks.set(own);
    }

    private static Map under(String prefix, Properties properties) {
        Map found = new HashMap();
        if (properties == null) return found;
        for (Object each : properties.stringPropertyNames()) {
            String key = (String) each;
            if (key.startsWith(prefix)) found.put(key.substring(prefix.length()), properties.getProperty(key));
        }
        return found;
    }
}
