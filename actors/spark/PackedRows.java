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
    // Under half of G1's smallest region, past which an array is given a region to itself.
    static final int BLOCK_BYTES = 256 * 1024;
    // Each row follows its length, in a whole word so that rows stay aligned.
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
        private final byte[] buffer = new byte[BLOCK_BYTES];

        Blocks(Iterator rows) {
            this.rows = rows;
        }

        public boolean hasNext() {
            return rows.hasNext();
        }

        // Spark reuses its row object, so each is copied before the next is asked for.
        public Object next() {
            int used = 0;
            while (rows.hasNext()) {
                UnsafeRow row = (UnsafeRow) rows.next();
                int end = used + WORD + row.getSizeInBytes();
                byte[] block = end > BLOCK_BYTES ? Arrays.copyOf(buffer, end) : buffer;
                Platform.putInt(block, Platform.BYTE_ARRAY_OFFSET + used, row.getSizeInBytes());
                row.writeToMemory(block, Platform.BYTE_ARRAY_OFFSET + used + WORD);
                if (block != buffer) return block;
                used = end;
            }
            return Arrays.copyOf(buffer, used);
        }

        public void remove() {
            throw new UnsupportedOperationException();
        }
    }

    public static class Rows implements Iterator {
        private final Iterator blocks;
        private final UnsafeRow row;
        private byte[] block = new byte[0];
        private int at;

        Rows(Iterator blocks, int fields) {
            this.blocks = blocks;
            this.row = new UnsafeRow(fields);
        }

        public boolean hasNext() {
            return at < block.length || blocks.hasNext();
        }

        public Object next() {
            if (at == block.length) {
                block = (byte[]) blocks.next();
                at = 0;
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
