// Hadoop's cache of file systems, with a part for each application. Hadoop keys it by scheme and bucket alone,
// so one application's endpoint or keys would serve all the others, and its close() would end theirs.
package paceline;

import java.io.IOException;
import java.util.*;
import org.apache.hadoop.fs.FileSystem;

// Hadoop holds the cache's lock around every use of this map.
public class CallerFileSystems extends AbstractMap {
    private static final Object CACHE = Fields.get(FileSystem.class, null, "CACHE");
    private static final Map BY_TAG = new HashMap();
    private static final Set RETIRED = new HashSet();
    private static final Map TO_CLOSE = new java.util.concurrent.ConcurrentHashMap();
    // A library's thread pool keeps the marks of the application that started it, and may be serving another.
    private static final long CLOSE_AFTER_MS = 120000;
    private Map shared;

    static void install() {
        synchronized (CACHE) {
            CallerFileSystems parts = new CallerFileSystems();
            parts.shared = (Map) Fields.get(CACHE.getClass(), CACHE, "map");
            Fields.set(CACHE.getClass(), CACHE, "map", parts);
        }
    }

    static List tags() {
        synchronized (CACHE) {
            return new ArrayList(BY_TAG.keySet());
        }
    }

    static void retire(String tag) {
        synchronized (CACHE) {
            Map own = (Map) BY_TAG.remove(tag);
            if (own == null) return;
            RETIRED.add(tag);
            for (Object each : own.values()) TO_CLOSE.put(each, Long.valueOf(System.currentTimeMillis() + CLOSE_AFTER_MS));
        }
    }

    // Called again and again, by one thread.
    static void closeRetired() throws IOException {
        for (Object each : TO_CLOSE.keySet()) {
            if (((Long) TO_CLOSE.get(each)).longValue() > System.currentTimeMillis()) continue;
            TO_CLOSE.remove(each);
            ((FileSystem) each).close();
        }
    }

    // The local one has no settings to differ in.
    private Map partFor(Object key) {
        String tag = Caller.mark(Caller.TAG);
        if (tag == null || RETIRED.contains(tag) || String.valueOf(key).endsWith("@file://")) return shared;
        if (!BY_TAG.containsKey(tag)) BY_TAG.put(tag, new HashMap());
        return (Map) BY_TAG.get(tag);
    }

    public Object get(Object key) {
        String user = Caller.mark(Caller.VARIABLE + "HADOOP_USER_NAME");
        if (user == null) user = Caller.mark(Caller.PROPERTY + "HADOOP_USER_NAME");
        // A key reads "(USER (auth:METHOD))@SCHEME://HOST".
        String text = String.valueOf(key);
        if (user != null && text.matches(".*SIMPLE..@(\\w*hdfs|viewfs)://.*") && !text.startsWith("(" + user + " ")) {
            throw new UnsupportedOperationException(
                "HADOOP_USER_NAME cannot take effect in the shared Spark session, which has one Hadoop user. "
                + "Set it for Paceline itself, or give this application \"isolated\": true.");
        }
        return partFor(key).get(key);
    }

    public Object put(Object key, Object value) { return partFor(key).put(key, value); }
    public Object remove(Object key) { return partFor(key).remove(key); }
    public Set entrySet() { return partFor(null).entrySet(); }
}
