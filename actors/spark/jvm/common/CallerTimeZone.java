// A default time zone that is the calling application's. SQL's session zone, JDBC, ORC and Hive all start from it.
// It is put in place only once some application has a zone of its own.
package paceline;

import java.time.ZoneId;
import java.util.*;
import java.util.concurrent.ConcurrentHashMap;
import sun.util.calendar.ZoneInfo;

// The JDK's calendars take exact transitions only from a ZoneInfo.
public class CallerTimeZone extends ZoneInfo {
    static final String ZONE = "paceline.timeZone";
    private static final Map ZONES = new ConcurrentHashMap();
    private static volatile ZoneInfo process;

    // No real zone has this offset, so none takes itself to have the same rules.
    private CallerTimeZone() {
        super("paceline", 1);
    }

    static synchronized void install() {
        if (process != null) return;
        process = (ZoneInfo) TimeZone.getTimeZone(TimeZone.getDefault().getID());
        TimeZone.setDefault(new CallerTimeZone());
    }

    // The zone that a JVM takes from this value of TZ, or null if it knows none of that name.
    static String named(String variable) {
        if (variable == null) return null;
        String id = variable.replaceFirst("^:?(posix/)?", "");
        return id.startsWith("GMT") || !TimeZone.getTimeZone(id).getID().equals("GMT") ? id : null;
    }

    // Then TZ does not count.
    static boolean isGivenAsOption() {
        return java.lang.management.ManagementFactory.getRuntimeMXBean().getInputArguments().toString().contains("-Duser.timezone=");
    }

    static TimeZone copyOfCurrent() {
        return process == null ? TimeZone.getDefault() : (TimeZone) current().clone();
    }

    private static ZoneInfo current() {
        String id = Caller.mark(ZONE);
        if (id == null) return process;
        if (!ZONES.containsKey(id)) ZONES.put(id, TimeZone.getTimeZone(id));
        return (ZoneInfo) ZONES.get(id);
    }

    // Libraries keep the default in static fields, where it must go on following the caller.
    public Object clone() { return this; }
    public Object writeReplace() { return current(); }

    public String getID() { return current().getID(); }
    public ZoneId toZoneId() { return ZoneId.of(getID(), ZoneId.SHORT_IDS); }
    public int getRawOffset() { return current().getRawOffset(); }
    public int getDSTSavings() { return current().getDSTSavings(); }
    public int getOffset(long instant) { return current().getOffset(instant); }
    public int getOffsets(long instant, int[] offsets) { return current().getOffsets(instant, offsets); }
    public int getOffsetsByWall(long wall, int[] offsets) { return current().getOffsetsByWall(wall, offsets); }
    public int getOffsetsByStandard(long time, int[] offsets) { return current().getOffsetsByStandard(time, offsets); }
    public boolean useDaylightTime() { return current().useDaylightTime(); }
    public boolean observesDaylightTime() { return current().observesDaylightTime(); }
    public boolean inDaylightTime(Date date) { return current().inDaylightTime(date); }
    public boolean hasSameRules(TimeZone other) { return other == this || current().hasSameRules(other); }
    public boolean equals(Object other) { return other == this || current().equals(other); }
    public int hashCode() { return current().hashCode(); }
    public String toString() { return current().toString(); }

    public int getOffset(int era, int year, int month, int day, int weekday, int millis) {
        return current().getOffset(era, year, month, day, weekday, millis);
    }
}
