// Converts between Spark's values and Python's, as PySpark's pickles would.
package paceline;

import java.lang.reflect.Method;
import java.time.LocalDate;
import java.util.*;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.execution.python.EvaluatePython$;
import org.apache.spark.sql.types.*;

public class SparkValues {
    // Spark 4.1 added an argument that concerns only binary values.
    private static final Method TO_JAVA = toJava();

    private static Method toJava() {
        for (Method each : EvaluatePython$.class.getMethods()) if (each.getName().equals("toJava")) return each;
        throw new IllegalStateException("Spark has no EvaluatePython.toJava");
    }

    static boolean isScalar(DataType type) {
        return isInteger(type) || type instanceof DoubleType || type instanceof FloatType || type instanceof BooleanType
            || type.catalogString().equals("string");
    }

    private static boolean isInteger(DataType type) {
        return type instanceof LongType || type instanceof IntegerType || type instanceof ShortType || type instanceof ByteType;
    }

    static boolean isSupported(DataType type) {
        if (type instanceof ArrayType) return isSupported(((ArrayType) type).elementType());
        if (type instanceof MapType) return isSupported(((MapType) type).keyType()) && isSupported(((MapType) type).valueType());
        if (!(type instanceof StructType)) return isScalar(type) || type instanceof DateType || type instanceof NullType;
        for (StructField field : ((StructType) type).fields()) if (!isSupported(field.dataType())) return false;
        return true;
    }

    static Object read(InternalRow row, int at, DataType type) throws Exception {
        if (row.isNullAt(at)) return null;
        if (type instanceof StringType) return row.getUTF8String(at).toString();
        if (type instanceof LongType) return Long.valueOf(row.getLong(at));
        if (type instanceof DoubleType) return Double.valueOf(row.getDouble(at));
        if (type instanceof IntegerType) return Long.valueOf((long) row.getInt(at));
        if (type instanceof BooleanType) return Boolean.valueOf(row.getBoolean(at));
        Object[] arguments = {row.get(at, type), type, Boolean.FALSE};
        return toPython(TO_JAVA.invoke(EvaluatePython$.MODULE$, Arrays.copyOf(arguments, TO_JAVA.getParameterCount())), type);
    }

    // A row of `df.rdd`, whose dates are still numbers.
    static Object fromPickled(List values, StructType type) {
        if (!isSupported(type)) throw new HandOver("a row is a " + type.catalogString());
        return row(values, type);
    }

    private static Object row(List values, StructType type) {
        Object[] members = new Object[values.size()];
        for (int n = 0; n < members.length; n++) members[n] = toPython(values.get(n), type.fields()[n].dataType());
        return Group.of(Group.ROW, Group.of(Group.TUPLE, (Object[]) type.fieldNames()), Group.of(Group.TUPLE, members));
    }

    // `value` is what Spark pickles, or what PickleReader makes of that.
    private static Object toPython(Object value, DataType type) {
        if (value == null || Group.is(value, Group.ROW)) return value;
        if (type instanceof DateType) return date(((Number) value).longValue());
        if (isInteger(type)) return Long.valueOf(((Number) value).longValue());
        if (value instanceof Float) return Double.valueOf(((Float) value).doubleValue());
        List members = new ArrayList();
        if (type instanceof StructType) {
            for (int n = 0; n < ((Row) value).length(); n++) members.add(((Row) value).get(n));
            return row(members, (StructType) type);
        }
        if (type instanceof ArrayType) {
            for (Object each : flat(value)) members.add(toPython(each, ((ArrayType) type).elementType()));
            return new Group(Group.LIST, members);
        }
        if (!(type instanceof MapType)) return value;
        MapType map = (MapType) type;
        for (Object each : flat(value)) members.add(toPython(each, members.size() % 2 == 0 ? map.keyType() : map.valueType()));
        return new Group(Group.DICT, members);
    }

    private static List flat(Object container) {
        if (container instanceof Group) return ((Group) container).members;
        if (container instanceof List) return (List) container;
        List members = new ArrayList();
        for (Object each : ((Map) container).entrySet()) {
            members.add(((Map.Entry) each).getKey());
            members.add(((Map.Entry) each).getValue());
        }
        return members;
    }

    // As Python pickles it.
    private static Object date(long days) {
        LocalDate day = LocalDate.ofEpochDay(days);
        int year = day.getYear();
        if (year < 1 || year > 9999) throw new HandOver("a date is in the year " + year);
        byte[] state = {(byte) (year >> 8), (byte) year, (byte) day.getMonthValue(), (byte) day.getDayOfMonth()};
        return Group.of(Group.DATE, Group.bytes(state));
    }

    // What Spark's unpickler would give. Spark then deals with a result of the wrong type in its own way.
    static Object unpickled(Object value) {
        if (value instanceof Long) {
            long number = ((Long) value).longValue();
            if (number == (int) number) return Integer.valueOf((int) number);
        }
        if (!(value instanceof Group)) return value;
        Group group = (Group) value;
        if (group.letter != Group.TUPLE && group.letter != Group.LIST && group.letter != Group.DICT) {
            throw new HandOver("a result is not of the declared type");
        }
        ArrayList members = new ArrayList();
        for (Object each : group.members) members.add(unpickled(each));
        if (group.letter != Group.DICT) return group.letter == Group.LIST ? (Object) members : (Object) members.toArray();
        // Spark's takes the pairs from last to first, into a map of their own. That decides the order.
        if (members.size() > 2000) throw new HandOver("a result has more than 1,000 keys");
        Map reversed = new HashMap(), map = new HashMap(0);
        for (int at = members.size() - 2; at >= 0; at -= 2) reversed.put(members.get(at), members.get(at + 1));
        map.putAll(reversed);
        return map;
    }

    // An Arrow UDF converts a result of another type by other rules.
    static void requireExactly(Object value, DataType type) {
        boolean isExact = value == null || (value instanceof String && type instanceof StringType)
            || (value instanceof Boolean && type instanceof BooleanType) || (value instanceof Double && type instanceof DoubleType && !((Double) value).isNaN());
        if (value instanceof Long && isInteger(type)) {
            long rest = ((Long) value).longValue() >> 8 * type.defaultSize() - 1;
            isExact = rest == 0 || rest == -1;
        }
        if (!isExact) throw new HandOver("a result is not of the declared type");
    }
}
