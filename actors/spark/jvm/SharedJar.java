// Runs a JAR's main class in the shared driver JVM. Compiled by Janino, like Tenants.java.
package paceline;

import java.io.*;
import java.lang.reflect.InvocationTargetException;
import java.util.*;
import java.util.zip.*;
import org.apache.spark.util.MutableURLClassLoader;
import org.apache.xbean.asm9.*;

public class SharedJar {
    // Stands for System.exit. An Error, so that `catch (Exception e)` lets it pass.
    public static class Exit extends Error {
        Exit(int status) {
            super(String.valueOf(status));
        }

        // The first status counts, even if it is caught or thrown in another thread.
        public static void exit(int status) {
            System.getProperties().putIfAbsent(statusKey(), String.valueOf(status));
            throw new Exit(status);
        }

        public static void exit(Object receiver, int status) {
            exit(status);
        }

        // A property, since each JAR's copy of this class is not the one that `run` sees.
        public static String statusKey() {
            return "paceline.exit." + org.apache.spark.SparkContext.getOrCreate().getLocalProperty("paceline.tenant");
        }
    }

    static final String EXIT = "paceline/SharedJar$Exit";
    static final List STOPPABLE = Arrays.asList(new String[] {
        "org/apache/spark/sql/SparkSession", "org/apache/spark/SparkContext", "org/apache/spark/api/java/JavaSparkContext"
    });

    static class TamedMethod extends MethodVisitor {
        TamedMethod(MethodVisitor next) {
            super(Opcodes.ASM9, next);
        }

        public void visitMethodInsn(int opcode, String owner, String name, String type, boolean isInterface) {
            boolean exits = name.equals("exit") || name.equals("halt");
            if (STOPPABLE.contains(owner) && (name.equals("stop") || name.equals("close")) && type.equals("()V")) {
                super.visitInsn(Opcodes.POP);
            } else if (exits && owner.equals("java/lang/System")) {
                super.visitMethodInsn(Opcodes.INVOKESTATIC, EXIT, "exit", "(I)V", false);
            } else if (exits && owner.equals("java/lang/Runtime")) {
                super.visitMethodInsn(Opcodes.INVOKESTATIC, EXIT, "exit", "(Ljava/lang/Object;I)V", false);
            } else if (exits && owner.equals("scala/sys/package$")) {
                if (type.startsWith("()")) super.visitInsn(Opcodes.ICONST_0);
                super.visitMethodInsn(Opcodes.INVOKESTATIC, EXIT, "exit", "(Ljava/lang/Object;I)V", false);
                super.visitInsn(Opcodes.ACONST_NULL);
            } else {
                super.visitMethodInsn(opcode, owner, name, type, isInterface);
            }
        }

        public void visitMaxs(int stack, int locals) {
            super.visitMaxs(stack + 1, locals);
        }
    }

    static class TamedClass extends ClassVisitor {
        TamedClass(ClassVisitor next) {
            super(Opcodes.ASM9, next);
        }

        public MethodVisitor visitMethod(int access, String name, String type, String signature, String[] thrown) {
            return new TamedMethod(super.visitMethod(access, name, type, signature, thrown));
        }
    }

    // Sends what a JAR's main thread prints to that application's log.
    static class Routed extends OutputStream {
        private final ThreadLocal logs;
        private final OutputStream otherwise;

        Routed(ThreadLocal logs, OutputStream otherwise) {
            this.logs = logs;
            this.otherwise = otherwise;
        }

        public void write(int value) throws IOException {
            write(new byte[] {(byte) value}, 0, 1);
        }

        public void write(byte[] bytes, int from, int length) throws IOException {
            OutputStream log = (OutputStream) logs.get();
            (log == null ? otherwise : log).write(bytes, from, length);
        }
    }

    private final ThreadLocal logs = new ThreadLocal();

    public SharedJar() {
        System.setOut(new PrintStream(new Routed(logs, System.out), true));
        System.setErr(new PrintStream(new Routed(logs, System.err), true));
    }

    // Puts on the driver's class path a copy in which nothing can stop Spark or the JVM.
    public void admit(String jar, String copy, byte[] exitClass) throws IOException {
        ZipFile source = new ZipFile(jar);
        ZipOutputStream tamed = new ZipOutputStream(new BufferedOutputStream(new FileOutputStream(copy)));
        try {
            tamed.setLevel(0);
            for (Object each : Collections.list(source.entries())) {
                String name = ((ZipEntry) each).getName();
                if (name.matches("META-INF/[^/]*\\.(SF|RSA|DSA|EC)")) continue;
                byte[] bytes = org.apache.commons.io.IOUtils.toByteArray(source.getInputStream((ZipEntry) each));
                boolean isClass = name.endsWith(".class") && !name.startsWith("META-INF/");
                tamed.putNextEntry(new ZipEntry(name));
                tamed.write(isClass ? tame(bytes) : bytes);
            }
            tamed.putNextEntry(new ZipEntry(EXIT + ".class"));
            tamed.write(exitClass);
        } finally {
            tamed.close();
            source.close();
        }
        ((MutableURLClassLoader) Thread.currentThread().getContextClassLoader()).addURL(new File(copy).toURI().toURL());
    }

    private static byte[] tame(byte[] bytes) {
        ClassWriter writer = new ClassWriter(0);
        new ClassReader(bytes).accept(new TamedClass(writer), 0);
        return writer.toByteArray();
    }

    // Why it failed, or null.
    public String run(String mainClass, List arguments, String logFile) throws IOException {
        PrintStream log = new PrintStream(new FileOutputStream(logFile, true), true, "UTF-8");
        logs.set(log);
        scala.Console$.MODULE$.setOutDirect(log);
        try {
            Class.forName(mainClass, true, Thread.currentThread().getContextClassLoader())
                .getMethod("main", new Class[] {String[].class})
                .invoke(null, new Object[] {arguments.toArray(new String[0])});
            return exitError();
        } catch (Throwable thrown) {
            if (System.getProperty(Exit.statusKey()) != null) return exitError();
            Throwable cause = thrown instanceof InvocationTargetException ? thrown.getCause() : thrown;
            StringWriter trace = new StringWriter();
            cause.printStackTrace(new PrintWriter(trace));
            log.print(trace);
            return trace.toString().trim();
        } finally {
            logs.remove();
            log.close();
        }
    }

    private static String exitError() {
        String status = System.clearProperty(Exit.statusKey());
        return status == null || status.equals("0") ? null : "The JAR exited with status " + status + ".";
    }
}
