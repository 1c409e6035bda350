// A Python value that has members. Plain values are null, Boolean, Long, Double and String.
package paceline;

import java.math.BigInteger;
import java.util.*;
import org.apache.commons.codec.binary.Hex;

public class Group {
    // The letters are those of guest/tape.py. A dict's members are keys and values in turn.
    static final int TUPLE = '(', LIST = '[', DICT = '{', ROW = 'R', BIG = 'G', BYTES = 'B';
    static final int DATE = 'd', DATETIME = 't', COUNTER = 'C', DEFAULTDICT = 'E';

    final int letter;
    final List members;

    Group(int letter, List members) {
        this.letter = letter;
        this.members = members;
    }

    static Group of(int letter, Object... members) {
        return new Group(letter, Arrays.asList(members));
    }

    static Group bytes(byte[] content) {
        return of(BYTES, Hex.encodeHexString(content));
    }

    static Object integer(BigInteger value) {
        if (value.bitLength() < 64) return Long.valueOf(value.longValue());
        return of(BIG, value.toString(16));
    }

    static boolean is(Object value, int letter) {
        return value instanceof Group && ((Group) value).letter == letter;
    }

    // The members of a tuple or a Row; null for anything else.
    static List tupleMembers(Object value) {
        if (is(value, ROW)) return ((Group) ((Group) value).members.get(1)).members;
        return is(value, TUPLE) ? ((Group) value).members : null;
    }

    byte[] content() {
        try {
            return Hex.decodeHex((String) members.get(0));
        } catch (org.apache.commons.codec.DecoderException error) {
            throw new IllegalStateException(error);
        }
    }
}
