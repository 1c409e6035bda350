// One argument of a UDF, for a batch of rows. Numbers stay unboxed unless one of them is null.
package paceline;

import java.util.*;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.*;

public class ArgumentColumn {
    private final DataType type;
    private long[] longs;
    private double[] doubles;
    private Object[] values;

    ArgumentColumn(DataType type, int count) {
        this.type = type;
        if (type instanceof LongType || type instanceof IntegerType) longs = new long[count];
        else if (type instanceof DoubleType) doubles = new double[count];
        else values = new Object[count];
    }

    void set(int n, InternalRow row, int at) throws Exception {
        if (values == null && row.isNullAt(at)) box(n);
        if (values != null) values[n] = SparkValues.read(row, at, type);
        else if (doubles != null) doubles[n] = row.getDouble(at);
        else longs[n] = type instanceof LongType ? row.getLong(at) : (long) row.getInt(at);
    }

    private void box(int filled) {
        values = new Object[doubles != null ? doubles.length : longs.length];
        for (int n = 0; n < filled; n++) values[n] = doubles != null ? (Object) Double.valueOf(doubles[n]) : (Object) Long.valueOf(longs[n]);
    }

    Object toGuest(GuestValues guest, BitSet trusted) throws ReflectiveOperationException {
        if (values != null) return guest.batchOf(Arrays.asList(values), trusted);
        return doubles != null ? guest.listOfDoubles(doubles) : guest.listOfLongs(longs);
    }
}
