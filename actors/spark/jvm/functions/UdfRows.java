// A task's rows with their UDFs' results, computed in batches. From a batch that hands over, the worker goes on.
package paceline;

import java.io.Serializable;
import java.util.*;
import org.apache.spark.TaskContext;
import org.apache.spark.TaskKilledException;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.*;
import org.apache.spark.sql.types.StructType;
import scala.collection.JavaConverters;
import scala.collection.Seq;

public class UdfRows extends scala.collection.AbstractIterator {
    // Batches grow only while they are quick, so a slow function or a large result stays in small ones.
    private static final int FIRST_ROWS = 1024, MOST_ROWS = 8192;
    private static final long QUICK_NANOS = 10000000L;
    private static final int BATCH_BYTES = 1 << 20;

    private final Evaluator step;
    private final TaskContext task;
    private final Object split;
    private final scala.collection.Iterator input;
    private final UnsafeProjection[] arguments;
    private final UnsafeProjection output;
    private final ResultColumn[] results;
    private final InternalRow values;
    private final JoinedRow joined = new JoinedRow();
    private final List batch = new ArrayList();
    private int batchRows = FIRST_ROWS;
    private int at;
    private scala.collection.Iterator fromWorker;

    UdfRows(Evaluator step, TaskContext task, Object split, scala.collection.Iterator input) {
        this.step = step;
        this.task = task;
        this.split = split;
        this.input = input;
        arguments = new UnsafeProjection[step.calls.size()];
        StructType types = new StructType();
        for (int n = 0; n < arguments.length; n++) {
            types = types.add("result" + n, call(n).type);
            arguments[n] = UnsafeProjection.create(call(n).arguments, step.inputColumns);
            arguments[n].initialize(task.partitionId());
            call(n).note("began", "");
        }
        output = UnsafeProjection.create(step.outputColumns, step.outputColumns);
        results = new ResultColumn[arguments.length];
        values = new SpecificInternalRow(types);
        joined.withRight(values);
    }

    private UdfCall call(int n) {
        return (UdfCall) step.calls.get(n);
    }

    public boolean hasNext() {
        if (fromWorker == null && at == batch.size()) computeBatch();
        return fromWorker == null ? at < batch.size() : fromWorker.hasNext();
    }

    public Object next() {
        if (!hasNext()) throw new NoSuchElementException();
        if (fromWorker != null) return fromWorker.next();
        for (int n = 0; n < results.length; n++) results[n].copy(at, values, n);
        return output.apply((InternalRow) joined.withLeft((InternalRow) batch.get(at++)));
    }

    // PySpark's step has copied each row.
    private void computeBatch() {
        batch.clear();
        at = 0;
        for (long bytes = 0; batch.size() < batchRows && bytes < BATCH_BYTES && input.hasNext(); ) {
            Object row = input.next();
            if (row instanceof UnsafeRow) bytes += ((UnsafeRow) row).getSizeInBytes();
            batch.add(row);
        }
        if (batch.isEmpty()) return;
        int n = 0;
        long began = System.nanoTime();
        try {
            for (; n < results.length; n++) results[n] = call(n).results(batch, arguments[n]);
            if (System.nanoTime() - began < QUICK_NANOS) batchRows = Math.min(2 * batchRows, MOST_ROWS);
        } catch (TaskKilledException killed) {
            throw killed;
        } catch (Exception error) {
            handOver(n, error instanceof HandOver ? error.getMessage() : "a value could not be converted");
        }
    }

    private void handOver(int cause, String reason) {
        for (int n = 0; n < results.length; n++) call(n).note("left", n == cause ? reason : "a function beside it did");
        Iterator rest = org.sparkproject.guava.collect.Iterators.concat(batch.iterator(), JavaConverters.asJavaIterator(input));
        fromWorker = (scala.collection.Iterator) step.worker.apply(task, split, JavaConverters.asScalaIterator(rest));
    }

    public static class Evaluator extends scala.runtime.AbstractFunction3 implements Serializable {
        final List calls;
        final Seq inputColumns;
        final Seq outputColumns;
        final scala.Function3 worker;

        Evaluator(List calls, Seq inputColumns, Seq outputColumns, scala.Function3 worker) {
            this.calls = calls;
            this.inputColumns = inputColumns;
            this.outputColumns = outputColumns;
            this.worker = worker;
        }

        public Object apply(Object task, Object split, Object rows) {
            return new UdfRows(this, (TaskContext) task, split, (scala.collection.Iterator) rows);
        }
    }
}
