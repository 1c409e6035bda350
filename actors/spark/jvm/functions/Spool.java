// Byte strings that a task will read back once, in order. Past a few megabytes they go to Spark's local disk.
package paceline;

import java.io.*;
import java.util.*;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.util.TaskCompletionListener;

public class Spool implements Iterator, TaskCompletionListener {
    private static final long IN_MEMORY = 16L << 20;
    private static final int OVERHEAD = 24;

    private final ArrayDeque first = new ArrayDeque();
    private long unread;
    private File file;
    private DataOutputStream writer;
    private DataInputStream reader;
    long size;

    void add(byte[] item) throws IOException {
        unread++;
        size += item.length + OVERHEAD;
        if (size <= IN_MEMORY) {
            first.add(item);
            return;
        }
        if (file == null) {
            file = (File) SparkEnv.get().blockManager().diskBlockManager().createTempLocalBlock()._2();
            TaskContext.get().addTaskCompletionListener((TaskCompletionListener) this);
            writer = new DataOutputStream(new BufferedOutputStream(new FileOutputStream(file), 1 << 16));
        }
        writer.writeInt(item.length);
        writer.write(item);
    }

    public boolean hasNext() {
        return unread > 0;
    }

    public Object next() {
        unread--;
        if (!first.isEmpty()) return first.poll();
        try {
            if (reader == null) {
                writer.close();
                reader = new DataInputStream(new BufferedInputStream(new FileInputStream(file), 1 << 16));
            }
            byte[] item = new byte[reader.readInt()];
            reader.readFully(item);
            return item;
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    void discard() {
        first.clear();
        org.apache.commons.io.IOUtils.closeQuietly(new Closeable[] {writer, reader});
        if (file != null) file.delete();
    }

    public void onTaskCompletion(TaskContext task) {
        discard();
    }
}
