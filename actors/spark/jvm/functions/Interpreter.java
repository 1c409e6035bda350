// One GraalPy context, used by one thread at a time. GraalPy has a class loader of its own, hence the reflection.
package paceline;

import java.lang.reflect.InvocationTargetException;
import java.time.Duration;
import java.util.*;
import org.apache.commons.lang3.reflect.MethodUtils;
import org.apache.spark.TaskContext;

public class Interpreter {
    private static final int KEPT_PROGRAMS = 16;

    private final Interpreters owner;
    private final Object context;
    private final Object attempt;
    private final Map entries = new HashMap();
    // By id, which no two applications share. The least recently used comes first.
    private final LinkedHashMap programs = new LinkedHashMap(KEPT_PROGRAMS, 0.75f, true);
    final GuestValues values;
    volatile TaskContext task;
    volatile String interruption;

    Interpreter(Interpreters owner) throws Exception {
        this.owner = owner;
        Object builder = MethodUtils.invokeStaticMethod(owner.graalClass("Context"), "newBuilder", new Object[] {new String[] {"python"}});
        call(builder, "engine", owner.engine);
        call(builder, "allowAllAccess", Boolean.TRUE);
        call(builder, "option", "python.NoSiteFlag", "true");
        context = call(builder, "build");
        call(context, "eval", owner.source(owner.guestSource));
        values = new GuestValues(call(context, "eval", owner.source("[]")), call(context, "eval", owner.source("(0,)")));
        attempt = global("attempt");
        for (String name : new String[] {"load_program", "run_udf", "run_stage"}) entries.put(name, global(name));
        execute(global("use_libm"), new Object[] {owner.libm});
    }

    // The columns and the result are GraalPy's own objects.
    Object runUdf(Program[] chain, int count, List columns) throws ReflectiveOperationException {
        List arguments = new ArrayList();
        arguments.add(Integer.valueOf(count));
        arguments.add(Integer.valueOf(chain.length));
        for (Program each : chain) arguments.add(loaded(each));
        arguments.addAll(columns);
        return values.unwrapped(attempt("run_udf", arguments.toArray()));
    }

    void runStage(Program program, int split, Object task) {
        attempt("run_stage", loaded(program), Integer.valueOf(split), task);
    }

    private Object loaded(Program program) {
        if (!programs.containsKey(program.id)) {
            String[] data = program.data;
            Object build = call(context, "eval", owner.source(program.source));
            programs.put(program.id, attempt("load_program", build, data[0], data[1], data[2], data[3]));
            if (programs.size() > KEPT_PROGRAMS) programs.remove(programs.keySet().iterator().next());
        }
        return programs.get(program.id);
    }

    private Object attempt(String entry, Object... arguments) {
        Object[] all = new Object[arguments.length + 1];
        all[0] = entries.get(entry);
        System.arraycopy(arguments, 0, all, 1, arguments.length);
        Object result = execute(attempt, all);
        if (Boolean.TRUE.equals(call(result, "isString"))) throw new HandOver((String) call(result, "asString"));
        return result;
    }

    void interrupt(String reason) {
        interruption = reason;
        try {
            call(context, "interrupt", Duration.ofSeconds(1));
        } catch (HandOver stillRunning) {
            return; // the next look tries again
        }
    }

    private Object global(String name) {
        return call(call(context, "getBindings", "python"), "getMember", name);
    }

    private static Object execute(Object function, Object[] arguments) {
        return call(function, "execute", new Object[] {arguments});
    }

    // Whatever goes wrong in GraalPy, CPython can still do the work.
    static Object call(Object owner, String method, Object... arguments) {
        try {
            Class[] types = org.apache.commons.lang3.ClassUtils.toClass(arguments);
            return MethodUtils.getMatchingAccessibleMethod(owner.getClass(), method, types).invoke(owner, arguments);
        } catch (InvocationTargetException error) {
            throw new HandOver("GraalPy failed: " + error.getCause());
        } catch (IllegalAccessException error) {
            throw new IllegalStateException(error);
        }
    }
}
