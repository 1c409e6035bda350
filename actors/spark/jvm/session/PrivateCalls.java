// Stands in for the methods with which a script or a JAR would change the whole JVM. Each has the name and the
// parameters of the one that it replaces, after the receiver if that had one.
package paceline;

import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.*;
import org.apache.logging.log4j.Level;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkContext;

public class PrivateCalls {
    private static final Map REPLACED = new HashMap();

    static {
        replace("java.lang.System", "setProperty clearProperty setProperties setOut setErr exit");
        replace("java.util.Properties", "setProperty put");
        replace("java.util.TimeZone", "getDefault setDefault");
        replace("java.util.Locale", "setDefault");
        replace("org.apache.log4j.Category", "setLevel");
        replace("org.apache.logging.log4j.core.config.Configurator", "setLevel setAllLevels setRootLevel");
        replace("org.apache.spark.SparkContext", "getOrCreate");
        for (String type : Versioned.SESSION_CLASSES) replace(type, "getDefaultSession setDefaultSession clearDefaultSession");
    }

    private static void replace(String type, String methods) {
        REPLACED.put(type, Arrays.asList(methods.split(" ")));
    }

    public static boolean replaces(String type, String method) {
        return REPLACED.containsKey(type) && ((List) REPLACED.get(type)).contains(method);
    }

    // Null if the method may be called as it is.
    public static Method inPlaceOf(Method method) {
        if (!replaces(method.getDeclaringClass().getName(), method.getName())) return null;
        Object[] types = argumentsFor(method, method.getDeclaringClass(), method.getParameterTypes());
        try {
            return PrivateCalls.class.getMethod(method.getName(), (Class[]) Arrays.asList(types).toArray(new Class[0]));
        } catch (NoSuchMethodException anotherOverload) {
            return null;
        }
    }

    // For the one that stands in for this method.
    public static Object[] argumentsFor(Method method, Object receiver, Object[] arguments) {
        List all = new ArrayList(Arrays.asList(arguments));
        if (!Modifier.isStatic(method.getModifiers())) all.add(0, receiver);
        return all.toArray();
    }

    public static String setProperty(String key, String value) {
        return tenant().setProperty(key, (String) Objects.requireNonNull(value));
    }

    public static String clearProperty(String key) {
        return tenant().setProperty(key, CallerProperties.CLEARED);
    }

    public static Object setProperty(Properties properties, String key, String value) {
        return put(properties, key, value);
    }

    public static Object put(Properties properties, Object key, Object value) {
        return properties == System.getProperties() ? setProperty((String) key, (String) value) : properties.put(key, value);
    }

    public static TimeZone getDefault() {
        return CallerTimeZone.copyOfCurrent();
    }

    public static void setDefault(TimeZone zone) {
        if (zone != null && !TimeZone.getTimeZone(zone.getID()).hasSameRules(zone)) refuse("a time zone with rules of its own");
        tenant().setTimeZone(zone == null ? null : zone.getID());
    }

    public static void setDefault(Locale locale) {
        if (!locale.equals(Locale.getDefault())) refuse("Locale.setDefault");
    }

    public static void setDefault(Locale.Category category, Locale locale) {
        if (!locale.equals(Locale.getDefault(category))) refuse("Locale.setDefault");
    }

    public static void setProperties(Properties properties) { refuse("System.setProperties"); }
    public static void setOut(java.io.PrintStream stream) { refuse("System.setOut"); }
    public static void setErr(java.io.PrintStream stream) { refuse("System.setErr"); }
    public static void exit(int status) { refuse("System.exit"); }

    public static void setLevel(org.apache.log4j.Category logger, org.apache.log4j.Level level) {
        String name = logger == org.apache.log4j.LogManager.getRootLogger() ? "" : logger.getName();
        setLevel(name, level == null ? null : level.getVersion2Level());
    }

    public static void setLevel(String logger, Level level) { tenant().log.setLevel(logger, level); }
    public static void setLevel(String logger, String level) { setLevel(logger, Level.toLevel(level)); }
    public static void setAllLevels(String logger, Level level) { setLevel(logger, level); }
    public static void setRootLevel(Level level) { setLevel("", level); }

    public static SparkContext getOrCreate() { return tenant().context; }
    public static SparkContext getOrCreate(SparkConf conf) { return tenant().context; }
    public static scala.Option getDefaultSession() { return scala.Option.apply(tenant().session()); }
    public static void setDefaultSession(org.apache.spark.sql.SparkSession session) {}
    public static void clearDefaultSession() {}

    private static Tenant tenant() {
        Tenant tenant = Tenants.current();
        if (tenant == null) refuse("this call, from a thread that is not the application's own,");
        return tenant;
    }

    private static void refuse(String what) {
        throw new UnsupportedOperationException(
            "In the shared Spark session, " + what + " would affect the other applications. "
            + "Give this application a session of its own with \"isolated\": true.");
    }
}
