// What SparkR connects to in place of Spark's RBackend, whose threads would serve every application alike.
// Each attempt has its own port, table of objects and threads. Compiled by Janino, on first use.
package paceline;

import java.io.*;
import java.lang.reflect.*;
import java.net.*;
import java.security.MessageDigest;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.locks.ReentrantLock;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.api.r.*;

public class RBridge {
    static final int GREETING_MS = 10000;
    static final int MOST_SECRET_BYTES = 1024;
    static final int POLL_MS = 50;
    static final String SQL = "org.apache.spark.sql.api.r.SQLUtils";
    static final String MODELS = "org.apache.spark.ml.r.RWrappers";
    static final List PROBES = Arrays.asList("exists isDirectory isFile globStatus listStatus".split(" "));
    // The classes whose methods take paths. Elsewhere a path is data, as in `lit(path)`.
    static final String TAKE_PATHS = ".*\\.(Data(Frame|Stream)(Reader|Writer)|Catalog(Impl)?|JavaSparkContext|Path|RWrappers|\\w+Wrapper\\$\\w+Writer)";
    // RWrappers keeps one session for the whole JVM.
    static final ReentrantLock LOADING_MODEL = new ReentrantLock();

    public Server open(Tenant tenant, String secret) throws Exception {
        Class.forName(SQL + "$"); // which teaches SerDe the types of SQL
        Server server = new Server(tenant, secret);
        tenant.closeAtEnd(server);
        server.start();
        return server;
    }

    public static class Server extends Thread implements Closeable {
        final Tenant tenant;
        final RBackend objects = new RBackend(); // never started
        volatile boolean madeFunctions;
        volatile String localPath;
        volatile String localPathInSql;

        private final String secret;
        private final ServerSocket listener;
        private final List sockets = new CopyOnWriteArrayList();
        private final BlockingQueue questions = new LinkedBlockingQueue();
        private final BlockingQueue answers = new LinkedBlockingQueue();

        Server(Tenant tenant, String secret) throws IOException {
            this.tenant = tenant;
            this.secret = secret;
            listener = new ServerSocket(0, 50, InetAddress.getByName("127.0.0.1"));
            setDaemon(true);
        }

        public int port() { return listener.getLocalPort(); }
        public boolean madeFunctions() { return madeFunctions; }

        // Two patterns, whose first group is what comes before a local port.
        public void keepLocal(String alone, String inSql) {
            localPath = alone;
            localPathInSql = inSql;
        }

        public void run() {
            try {
                while (true) {
                    Socket socket = listener.accept();
                    sockets.add(socket);
                    new Connection(this, socket).start();
                }
            } catch (IOException closed) {
                return;
            }
        }

        public void close() throws IOException {
            listener.close();
            for (Object each : sockets) ((Socket) each).close();
        }

        // For actors/spark/r/session.py: a method's name and its arguments between NULs, or null if R has not asked.
        public String question() throws InterruptedException {
            return (String) questions.poll(POLL_MS, TimeUnit.MILLISECONDS);
        }

        public void answer(Object value, String error) {
            answers.add(new Object[] {value, error});
        }

        synchronized Object ask(String question) throws InterruptedException {
            questions.add(question);
            while (!listener.isClosed()) {
                Object[] answer = (Object[]) answers.poll(POLL_MS, TimeUnit.MILLISECONDS);
                if (answer != null && answer[1] != null) throw new Refusal((String) answer[1]);
                if (answer != null) return answer[0];
            }
            throw new Refusal("The application has ended.");
        }

        boolean admits(DataInputStream in) throws IOException {
            int length = in.readInt();
            if (length < 0 || length > MOST_SECRET_BYTES) return false;
            return MessageDigest.isEqual(in.readNBytes(length), (secret + "\0").getBytes("UTF-8"));
        }
    }

    // R is shown its message alone.
    public static class Refusal extends RuntimeException {
        Refusal(String message) {
            super(message);
        }
    }

    // SparkR's protocol. A call is a length and that many bytes; its answer is a status and a value.
    public static class Connection extends Thread {
        private final Server server;
        private final Socket socket;

        Connection(Server server, Socket socket) {
            this.server = server;
            this.socket = socket;
            setDaemon(true);
        }

        public void run() {
            try {
                socket.setTcpNoDelay(true);
                socket.setSoTimeout(GREETING_MS);
                DataInputStream in = new DataInputStream(new BufferedInputStream(socket.getInputStream()));
                DataOutputStream out = new DataOutputStream(new BufferedOutputStream(socket.getOutputStream()));
                if (!server.admits(in)) return;
                socket.setSoTimeout(0);
                server.tenant.enter();
                SerDe.writeString(out, "ok");
                while (true) {
                    out.flush();
                    byte[] call = new byte[in.readInt()];
                    in.readFully(call);
                    reply(new DataInputStream(new ByteArrayInputStream(call))).writeTo(out);
                }
            } catch (IOException gone) {
                return;
            } finally {
                org.apache.hadoop.io.IOUtils.closeSocket(socket);
            }
        }

        private ByteArrayOutputStream reply(DataInputStream in) throws IOException {
            ByteArrayOutputStream bytes = new ByteArrayOutputStream();
            DataOutputStream out = new DataOutputStream(bytes);
            try {
                Object value = new Call(server, in).result();
                out.writeInt(0);
                SerDe.writeObject(out, value, server.objects.jvmObjectTracker());
            } catch (Throwable error) {
                StringWriter trace = new StringWriter();
                error.printStackTrace(new PrintWriter(trace));
                bytes.reset();
                out.writeInt(-1);
                SerDe.writeString(out, error instanceof Refusal ? error.getMessage() : trace.toString());
            }
            return bytes;
        }
    }

    // Most go to Spark as they are. Those that begin or end a session, or would reach other applications, do not.
    public static class Call {
        private final Server server;
        private final RBackendHandler spark;
        private final String target;
        private final String name;
        private final Object receiver; // null for a static method
        private final Object[] arguments;

        Call(Server server, DataInputStream in) {
            this.server = server;
            spark = new RBackendHandler(server.objects);
            boolean isStatic = SerDe.readBoolean(in);
            String id = SerDe.readString(in);
            name = SerDe.readString(in);
            arguments = spark.readArgs(SerDe.readInt(in), in);
            receiver = isStatic ? null : server.objects.jvmObjectTracker().apply(new JVMObjectId(id));
            target = isStatic ? id : receiver.getClass().getName();
        }

        private boolean is(String type, String method) {
            return target.equals(type) && name.equals(method);
        }

        Object result() throws Throwable {
            if (is("SparkRHandler", "rm")) server.objects.jvmObjectTracker().remove(new JVMObjectId((String) arguments[0]));
            if (is("SparkRHandler", "finish")) server.ask("finish");
            if (target.equals("SparkRHandler")) return name.equals("echo") ? arguments[0] : null;
            if (is("org.apache.spark.api.r.RRDD", "createSparkContext")) return startContext();
            if (is(SQL, "getOrCreateSparkSession") || is(SQL, "setSparkContextSessionConf")) {
                return server.ask("session" + pairs("", arguments[1]));
            }
            if (receiver instanceof JavaSparkContext && name.equals("stop")) return server.ask("stop");
            if (receiver instanceof JavaSparkContext && name.equals("addFile")) {
                return server.ask("add_file\0" + arguments[0] + "\0" + (arguments.length > 1 && Boolean.TRUE.equals(arguments[1])));
            }
            if (is("org.apache.spark.SparkFiles", "get")) return server.ask("file\0" + arguments[0]);
            if (is("org.apache.spark.SparkFiles", "getRootDirectory")) return server.ask("file\0");
            if (is(MODELS, "session")) return null;
            if (is(SQL, "dapply") || is(SQL, "gapply") || (target.endsWith("RRDD") && name.equals("<init>"))) server.madeFunctions = true;
            keepLocal();
            return is(MODELS, "load") ? loadModel() : watched();
        }

        private Object startContext() throws Exception {
            String named = "\0spark.master\0" + arguments[0] + "\0spark.app.name\0" + arguments[1] + "\0spark.home\0" + arguments[2];
            Object context = server.ask("context" + named + pairs("", arguments[4]) + pairs("spark.executorEnv.", arguments[5]));
            for (Object jar : (Object[]) arguments[3]) ((JavaSparkContext) context).addJar((String) jar);
            return context;
        }

        private static String pairs(String prefix, Object map) {
            StringBuilder text = new StringBuilder();
            for (Object key : ((Map) map).keySet()) text.append("\0" + prefix + key + "\0" + ((Map) map).get(key));
            return text.toString();
        }

        private Object loadModel() throws Throwable {
            LOADING_MODEL.lockInterruptibly();
            try {
                Class.forName(MODELS).getMethod("session", new Class[] {Class.forName("org.apache.spark.sql.SparkSession")})
                    .invoke(null, new Object[] {server.tenant.session()});
                return watched();
            } finally {
                LOADING_MODEL.unlock();
            }
        }

        // Where the default file system is another, such as HDFS, a local port needs its scheme.
        private void keepLocal() {
            if (server.localPath == null) return;
            String pattern = name.equals("sql") ? server.localPathInSql : target.matches(TAKE_PATHS) ? server.localPath : null;
            if (pattern == null || server.tenant.context().hadoopConfiguration().get("fs.defaultFS").startsWith("file:")) return;
            qualified(arguments, pattern);
        }

        private static Object qualified(Object value, String pattern) {
            if (value instanceof String) return ((String) value).replaceAll(pattern, "$1file://");
            if (value instanceof Object[]) {
                Object[] items = (Object[]) value;
                for (int at = 0; at < items.length; at++) items[at] = qualified(items[at], pattern);
            }
            if (value instanceof Map) {
                Map options = new HashMap((Map) value);
                for (Object key : new ArrayList(options.keySet())) options.put(key, qualified(options.get(key), pattern));
                return options;
            }
            return value;
        }

        // The checks on writes must hear of a look for earlier data, and of a deletion.
        private Object watched() throws Throwable {
            boolean onPath = receiver instanceof FileSystem && arguments.length > 0 && arguments[0] instanceof Path;
            Object value = null;
            try {
                value = invoke();
                return value;
            } catch (InvocationTargetException thrown) {
                server.ask("failed\0" + String.valueOf(thrown.getCause().getMessage()).replace('\0', ' '));
                throw thrown.getCause();
            } finally {
                boolean found = value instanceof Object[] ? ((Object[]) value).length > 0 : Boolean.TRUE.equals(value);
                if (onPath && name.equals("delete")) server.ask("note\0replace\0" + arguments[0]);
                if (onPath && PROBES.contains(name) && !found) server.ask("note\0read\0" + arguments[0]);
            }
        }

        private Object invoke() throws Exception {
            Class type = receiver != null ? receiver.getClass() : Class.forName(target, true, Thread.currentThread().getContextClassLoader());
            if (name.equals("<init>")) return ((Constructor) matching(Arrays.asList(type.getConstructors()))).newInstance(arguments);
            List named = new ArrayList();
            for (Method each : type.getMethods()) {
                if (each.getName().equals(name)) named.add(each);
            }
            Method method = (Method) matching(named);
            Method own = PrivateCalls.inPlaceOf(method);
            if (own == null) return method.invoke(receiver, arguments);
            return own.invoke(null, PrivateCalls.argumentsFor(method, receiver, arguments));
        }

        private Object matching(List candidates) {
            Class[][] signatures = new Class[candidates.size()][];
            for (int at = 0; at < signatures.length; at++) signatures[at] = ((Executable) candidates.get(at)).getParameterTypes();
            scala.Option found = spark.findMatchedSignature(signatures, arguments);
            if (found.isEmpty()) throw new Refusal("No method " + name + " of " + target + " takes these arguments.");
            return candidates.get(((Integer) found.get()).intValue());
        }
    }
}
