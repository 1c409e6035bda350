// Runs a JAR's main class in the shared driver JVM. Compiled by Janino, on first use.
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
        "org/apache/spark/sql/SparkSession", "org/apache/spark/sql/classic/SparkSession",
        "org/apache/spark/SparkContext", "org/apache/spark/api/java/JavaSparkContext"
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
            } else if (!callPrivately(opcode, owner, name, type)) {
                super.visitMethodInsn(opcode, owner, name, type, isInterface);
            }
        }

        // False if PrivateCalls has nothing in this method's place.
        private boolean callPrivately(int opcode, String owner, String name, String type) {
            // Scala calls an object's methods on its one instance, which is then left on the stack.
            boolean onScalaObject = owner.endsWith("$");
            String declarer = onScalaObject ? owner.substring(0, owner.length() - 1) : owner;
            if (declarer.equals("org/apache/log4j/Logger")) declarer = "org/apache/log4j/Category";
            if (opcode == Opcodes.INVOKESPECIAL || !PrivateCalls.replaces(declarer.replace('/', '.'), name)) return false;
            boolean hasReceiver = opcode != Opcodes.INVOKESTATIC && !onScalaObject;
            String wanted = hasReceiver ? "(L" + declarer + ";" + type.substring(1) : type;
            for (java.lang.reflect.Method each : PrivateCalls.class.getMethods()) {
                if (!each.getName().equals(name) || !Type.getMethodDescriptor(each).equals(wanted)) continue;
                super.visitMethodInsn(Opcodes.INVOKESTATIC, "paceline/PrivateCalls", name, wanted, false);
                if (onScalaObject && !type.endsWith(")V")) super.visitInsn(Opcodes.SWAP);
                if (onScalaObject) super.visitInsn(Opcodes.POP);
                return true;
            }
            return false;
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

    // Puts on the driver's class path a copy in which nothing can stop Spark, or end or change the whole JVM.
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
    public String run(String mainClass, List arguments) {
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
            System.err.print(trace);
            return trace.toString().trim();
        }
    }

    private static String exitError() {
        String status = System.clearProperty(Exit.statusKey());
        return status == null || status.equals("0") ? null : "The JAR exited with status " + status + ".";
    }
}
