// A UDF's results for a batch of rows, as Spark's values. `run_udf` in guest/tasks.py is the other end.
package paceline;

import java.util.*;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.execution.python.EvaluatePython$;
import org.apache.spark.sql.types.*;
import org.apache.spark.unsafe.Platform;
import org.apache.spark.unsafe.types.UTF8String;

public class ResultColumn {
    private static final Object NULL = new Object();

    private final DataType type;
    private final byte[] numbers;
    // Null where `numbers` has the result.
    private final Object[] values;

    ResultColumn(GuestValues guest, Object results, int count, DataType type, boolean usesArrow) throws ReflectiveOperationException {
        this.type = type;
        Object[] parts = guest.members(results);
        values = new Object[count];
        numbers = guest.bytes(parts[0]);
        if (numbers == null) readPlain(guest, guest.members(parts[0]));
        else if (numbers.length < 8 * count) throw new IllegalStateException("a result is missing");
        readOthers(Tape.read(new String[] {parts[1].toString(), parts[2].toString(), parts[3].toString(), parts[4].toString()}), usesArrow);
    }

    private void readPlain(GuestValues guest, Object[] plain) {
        for (int n = 0; n < values.length; n++) {
            if (guest.isNone(plain[n])) values[n] = NULL;
            else values[n] = plain[n] instanceof Boolean ? plain[n] : (Object) UTF8String.fromString(plain[n].toString());
        }
    }

    // Each comes after the number of its row.
    private void readOthers(List others, boolean usesArrow) {
        scala.Function1 fromJava = EvaluatePython$.MODULE$.makeFromJava(type);
        for (int at = 0; at < others.size(); at += 2) {
            if (usesArrow) SparkValues.requireExactly(others.get(at + 1), type);
            Object value = fromJava.apply(SparkValues.unpickled(others.get(at + 1)));
            values[((Long) others.get(at)).intValue()] = value == null ? NULL : value;
        }
    }

    void copy(int n, InternalRow row, int at) {
        long offset = Platform.BYTE_ARRAY_OFFSET + 8L * n;
        if (values[n] == NULL) row.setNullAt(at);
        else if (values[n] != null) row.update(at, values[n]);
        else if (type instanceof DoubleType) row.setDouble(at, Platform.getDouble(numbers, offset));
        else if (type instanceof LongType) row.setLong(at, Platform.getLong(numbers, offset));
        else row.setInt(at, (int) Platform.getLong(numbers, offset));
    }
}
