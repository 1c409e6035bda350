// SparkR's daemon for one attempt on one executor, with the attempt's variables, folder, files and log.
// The thread ends it and its workers. Spark cannot: a task that waits for R does not notice that it is cancelled.
package paceline;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.*;
import java.lang.reflect.Method;
import java.net.*;
import java.nio.file.Files;
import java.util.*;
import org.apache.commons.io.FileUtils;
import org.apache.spark.SparkFiles;
import org.apache.spark.TaskContext;
import org.apache.spark.api.r.BaseRRunner$;
import org.apache.spark.api.r.BufferedStreamThread;
import org.apache.spark.api.r.RAuthHelper;

public class RDaemon extends Thread {
    static final int TICK_MS = 100;
    static final long IDLE_MS = 10000;
    static final long START_MS = 120000;
    static final int LINES_KEPT = 100;
    // On another host SparkR may lie in another library than the driver's.
    static final String PROGRAM = ".libPaths(c(Sys.getenv('SPARKR_RLIBDIR'), .libPaths(), file.path(Sys.getenv('SPARK_HOME'), 'R', 'lib')));"
        + "Sys.setenv(SPARKR_RLIBDIR = dirname(find.package('SparkR')));"
        + "source(file.path(find.package('SparkR'), 'worker', 'daemon.R'))";

    BufferedStreamThread output;

    private final JsonNode orders;
    private final File lease; // null if this host cannot see it
    private final File folder;
    private final List tasks = new ArrayList();
    private final Set unpacked = new HashSet();
    private Process process;
    private Socket channel;
    private long lastUse = System.currentTimeMillis();
    private boolean ended;

    RDaemon(String orders, Map variables, TaskContext first) throws Exception {
        super("R daemon");
        setDaemon(true);
        this.orders = new ObjectMapper().readTree(orders);
        lease = new File(order("lease")).exists() ? new File(order("lease")) : null;
        folder = Files.createTempDirectory("paceline-r", new java.nio.file.attribute.FileAttribute[0]).toFile();
        tasks.add(first);
        ServerSocket listener = new ServerSocket(0, 1, InetAddress.getByName("localhost"));
        try {
            RAuthHelper secret = sparksSecret();
            launch(variables, listener.getLocalPort(), secret.secret());
            channel = await(listener, first);
            secret.authClient(channel);
        } catch (Exception error) {
            end();
            throw error;
        } finally {
            listener.close();
        }
    }

    private String order(String name) {
        return orders.get(name).asText();
    }

    private static RAuthHelper sparksSecret() throws Exception {
        for (Method each : BaseRRunner$.class.getMethods()) {
            if (each.getName().endsWith("authHelper")) return (RAuthHelper) each.invoke(BaseRRunner$.MODULE$, new Object[0]);
        }
        throw new NoSuchMethodException("BaseRRunner.authHelper");
    }

    private void launch(Map variables, int port, String secret) throws IOException {
        String program = new File(order("rscript")).canExecute() ? order("rscript") : order("otherwise");
        ProcessBuilder builder = new ProcessBuilder(new String[] {program, "--no-restore", "-e", PROGRAM}).redirectErrorStream(true);
        if (new File(order("cwd")).isDirectory()) builder.directory(new File(order("cwd")));
        Map environment = builder.environment();
        environment.putAll(variables);
        environment.put("TMPDIR", folder.getPath());
        environment.put("SPARKR_RLIBDIR", order("library"));
        environment.put("SPARKR_WORKER_PORT", String.valueOf(port));
        environment.put("SPARKR_WORKER_SECRET", secret);
        environment.put("SPARKR_BACKEND_CONNECTION_TIMEOUT", order("timeout"));
        environment.put("SPARKR_IS_RUNNING_ON_WORKER", "TRUE");
        environment.put("SPARKR_SPARKFILES_ROOT_DIR", isShipped() ? new File(folder, "files").getPath() : order("files"));
        try {
            process = builder.start();
        } catch (IOException error) {
            throw new IOException(cannotStart(error.getMessage()));
        }
        output = new BufferedStreamThread(new Logged(process.getInputStream(), log()), "output of R", LINES_KEPT);
        output.setDaemon(true);
        output.start();
    }

    private boolean isShipped() {
        return orders.get("shipped").asBoolean();
    }

    // As for Python's workers, in workspace.py.
    private File log() throws IOException {
        if (lease == null) return null;
        if (host().equals(order("driver_host"))) return new File(order("log"));
        new File(order("task_logs")).mkdir();
        return new File(order("task_logs"), host());
    }

    private static String host() throws IOException {
        return Files.readString(new File("/proc/sys/kernel/hostname").toPath()).trim();
    }

    private static String cannotStart(String why) throws IOException {
        return "R did not start on " + host() + ". Every host with an executor needs Rscript and SparkR. " + why;
    }

    private Socket await(ServerSocket listener, TaskContext task) throws Exception {
        listener.setSoTimeout(TICK_MS);
        while (process.isAlive() && !task.isInterrupted() && System.currentTimeMillis() - lastUse < START_MS) {
            try {
                return listener.accept();
            } catch (SocketTimeoutException notYet) {
                continue;
            }
        }
        output.join(TICK_MS);
        throw new IOException(cannotStart(output.getLines()));
    }

    // False if it has ended.
    synchronized boolean accept(TaskContext task) {
        if (ended || !process.isAlive()) return false;
        tasks.add(task);
        return true;
    }

    synchronized void fork(byte[] port) throws IOException {
        if (isShipped()) unpackNews();
        channel.getOutputStream().write(port);
    }

    // Which worker is the task's is unknown, so all are killed, and Spark tries the other tasks again.
    synchronized void fail(TaskContext task, Throwable error) {
        if (ended || !tasks.contains(task) || task.isCompleted()) return;
        synchronized (output) { // the task's error quotes these lines
            Arrays.fill(output.lines(), null);
            output.lines()[(output.lineIdx() + LINES_KEPT - 1) % LINES_KEPT] = "Its input failed: " + error;
        }
        end();
    }

    // What shipping.py has sent.
    private void unpackNews() {
        File[] arrived = new File(SparkFiles.getRootDirectory()).listFiles();
        Arrays.sort(arrived);
        for (File each : arrived) {
            boolean isOurs = each.getName().startsWith(order("tag") + ".") && each.getName().endsWith(".zip");
            if (isOurs && unpacked.add(each)) org.apache.spark.util.Utils.unpack(each, folder);
        }
    }

    public void run() {
        try {
            while (!endIfUnwanted()) Thread.sleep(TICK_MS);
        } catch (InterruptedException stopped) {
            end();
        }
    }

    private synchronized boolean endIfUnwanted() {
        boolean isWanted = false;
        for (Iterator each = tasks.iterator(); each.hasNext();) {
            TaskContext task = (TaskContext) each.next();
            if (task.isCompleted()) each.remove();
            else isWanted |= !task.isInterrupted();
        }
        if (isWanted) lastUse = System.currentTimeMillis();
        boolean mayBeWanted = tasks.isEmpty() && System.currentTimeMillis() - lastUse < IDLE_MS && (lease == null || lease.exists());
        if (!isWanted && !mayBeWanted) end();
        return ended;
    }

    private synchronized void end() {
        ended = true;
        if (process != null) {
            Object[] workers = process.descendants().toArray();
            process.toHandle().destroyForcibly();
            for (Object each : workers) ((ProcessHandle) each).destroyForcibly();
        }
        org.apache.hadoop.io.IOUtils.closeSocket(channel);
        FileUtils.deleteQuietly(folder);
    }

    // Copies what R prints to the attempt's log.
    static class Logged extends FilterInputStream {
        private final File log;

        Logged(InputStream printed, File log) {
            super(printed);
            this.log = log;
        }

        public int read(byte[] bytes, int from, int most) throws IOException {
            int length = super.read(bytes, from, most);
            if (length <= 0 || log == null) return length;
            try {
                if (log.getParentFile().exists()) FileUtils.writeByteArrayToFile(log, bytes, from, length, true);
            } catch (IOException unwritable) {
                return length; // which must not fail the work that is being logged
            }
            return length;
        }
    }
}
