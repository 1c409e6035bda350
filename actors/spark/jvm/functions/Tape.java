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

    void writeLong(char letter, long value) {
        letters.append(letter);
        if (!longs.hasRemaining()) longs = larger(longs);
        longs.putLong(value);
    }

    void writeDouble(double value) {
        // Within a list or a tuple, GraalPy takes such a float for equal to the integers near it.
        if (Math.abs(value) >= (double) (1L << 53) && Math.abs(value) <= (double) Long.MAX_VALUE) throw new HandOver("a float is between 2^53 and 2^63");
        letters.append('D');
        if (!doubles.hasRemaining()) doubles = larger(doubles);
        doubles.putDouble(value);
    }

    void writeText(String text) {
        for (int at = 0; at < text.length(); at++) {
            char each = text.charAt(at);
            if (each >= ' ' && each < 0x7f) continue;
            int code = text.codePointAt(at);
            if (!trusted.get(code)) throw new HandOver(String.format("a text holds U+%04X", Integer.valueOf(code)));
            at += Character.charCount(code) - 1;
        }
        letters.append('S');
        texts.append(text).append((char) SEPARATOR);
    }

    int size() {
        return letters.length() + (texts.length() >> 4);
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
