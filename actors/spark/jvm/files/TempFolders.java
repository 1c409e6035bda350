// PySpark makes a folder for each context, and leaves its removal to the end of the JVM.
package paceline;

import java.io.File;
import java.util.*;
import org.apache.spark.util.ShutdownHookManager;

public class TempFolders {
    // A task that is already on its way may still fetch a file that was shipped from there.
    private static final long KEEP_FILES_MS = 120000;
    private static final Map TAGS = new HashMap();
    private static final Map REMOVE_AT = new HashMap();

    static synchronized void add(String tag, String folder) {
        TAGS.put(new File(folder), tag);
    }

    static synchronized void retire(String tag) {
        for (Object folder : new ArrayList(TAGS.keySet())) {
            if (TAGS.remove(folder, tag)) REMOVE_AT.put(folder, Long.valueOf(System.currentTimeMillis() + KEEP_FILES_MS));
        }
    }

    static void removeRetired() {
        for (Object folder : takeDue()) {
            if (org.apache.commons.io.FileUtils.deleteQuietly((File) folder)) ShutdownHookManager.removeShutdownDeleteDir((File) folder);
        }
    }

    private static synchronized List takeDue() {
        List due = new ArrayList();
        for (Object folder : REMOVE_AT.keySet()) {
            String[] files = ((File) folder).list();
            boolean isEmpty = files == null || files.length == 0;
            if (isEmpty || ((Long) REMOVE_AT.get(folder)).longValue() < System.currentTimeMillis()) due.add(folder);
        }
        REMOVE_AT.keySet().removeAll(due);
        return due;
    }
}
