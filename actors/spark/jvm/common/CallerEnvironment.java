// What System.getenv reads: the process's variables, under those of the calling application.
package paceline;

import java.util.*;

public class CallerEnvironment extends AbstractMap {
    private Map process;

    // `added` are for the whole process.
    static void install(Map added) {
        Map view = System.getenv();
        CallerEnvironment environment = new CallerEnvironment();
        environment.process = new HashMap(view);
        environment.process.putAll(added);
        Fields.set(view.getClass(), view, "m", environment);
        for (String cached : new String[] {"entrySet", "keySet", "values"}) {
            Fields.set(view.getClass(), view, cached, null);
        }
    }

    public Object get(Object name) {
        String own = Caller.mark(Caller.VARIABLE + name);
        return own == null ? process.get(name) : own;
    }

    Map merged() {
        Map all = new HashMap(process);
        all.putAll(Caller.marksUnder(Caller.VARIABLE));
        return all;
    }

    // The JDK keeps the first set that it is given, so it must be a view.
    public Set entrySet() {
        return new AbstractSet() {
            public Iterator iterator() {
                return CallerEnvironment.this.merged().entrySet().iterator();
            }

            public int size() {
                return CallerEnvironment.this.merged().size();
            }
        };
    }
}
