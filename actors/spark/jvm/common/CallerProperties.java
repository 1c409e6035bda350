// The JVM's system properties, under those that the calling application has set or cleared.
// It is put in place only once some application has set one.
package paceline;

import java.util.*;

public class CallerProperties extends Properties {
    static final String CLEARED = "\0";

    static synchronized void install() {
        if (System.getProperties() instanceof CallerProperties) return;
        Properties all = new CallerProperties();
        all.putAll(System.getProperties());
        System.setProperties(all);
    }

    public String getProperty(String key) {
        Object value = get(key);
        return value instanceof String ? (String) value : null;
    }

    public Object get(Object key) {
        String own = Caller.mark(Caller.PROPERTY + key);
        if (own == null) return super.get(key);
        return own.equals(CLEARED) ? null : own;
    }

    public boolean containsKey(Object key) {
        return get(key) != null;
    }

    public Set stringPropertyNames() {
        Set names = new HashSet(super.stringPropertyNames());
        for (Object key : Caller.marksUnder(Caller.PROPERTY).keySet()) {
            if (containsKey(key)) names.add(key);
            else names.remove(key);
        }
        return names;
    }
}
