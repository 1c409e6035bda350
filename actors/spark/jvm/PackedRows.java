// A DataFrame's rows, copied as they are into large byte arrays: far cheaper to fill and to read than Spark's
// columnar cache, and nothing for the garbage collector to trace. Compiled by Janino, and sent to the executors.
package paceline;

import java.util.Arrays;
import java.util.Iterator;
import org.apache.spark.api.java.function.FlatMapFunction;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.unsafe.Platform;

public class PackedRows {
    // With its header, a full block fills whole G1 regions in a heap of up to 8 GiB, so it is never moved.
    static final int FULL_BLOCK = 4 * 1024 * 1024 - 64;
    // Blocks grow from this, so that a small partition stays cheap.
    static final int FIRST_BLOCK = 16 * 1024;
    // A block starts with the bytes it uses, and a row with its length: whole words, so that rows stay aligned.
    static final int WORD = 8;

    public RDD pack(RDD rows) {
        return rows.toJavaRDD().mapPartitions(new Pack()).rdd();
    }

    public RDD unpack(RDD blocks, int fields) {
        return blocks.toJavaRDD().mapPartitions(new Unpack(fields)).rdd();
    }

    public static class Pack implements FlatMapFunction {
        public Iterator call(Object rows) {
            return new Blocks((Iterator) rows);
        }
    }

    public static class Unpack implements FlatMapFunction {
        private final int fields;

        Unpack(int fields) {
            this.fields = fields;
        }

        public Iterator call(Object blocks) {
            return new Rows((Iterator) blocks, fields);
        }
    }

    public static class Blocks implements Iterator {
        private final Iterator rows;
        private UnsafeRow waiting;
        private int capacity = FIRST_BLOCK;

        Blocks(Iterator rows) {
            this.rows = rows;
        }

        public boolean hasNext() {
            return waiting != null || rows.hasNext();
        }

        // Spark reuses its row object, so each is copied before the next is asked for.
        public Object next() {
            UnsafeRow row = waiting != null ? waiting : (UnsafeRow) rows.next();
            byte[] block = new byte[Math.max(capacity, 2 * WORD + row.getSizeInBytes())];
            capacity = Math.min(4 * capacity, FULL_BLOCK);
            int used = WORD;
            while (row != null && row.getSizeInBytes() <= block.length - used - WORD) {
                Platform.putInt(block, Platform.BYTE_ARRAY_OFFSET + used, row.getSizeInBytes());
                row.writeToMemory(block, Platform.BYTE_ARRAY_OFFSET + used + WORD);
                used += WORD + row.getSizeInBytes();
                row = rows.hasNext() ? (UnsafeRow) rows.next() : null;
            }
            waiting = row;
            Platform.putInt(block, Platform.BYTE_ARRAY_OFFSET, used);
            return used < block.length - block.length / 8 ? Arrays.copyOf(block, used) : block;
        }

        public void remove() {
            throw new UnsupportedOperationException();
        }
    }

    public static class Rows implements Iterator {
        private final Iterator blocks;
        private final UnsafeRow row;
        private byte[] block;
        private int at;
        private int used;

        Rows(Iterator blocks, int fields) {
            this.blocks = blocks;
            this.row = new UnsafeRow(fields);
        }

        public boolean hasNext() {
            return at < used || blocks.hasNext();
        }

        public Object next() {
            if (at == used) {
                block = (byte[]) blocks.next();
                used = Platform.getInt(block, Platform.BYTE_ARRAY_OFFSET);
                at = WORD;
            }
            int size = Platform.getInt(block, Platform.BYTE_ARRAY_OFFSET + at);
            row.pointTo(block, Platform.BYTE_ARRAY_OFFSET + at + WORD, size);
            at += WORD + size;
            return row;
        }

        public void remove() {
            throw new UnsupportedOperationException();
        }
    }
}
