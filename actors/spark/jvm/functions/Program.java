// A user's function as source for GraalPy, with the data that it captured.
package paceline;

import java.io.Serializable;
import java.util.BitSet;
import java.util.UUID;
import org.apache.spark.util.CollectionAccumulator;

public class Program implements Serializable {
    final String id = UUID.randomUUID().toString();
    final String label;
    final String source;
    final String[] data;
    // The characters on which GraalPy agrees with the script's Python.
    final BitSet trusted;
    private final CollectionAccumulator notes;

    Program(String label, String source, String[] data, BitSet trusted, CollectionAccumulator notes) {
        this.label = label;
        this.source = source;
        this.data = data;
        this.trusted = trusted;
        this.notes = notes;
    }

    // For the script's log. `event` is "began" or "left" in a task, or "stays" in the driver.
    void note(String event, String reason) {
        notes.add(label + "\t" + event + "\t" + reason.replaceAll("\\s+", " "));
    }
}
