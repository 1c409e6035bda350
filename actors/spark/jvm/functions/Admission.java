// The floats and texts that may enter GraalPy. Any other hands over.
package paceline;

import java.util.BitSet;

public class Admission {
    static void requireNumber(double value) {
        if (Math.abs(value) < (double) (1L << 53)) return;
        // Only CPython tells one NaN from another, as `in` and a dict do.
        if (Double.isNaN(value)) throw new HandOver("a value is NaN");
        // Within a list or a tuple, GraalPy takes such a float for equal to the integers near it.
        if (Math.abs(value) <= (double) Long.MAX_VALUE) throw new HandOver("a float is between 2^53 and 2^63");
    }

    static void requireText(String text, BitSet trusted) {
        for (int at = 0; at < text.length(); at++) {
            char each = text.charAt(at);
            if (each >= ' ' && each < 0x7f) continue;
            int code = text.codePointAt(at);
            if (!trusted.get(code)) throw new HandOver(String.format("a text holds U+%04X", Integer.valueOf(code)));
            at += Character.charCount(code) - 1;
        }
    }
}
