// Carries many values between Java and GraalPy in one call. guest/tape.py describes it.
package paceline;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.*;

public class Tape {
    static final int SEPARATOR = 0x1f;

    private final StringBuilder letters = new StringBuilder();
    private final StringBuilder texts = new StringBuilder();
    private final BitSet trusted;
    private ByteBuffer longs = numbers(new byte[4096]);
    private ByteBuffer doubles = numbers(new byte[4096]);

    Tape(BitSet trusted) {
        this.trusted = trusted;
    }

    void write(Object value) {
        if (value instanceof String) writeText((String) value);
        else if (value instanceof Long) writeLong('I', ((Long) value).longValue());
        else if (value instanceof Double) writeDouble(((Double) value).doubleValue());
        else if (value == null) letters.append('N');
        else if (value instanceof Boolean) letters.append(((Boolean) value).booleanValue() ? 'T' : 'F');
        else if (value instanceof Group) writeGroup((Group) value);
        else throw new HandOver("a value is not plain data");
    }

    private void writeGroup(Group group) {
        int count = group.members.size();
        for (int n = 0; n < count; n++) write(group.members.get(n));
        writeLong((char) group.letter, count);
    }

    private void writeLong(char letter, long value) {
        letters.append(letter);
        if (!longs.hasRemaining()) longs = larger(longs);
        longs.putLong(value);
    }

    private void writeDouble(double value) {
        Admission.requireNumber(value);
        letters.append('D');
        if (!doubles.hasRemaining()) doubles = larger(doubles);
        doubles.putDouble(value);
    }

    private void writeText(String text) {
        Admission.requireText(text, trusted);
        letters.append('S');
        texts.append(text).append((char) SEPARATOR);
    }

    String[] parts() {
        return new String[] {letters.toString(), latin(longs), latin(doubles), texts.toString()};
    }

    static List read(String[] parts) {
        ByteBuffer longs = numbers(parts[1].getBytes(StandardCharsets.ISO_8859_1));
        ByteBuffer doubles = numbers(parts[2].getBytes(StandardCharsets.ISO_8859_1));
        String letters = parts[0], texts = parts[3];
        ArrayList values = new ArrayList(letters.length());
        int start = 0;
        for (int at = 0; at < letters.length(); at++) {
            char letter = letters.charAt(at);
            if (letter == 'S') {
                int end = texts.indexOf(SEPARATOR, start);
                values.add(texts.substring(start, end < 0 ? texts.length() : end));
                start = end + 1;
            }
            else if (letter == 'I') values.add(Long.valueOf(longs.getLong()));
            else if (letter == 'D') values.add(Double.valueOf(doubles.getDouble()));
            else if (letter == 'N') values.add(null);
            else if (letter == 'T' || letter == 'F') values.add(Boolean.valueOf(letter == 'T'));
            else {
                Object[] members = new Object[(int) longs.getLong()];
                for (int n = members.length - 1; n >= 0; n--) members[n] = values.remove(values.size() - 1);
                values.add(new Group(letter, Arrays.asList(members)));
            }
        }
        return values;
    }

    private static ByteBuffer numbers(byte[] content) {
        return ByteBuffer.wrap(content).order(ByteOrder.nativeOrder());
    }

    private static ByteBuffer larger(ByteBuffer full) {
        return numbers(new byte[2 * full.capacity()]).put(full.array());
    }

    private static String latin(ByteBuffer numbers) {
        return new String(numbers.array(), 0, numbers.position(), StandardCharsets.ISO_8859_1);
    }
}
