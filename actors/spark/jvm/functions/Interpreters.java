// An executor's GraalPy contexts. They share one engine, and so its compiled code, and outlive applications.
package paceline;

import java.io.File;
import java.lang.management.*;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.charset.StandardCharsets;
import java.util.*;
import java.util.concurrent.*;
import org.apache.commons.lang3.reflect.MethodUtils;
import org.apache.spark.SparkConf;
import org.apache.spark.TaskContext;
import org.apache.spark.TaskKilledException;

public class Interpreters {
    static final String FOLDER = "spark.paceline.functions.folder";
    private static final int KEPT_SOURCES = 256;
    private static final double FULL_HEAP = 0.9;
    private static Interpreters only;
    private static String fault;

    final Object engine;
    final Object libm;
    final String guestSource;
    private final ClassLoader loader;
    // The engine keeps a source's code only while the source is held.
    private final LinkedHashMap sources = new LinkedHashMap(KEPT_SOURCES, 0.75f, true);
    private final BlockingDeque idle = new LinkedBlockingDeque();
    private final Set busy = ConcurrentHashMap.newKeySet();
    // A task in one context can read from a step that needs one too.
    private final ThreadLocal held = new ThreadLocal();
    private volatile boolean isPreparing;

    // Throws HandOver if GraalPy cannot run here.
    static synchronized Interpreters of(SparkConf conf) {
        try {
            if (only == null && fault == null) only = new Interpreters(new File(conf.get(FOLDER)));
        } catch (Throwable error) {
            fault = "GraalPy did not start on " + org.apache.spark.util.Utils.localHostName() + ": " + error.getMessage();
        }
        if (fault != null) throw new HandOver(fault);
        return only;
    }

    private Interpreters(File folder) throws Exception {
        String release = System.getProperty("java.specification.version");
        if (!release.equals("17") && !release.equals("21")) throw new IllegalStateException("it needs Java 17 or 21, not " + release);
        File[] jars = folder.listFiles();
        if (jars == null) throw new IllegalStateException("that host has no " + folder);
        if (!ManagementFactory.getRuntimeMXBean().getInputArguments().contains("-XX:+EnableJVMCI")) {
            throw new IllegalStateException("its JARs were not all there when the session began");
        }
        List urls = new ArrayList();
        for (File jar : jars) if (jar.getName().endsWith(".jar")) urls.add(jar.toURI().toURL());
        loader = new URLClassLoader((URL[]) urls.toArray(new URL[0]), ClassLoader.getSystemClassLoader().getParent());
        guestSource = resource("guest.py");
        libm = Libm.load(loader);
        ClassLoader before = Thread.currentThread().getContextClassLoader();
        Thread.currentThread().setContextClassLoader(loader);
        try {
            Object builder = MethodUtils.invokeStaticMethod(graalClass("Engine"), "newBuilder", new Object[] {new String[] {"python", "regex"}});
            // A miscounted loop makes this part of `import` seem hot. The user's function would wait while it compiled.
            Interpreter.call(builder, "allowExperimentalOptions", Boolean.TRUE);
            Interpreter.call(builder, "option", "engine.CompileOnly", "~_find_and_load_unlocked");
            engine = Interpreter.call(builder, "build");
        } finally {
            Thread.currentThread().setContextClassLoader(before);
        }
        Thread watcher = new Thread("paceline functions watcher") {
            public void run() {
                watch();
            }
        };
        watcher.setDaemon(true);
        watcher.start();
    }

    private static String resource(String name) throws Exception {
        return org.apache.commons.io.IOUtils.toString(Interpreters.class.getResource(name), StandardCharsets.UTF_8);
    }

    Class graalClass(String name) throws ClassNotFoundException {
        return loader.loadClass("org.graalvm.polyglot." + name);
    }

    Object source(String text) {
        synchronized (sources) {
            try {
                if (!sources.containsKey(text)) sources.put(text, MethodUtils.invokeStaticMethod(graalClass("Source"), "create", "python", text));
            } catch (ReflectiveOperationException error) {
                throw new IllegalStateException(error);
            }
            if (sources.size() > KEPT_SOURCES) sources.remove(sources.keySet().iterator().next());
            return sources.get(text);
        }
    }

    // One after another, since the first loads what the others need.
    void prepare(int count) {
        isPreparing = true;
        try {
            for (int n = 0; n < count; n++) idle.addLast(create());
        } finally {
            isPreparing = false;
        }
    }

    private synchronized Interpreter create() {
        try {
            return new Interpreter(this);
        } catch (Exception error) {
            throw new HandOver("GraalPy did not start: " + error.getMessage());
        }
    }

    // Runs `work`, a function of an Interpreter.
    Object use(java.util.function.Function work) {
        if (held.get() != null) return work.apply(held.get());
        Interpreter interpreter = take();
        interpreter.task = TaskContext.get();
        interpreter.interruption = null;
        held.set(interpreter);
        busy.add(interpreter);
        try {
            return work.apply(interpreter);
        } catch (HandOver reason) {
            interpreter.task.killTaskIfInterrupted();
            throw interpreter.interruption == null ? reason : new HandOver(interpreter.interruption);
        } finally {
            busy.remove(interpreter);
            held.remove();
            interpreter.task = null;
            idle.addFirst(interpreter);
        }
    }

    // No task waits for a busy one: its thread might be waiting for this task's rows.
    private Interpreter take() {
        try {
            Object found = idle.pollFirst();
            while (found == null && isPreparing) found = idle.pollFirst(100L, TimeUnit.MILLISECONDS);
            if (found == null) found = idle.pollFirst();
            return found == null ? create() : (Interpreter) found;
        } catch (InterruptedException killed) {
            throw new TaskKilledException("interrupted while GraalPy started");
        }
    }

    // Python code heeds neither a task's cancellation nor the size of the heap.
    private void watch() {
        while (true) {
            java.util.concurrent.locks.LockSupport.parkNanos(100000000L);
            for (Object each : busy) {
                Interpreter interpreter = (Interpreter) each;
                TaskContext task = interpreter.task;
                if (task != null && task.isInterrupted()) interpreter.interrupt("the task was cancelled");
                else if (isHeapFull()) interpreter.interrupt("the executor's heap is nearly full");
            }
        }
    }

    private static boolean isHeapFull() {
        for (Object each : ManagementFactory.getMemoryPoolMXBeans()) {
            MemoryPoolMXBean pool = (MemoryPoolMXBean) each;
            if (pool.getType() != MemoryType.HEAP || !pool.isUsageThresholdSupported()) continue; // not the old generation
            if (pool.getUsage().getUsed() > FULL_HEAP * pool.getUsage().getMax()) return true;
        }
        return false;
    }
}
