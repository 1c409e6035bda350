// Reads a pickled batch of plain data. Spark's own reader loses a dict's order, and GraalPy's is slow.
package paceline;

import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.*;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.StructType;

public class PickleReader {
    private final ByteBuffer input;
    private final ArrayList stack = new ArrayList();
    private final ArrayDeque marks = new ArrayDeque();
    private final ArrayList memo = new ArrayList();
    private boolean sharesContainers;

    private PickleReader(byte[] pickle) {
        input = ByteBuffer.wrap(pickle).order(ByteOrder.LITTLE_ENDIAN);
    }

    static List batch(byte[] pickle) {
        PickleReader reader = new PickleReader(pickle);
        for (int code = reader.nextByte(); code != '.'; code = reader.nextByte()) reader.step(code);
        Group batch = (Group) reader.pop();
        if (reader.sharesContainers) requireUnshared(batch, Collections.newSetFromMap(new IdentityHashMap()));
        return batch.members;
    }

    private void step(int code) {
        switch (code) {
            case 0x80: nextByte(); break; // PROTO
            case 0x95: input.getLong(); break; // FRAME
            case 'N': stack.add(null); break;
            case 0x88: case 0x89: stack.add(Boolean.valueOf(code == 0x88)); break;
            case 'K': stack.add(Long.valueOf((long) nextByte())); break;
            case 'M': stack.add(Long.valueOf((long) (input.getShort() & 0xffff))); break;
            case 'J': stack.add(Long.valueOf((long) input.getInt())); break;
            case 'I': stack.add(Long.valueOf(line())); break;
            case 0x8a: case 0x8b: stack.add(integer(code == 0x8a ? nextByte() : input.getInt())); break;
            case 'G': stack.add(Double.valueOf(Double.longBitsToDouble(Long.reverseBytes(input.getLong())))); break;
            case 0x8c: case 'X': stack.add(text(code == 'X' ? input.getInt() : nextByte())); break;
            case 'C': case 'B': stack.add(Group.bytes(bytes(code == 'B' ? input.getInt() : nextByte()))); break;
            case '(': marks.push(Integer.valueOf(stack.size())); break;
            case ')': stack.add(Group.of(Group.TUPLE, new Object[0])); break;
            case 0x85: case 0x86: case 0x87: stack.add(new Group(Group.TUPLE, last(code - 0x84))); break;
            case 't': stack.add(new Group(Group.TUPLE, marked())); break;
            case ']': stack.add(new Group(Group.LIST, new ArrayList())); break;
            case '}': stack.add(new Group(Group.DICT, new ArrayList())); break;
            case 'a': case 's': extend(last(code == 'a' ? 1 : 2)); break;
            case 'e': case 'u': extend(marked()); break;
            case 0x94: remember(memo.size()); break;
            case 'q': case 'r': remember(code == 'q' ? nextByte() : input.getInt()); break;
            case 'h': case 'j': recall(code == 'h' ? nextByte() : input.getInt()); break;
            case 'c': stack.add(new Name(line(), line())); break;
            case 0x93: List both = last(2); stack.add(new Name((String) both.get(0), (String) both.get(1))); break;
            case 'R': List call = last(2); stack.add(made(call.get(0), ((Group) call.get(1)).members)); break;
            default: throw new HandOver("a value is not plain data");
        }
    }

    private static Object made(Object maker, List arguments) {
        if (maker instanceof StructType) return SparkValues.fromPickled(arguments, (StructType) maker);
        String name = ((Name) maker).path;
        if (name.equals("pyspark.sql.types._parse_datatype_json_string")) return DataType.fromJson((String) arguments.get(0));
        if (name.equals("pyspark.sql.types._create_row_inbound_converter")) return arguments.get(0);
        if (name.equals("pyspark.sql.types._create_row") && Group.is(arguments.get(0), Group.LIST)) return new Group(Group.ROW, arguments);
        if (name.equals("datetime.date") && arguments.size() == 1) return new Group(Group.DATE, arguments);
        if (name.equals("datetime.datetime") && arguments.size() == 1) return new Group(Group.DATETIME, arguments);
        if (name.equals("collections.Counter")) return new Group(Group.COUNTER, arguments);
        throw new HandOver("a value is made by " + name);
    }

    // In CPython, a change to one would show in the other.
    private static void requireUnshared(Group group, Set seen) {
        boolean mayChange = group.letter == Group.LIST || group.letter == Group.DICT;
        if (mayChange && !seen.add(group)) throw new HandOver("two values share a list or a dict");
        for (int n = group.letter == Group.ROW ? 1 : 0; n < group.members.size(); n++) {
            if (group.members.get(n) instanceof Group) requireUnshared((Group) group.members.get(n), seen);
        }
    }

    private void extend(List members) {
        ((Group) stack.get(stack.size() - 1)).members.addAll(members);
    }

    private void remember(int index) {
        while (memo.size() <= index) memo.add(null);
        memo.set(index, stack.get(stack.size() - 1));
    }

    private void recall(int index) {
        sharesContainers |= memo.get(index) instanceof Group;
        stack.add(memo.get(index));
    }

    private Object pop() {
        return stack.remove(stack.size() - 1);
    }

    private List marked() {
        return last(stack.size() - ((Integer) marks.pop()).intValue());
    }

    private List last(int count) {
        Object[] values = new Object[count];
        for (int n = count - 1; n >= 0; n--) values[n] = pop();
        return Arrays.asList(values);
    }

    private int nextByte() {
        return input.get() & 0xff;
    }

    private byte[] bytes(int count) {
        byte[] content = new byte[count];
        input.get(content);
        return content;
    }

    private Object integer(int count) {
        byte[] content = bytes(count);
        org.apache.commons.lang3.ArrayUtils.reverse(content);
        return Group.integer(count == 0 ? BigInteger.ZERO : new BigInteger(content));
    }

    private String text(int count) {
        return decoded(bytes(count));
    }

    // Java and Python replace bytes that are not UTF-8 in different ways.
    static String decoded(byte[] content) {
        String text = new String(content, StandardCharsets.UTF_8);
        if (text.indexOf(0xfffd) >= 0 && !Arrays.equals(content, text.getBytes(StandardCharsets.UTF_8))) {
            throw new HandOver("a text is not UTF-8");
        }
        return text;
    }

    private String line() {
        StringBuilder text = new StringBuilder();
        for (int each = nextByte(); each != '\n'; each = nextByte()) text.append((char) each);
        return text.toString();
    }

    static class Name {
        final String path;

        Name(String module, String name) {
            path = module + "." + name;
        }
    }
}
