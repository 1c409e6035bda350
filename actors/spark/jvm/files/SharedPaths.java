// Finds out whether an executor sees a local path as the driver does. Where it does not, Spark leaves each
// task's part on that task's host, and reports success.
package paceline;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.util.*;
import org.apache.spark.api.plugin.PluginContext;

public class SharedPaths {
    static final String CHECK = "spark.paceline.sharedPaths.check";
    // A network file system shows news late.
    private static final long PATIENCE_MS = 4000, POLL_MS = 200;
    private static final long ABSENT = -1;
    private static final String OR_UNCHECKED = " If no executor uses it, give the port as {\"path\": ..., \"check\": false}.";

    // Null in a driver, and in an executor that does not check.
    static volatile PluginContext executor;

    static String host() {
        return org.apache.spark.SparkEnv.get().blockManager().blockManagerId().host();
    }

    // The driver's answer.
    static Long sizeHere(String path) {
        File file = new File(path);
        if (!file.exists()) {
            try {
                // Opening a folder makes an NFS client drop what it has cached about it.
                Files.newDirectoryStream(file.getAbsoluteFile().getParentFile().toPath()).close();
            } catch (IOException unreadable) {
                return Long.valueOf(ABSENT);
            }
        }
        return Long.valueOf(file.exists() ? file.length() : ABSENT);
    }

    // Null if it is shared. A folder that cannot be written here passes, since no write there can go astray.
    static String folderFault(File folder, String name) throws IOException {
        String fault = name + " is not shared with " + host() + ". Spark would leave part of the data on"
            + " each host. Use a folder that every host mounts at the same path, or an hdfs:// or s3a:// URI.";
        if (!folder.isDirectory()) return fault;
        File token = new File(folder, ".paceline-check-" + UUID.randomUUID());
        try {
            token.createNewFile();
        } catch (IOException unwritable) {
            return null;
        }
        try {
            long giveUpAt = System.currentTimeMillis() + PATIENCE_MS;
            while (sizeOnDriver(token) == ABSENT) {
                if (!pause(giveUpAt)) return token.exists() ? fault : null; // a cancelled job's folder goes
            }
            return null;
        } finally {
            token.delete();
        }
    }

    // Null if the file has the driver's size here, or if the driver has none, or if it is still growing.
    static String fileFault(File file) throws IOException {
        long theirs = sizeOnDriver(file), giveUpAt = System.currentTimeMillis() + PATIENCE_MS, ours = ABSENT;
        while (theirs != ABSENT && (ours = sizeHere(file.getPath()).longValue()) != theirs) {
            if (!pause(giveUpAt)) {
                String here = ours == ABSENT ? "is missing" : "has " + ours + " bytes and not the driver's " + theirs;
                return "The input " + file + " " + here + " on " + host() + ". Put it in a folder that every"
                    + " host mounts at the same path, or on HDFS or S3, or copy it to every host.";
            }
            if (sizeOnDriver(file) != theirs) return null;
        }
        return null;
    }

    // `needs` is described in actors/session/master/hosts.py. One fault is enough, and each may take a while.
    static List faults(String needs) throws IOException {
        if (executor == null) return new ArrayList();
        JsonNode wanted = new ObjectMapper().readTree(needs);
        List faults = new ArrayList();
        for (Object each : wanted.get("folders")) {
            JsonNode folder = (JsonNode) each;
            String fault = folderFault(new File(folder.get("folder").asText()), folder.get("name").asText());
            if (fault != null && faults.add(fault + OR_UNCHECKED)) break;
        }
        for (Object each : wanted.get("inputs")) {
            for (Object path : (JsonNode) each) {
                File file = new File(((JsonNode) path).asText());
                String fault = fileFault(file);
                if (fault != null && faults.add(fault + OR_UNCHECKED)) return faults;
            }
        }
        return faults;
    }

    private static long sizeOnDriver(File file) throws IOException {
        try {
            return ((Long) executor.ask(file.getAbsolutePath())).longValue();
        } catch (Exception error) {
            throw new IOException("The driver did not say whether it sees " + file, error);
        }
    }

    // False once it is too late.
    private static boolean pause(long giveUpAt) throws IOException {
        try {
            Thread.sleep(POLL_MS);
        } catch (InterruptedException killed) {
            throw new java.io.InterruptedIOException();
        }
        return System.currentTimeMillis() < giveUpAt;
    }
}
