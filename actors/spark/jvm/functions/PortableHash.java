// PySpark's portable_hash under PYTHONHASHSEED=0. Tasks in the JVM and in CPython feed the same shuffle.
package paceline;

import java.math.BigInteger;
import java.util.List;

public class PortableHash {
    private static final long MODULUS = (1L << 61) - 1;

    private long a = 0x736f6d6570736575L, b = 0x646f72616e646f6dL, c = 0x6c7967656e657261L, d = 0x7465646279746573L;

    static long of(Object key) {
        if (key instanceof String) return ofText((String) key);
        if (key instanceof Long) return valid(((Long) key).longValue() % MODULUS);
        if (key == null) return 0;
        if (key instanceof Boolean) return ((Boolean) key).booleanValue() ? 1 : 0;
        if (key instanceof Double) return ofFloat(((Double) key).doubleValue());
        Group group = (Group) key;
        if (group.letter == Group.BYTES) return ofBytes(group.content());
        if (group.letter == Group.DATE) return of(group.members.get(0));
        if (group.letter == Group.BIG) return valid(new BigInteger((String) group.members.get(0), 16).remainder(BigInteger.valueOf(MODULUS)).longValue());
        List members = Group.tupleMembers(key);
        if (members == null) throw new HandOver("a key is of an unusual type");
        long hash = 0x345678;
        for (int n = 0; n < members.size(); n++) hash = (hash ^ of(members.get(n))) * 1000003 & Long.MAX_VALUE;
        return hash ^ members.size();
    }

    // The number's exact value, modulo 2^61 - 1.
    private static long ofFloat(double value) {
        if (Double.isNaN(value) || Double.isInfinite(value)) throw new HandOver("a key is not a finite number");
        int exponent = Math.max(Math.getExponent(value), Double.MIN_EXPONENT) - 52;
        long digits = (long) Math.scalb(Math.abs(value), -exponent);
        int turn = Math.floorMod(exponent, 61);
        long hash = digits << turn & MODULUS | digits >> 61 - turn;
        return valid(value < 0 ? -hash : hash);
    }

    // CPython hashes the text as it stores it: 1, 2 or 4 bytes for each character, by the widest.
    private static long ofText(String text) {
        int[] codes = new int[text.codePointCount(0, text.length())];
        int widest = 0;
        for (int n = 0, at = 0; n < codes.length; at += Character.charCount(codes[n++])) {
            codes[n] = text.codePointAt(at);
            widest |= codes[n];
        }
        int width = widest < 0x100 ? 1 : widest < 0x10000 ? 2 : 4;
        byte[] stored = new byte[codes.length * width];
        for (int n = 0; n < stored.length; n++) stored[n] = (byte) (codes[n / width] >> 8 * (n % width));
        return ofBytes(stored);
    }

    // SipHash-1-3, with a key of zeros.
    private static long ofBytes(byte[] content) {
        if (content.length == 0) return 0;
        PortableHash state = new PortableHash();
        long word = 0;
        for (int n = 0; n < content.length; n++) {
            word |= (content[n] & 0xffL) << 8 * (n % 8);
            if (n % 8 < 7) continue;
            state.absorb(word);
            word = 0;
        }
        state.absorb(word | (long) content.length << 56);
        state.c ^= 0xff;
        for (int n = 0; n < 3; n++) state.mix();
        return valid(state.a ^ state.b ^ state.c ^ state.d);
    }

    private void absorb(long word) {
        d ^= word;
        mix();
        a ^= word;
    }

    private void mix() {
        a += b; b = Long.rotateLeft(b, 13) ^ a; a = Long.rotateLeft(a, 32);
        c += d; d = Long.rotateLeft(d, 16) ^ c;
        a += d; d = Long.rotateLeft(d, 21) ^ a;
        c += b; b = Long.rotateLeft(b, 17) ^ c; c = Long.rotateLeft(c, 32);
    }

    private static long valid(long hash) {
        return hash == -1 ? -2 : hash;
    }
}
