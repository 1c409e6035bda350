// Pickles a batch of plain data, for CPython and for Spark's own reader.
package paceline;

import java.math.BigInteger;
import java.nio.charset.StandardCharsets;
import java.util.*;

public class PickleWriter {
    private byte[] output = new byte[1024];
    private int size;

    static byte[] batch(List values) {
        PickleWriter writer = new PickleWriter();
        writer.put(0x80);
        writer.put(4);
        writer.write(new Group(Group.LIST, values));
        writer.put('.');
        return Arrays.copyOf(writer.output, writer.size);
    }

    private void write(Object value) {
        if (value instanceof String) sized('X', encoded((String) value));
        else if (value instanceof Long) writeLong(((Long) value).longValue());
        else if (value instanceof Double) number('G', Long.reverseBytes(Double.doubleToRawLongBits(((Double) value).doubleValue())), 8);
        else if (value == null) put('N');
        else if (value instanceof Boolean) put(((Boolean) value).booleanValue() ? 0x88 : 0x89);
        else writeGroup((Group) value);
    }

    private void writeLong(long value) {
        if (value == (int) value) number('J', value, 4);
        else writeBig(BigInteger.valueOf(value));
    }

    private void writeBig(BigInteger value) {
        byte[] content = value.toByteArray();
        org.apache.commons.lang3.ArrayUtils.reverse(content);
        sized(0x8b, content);
    }

    private void writeGroup(Group group) {
        List members = group.members;
        switch (group.letter) {
            case Group.TUPLE: marked(members, 't'); break;
            case Group.LIST: put(']'); marked(members, 'e'); break;
            case Group.DICT: put('}'); marked(members, 'u'); break;
            case Group.BIG: writeBig(new BigInteger((String) members.get(0), 16)); break;
            case Group.BYTES: sized('B', group.content()); break;
            case Group.ROW: call("pyspark.sql.types\n_create_row", members); break;
            case Group.DATE: call("datetime\ndate", members); break;
            case Group.DATETIME: call("datetime\ndatetime", members); break;
            case Group.COUNTER: call("collections\nCounter", members); break;
            default:
                name("collections\ndefaultdict");
                name("builtins\n" + members.get(0));
                put(0x85);
                put('R');
                marked(((Group) members.get(1)).members, 'u');
        }
    }

    private void call(String function, List arguments) {
        name(function);
        marked(arguments, 't');
        put('R');
    }

    private void name(String lines) {
        put('c');
        putAll(encoded(lines + "\n"));
    }

    private void marked(List members, int ending) {
        put('(');
        for (int n = 0; n < members.size(); n++) write(members.get(n));
        put(ending);
    }

    private void sized(int code, byte[] content) {
        number(code, content.length, 4);
        putAll(content);
    }

    private void number(int code, long value, int width) {
        put(code);
        for (int n = 0; n < width; n++) put((int) (value >> 8 * n));
    }

    private void put(int value) {
        if (size == output.length) output = Arrays.copyOf(output, 2 * size);
        output[size++] = (byte) value;
    }

    private void putAll(byte[] content) {
        if (size + content.length > output.length) output = Arrays.copyOf(output, 2 * (size + content.length));
        System.arraycopy(content, 0, output, size, content.length);
        size += content.length;
    }

    private static byte[] encoded(String text) {
        return text.getBytes(StandardCharsets.UTF_8);
    }
}
