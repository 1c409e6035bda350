// One partition's way through a chain of RDD functions. Nothing is given out until all of it has been computed.
package paceline;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.*;
import org.apache.spark.SparkEnv;
import org.apache.spark.unsafe.Platform;

public class StageTask implements java.util.function.Function {
    private static final int BATCH_BYTES = 1 << 16;
    // A generator may never end, where only its first items are wanted.
    private static final long MOST_OUTPUT = 2L << 30;

    private final JvmPythonRDD stage;
    private final scala.collection.Iterator input;
    private final Spool taken = new Spool();
    private final Spool output = new Spool();
    private final List unbatched = new ArrayList();
    private int split;
    private GuestValues guest;
    private Object batch;
    // GraalPy would wrap them. Spark must see a failure of the input as it was thrown.
    private Throwable failure;
    private HandOver reason;

    StageTask(JvmPythonRDD stage, scala.collection.Iterator input) {
        this.stage = stage;
        this.input = input;
    }

    Iterator run(int split) {
        this.split = split;
        try {
            Interpreters.of(SparkEnv.get().conf()).use(this);
        } catch (HandOver inGraalPy) {
            if (reason == null) reason = inGraalPy;
        }
        if (failure != null) Platform.throwException(failure);
        if (reason != null) {
            output.discard();
            throw reason;
        }
        if (!unbatched.isEmpty()) keep(output, PickleWriter.batch(unbatched));
        taken.discard();
        return output;
    }

    public Object apply(Object interpreter) {
        guest = ((Interpreter) interpreter).values;
        ((Interpreter) interpreter).runStage(stage.program, split, this);
        return null;
    }

    // PySpark's worker takes a text and its UTF-8 alike.
    Iterator wholeInput() {
        return new Iterator() {
            public boolean hasNext() { return taken.hasNext() || input.hasNext(); }
            public Object next() { return taken.hasNext() ? taken.next() : (Object) bytesOf(input.next()); }
        };
    }

    // Called from Python. Whether there is another batch, which `batch` then gives.
    public boolean read() {
        List values = new ArrayList();
        try {
            for (long size = 0; values.isEmpty() || size + values.size() < BATCH_BYTES; ) {
                byte[] item = take();
                if (item == null) break;
                size += item.length;
                if (stage.readsText) values.add(PickleReader.decoded(item));
                else values.addAll(PickleReader.batch(item));
            }
            batch = guest.batchOf(values, stage.program.trusted);
        } catch (Exception error) {
            stop(error);
        }
        return !values.isEmpty();
    }

    public Object batch() {
        return batch;
    }

    private byte[] take() {
        try {
            if (!input.hasNext()) return null;
            byte[] item = bytesOf(input.next());
            keep(taken, item);
            return item;
        } catch (Throwable error) {
            failure = error;
            throw new HandOver("its input failed");
        }
    }

    private static byte[] bytesOf(Object item) {
        return item instanceof String ? ((String) item).getBytes(StandardCharsets.UTF_8) : (byte[]) item;
    }

    // Called from Python, with a tape of results.
    public void write(String letters, String longs, String doubles, String texts) {
        try {
            List values = Tape.read(new String[] {letters, longs, doubles, texts});
            if (stage.output.equals("shuffle")) writeByPartition(values);
            else if (stage.output.equals("bytes")) for (Object each : values) keep(output, ((Group) each).content());
            else writeBatches(values);
            if (output.size > MOST_OUTPUT) throw new HandOver("a partition's output passes 2 GiB");
        } catch (RuntimeException error) {
            stop(error);
        }
    }

    private void writeBatches(List values) {
        if (stage.size == 0 && !values.isEmpty()) keep(output, PickleWriter.batch(values));
        for (int n = 0; stage.size > 0 && n < values.size(); n++) {
            unbatched.add(values.get(n));
            if (unbatched.size() < stage.size) continue;
            keep(output, PickleWriter.batch(unbatched));
            unbatched.clear();
        }
    }

    private void writeByPartition(List pairs) {
        Map buckets = new LinkedHashMap();
        for (Object each : pairs) {
            List pair = Group.is(each, Group.LIST) ? ((Group) each).members : Group.tupleMembers(each);
            if (pair == null || pair.size() != 2) throw new HandOver("an item is not a key and a value");
            Long partition = Long.valueOf(Math.floorMod(PortableHash.of(pair.get(0)), (long) stage.size));
            if (!buckets.containsKey(partition)) buckets.put(partition, new ArrayList());
            ((List) buckets.get(partition)).add(new Group(Group.TUPLE, pair));
        }
        for (Object partition : buckets.keySet()) {
            keep(output, ByteBuffer.allocate(8).putLong(((Long) partition).longValue()).array());
            keep(output, PickleWriter.batch((List) buckets.get(partition)));
        }
    }

    private void stop(Exception error) {
        reason = error instanceof HandOver ? (HandOver) error : new HandOver("a value could not be converted: " + error);
        throw reason;
    }

    private static void keep(Spool spool, byte[] item) {
        try {
            spool.add(item);
        } catch (IOException error) {
            throw new java.io.UncheckedIOException(error);
        }
    }
}
