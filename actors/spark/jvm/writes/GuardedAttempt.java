// One attempt's staging paths, and its notes of what Spark did there.
// The two files are described in paceline/store/outputs/write_notes.py.
package paceline;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.StandardOpenOption;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.spark.sql.SparkSession;

public class GuardedAttempt {
    static final String RULES = "write-rules.json";
    private static final ObjectMapper JSON = new ObjectMapper();

    final JsonNode rules;
    final boolean hasOwnJvm;
    final AtomicBoolean queried = new AtomicBoolean();
    // The catalog's tables that were given a staging path.
    final Set tables = ConcurrentHashMap.newKeySet();
    volatile boolean wrote;
    volatile boolean hasLastingCheckpoint;
    volatile SparkSession session;

    private final File notes;

    GuardedAttempt(String scratch, boolean hasOwnJvm) throws IOException {
        this.rules = JSON.readTree(new File(scratch, RULES));
        this.notes = new File(scratch, "writes.jsonl");
        this.hasOwnJvm = hasOwnJvm;
    }

    // The staging folder that the text names, or null.
    JsonNode stagingIn(String text) {
        for (Object each : rules.get("staging")) {
            if (text.contains(((JsonNode) each).get("mark").asText())) return (JsonNode) each;
        }
        return null;
    }

    // The staging folder of the output that the path is, or lies in; or null.
    JsonNode stagingFor(String path) {
        for (Object each : rules.get("staging")) {
            if (placeOf(path).startsWith(placeOf(((JsonNode) each).get("output").asText()))) return (JsonNode) each;
        }
        return null;
    }

    static String placeOf(String path) {
        return path.replaceFirst("^file:/*", "/").replaceFirst("^s3a:", "s3:").replaceFirst("^(hdfs://[^/]*):8020/", "$1/") + "/";
    }

    void note(String op, String path) {
        String line = JSON.createObjectNode().put("op", op).put("path", path).toString() + "\n";
        try {
            Files.write(notes.toPath(), line.getBytes("UTF-8"), StandardOpenOption.CREATE, StandardOpenOption.APPEND);
        } catch (IOException error) {
            throw new java.io.UncheckedIOException(error);
        }
    }

    // The note fails the attempt even if the script catches the exception.
    void refuse(String op, JsonNode staging, String what) {
        note(op, staging.get("mark").asText());
        throw new IllegalStateException("Paceline does not let " + what + ".");
    }
}
