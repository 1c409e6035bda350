// The JARs and files that applications have added to the session. A JVM keeps the first class or file of each name
// that it meets, and would use it in silence for a different one. So a different one is refused.
package paceline;

import java.io.File;
import java.io.IOException;
import java.util.*;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import org.apache.commons.io.FileUtils;
import org.apache.hadoop.fs.Path;

public class AddedCode {
    private static final Map CHECKSUMS = new HashMap();

    // Gives the path with the application's folder before it, if it was relative.
    static synchronized String admit(String path, boolean isJar) {
        String scheme = path.startsWith("ivy:") ? "ivy" : new Path(path).toUri().getScheme();
        if (scheme != null && !scheme.equals("file")) return path;
        File file = new File(scheme == null ? path : org.apache.spark.util.Utils.resolveURI(path).getPath());
        if (!file.isAbsolute()) file = new File(Caller.mark(LocalFiles.FOLDER), path);
        if (!file.isFile()) return path;
        Map sums = checksums(file, isJar);
        for (Object name : sums.keySet()) {
            if (!CHECKSUMS.containsKey(name) || CHECKSUMS.get(name).equals(sums.get(name))) continue;
            throw new UnsupportedOperationException(
                "The shared Spark session has already loaded another version of " + name + ", which is in " + file
                + ". Give this application \"isolated\": true; or, if the session is warm, end it with `paceline down`.");
        }
        CHECKSUMS.putAll(sums);
        return scheme == null ? file.getPath() : path;
    }

    private static Map checksums(File file, boolean isJar) {
        Map sums = new TreeMap();
        try {
            sums.put(file.getName(), Long.valueOf(FileUtils.checksumCRC32(file)));
            if (!isJar) return sums;
            ZipFile jar = new ZipFile(file);
            for (Object each : Collections.list(jar.entries())) {
                String name = ((ZipEntry) each).getName();
                if (name.endsWith(".class") && !name.endsWith("module-info.class")) sums.put(name, Long.valueOf(((ZipEntry) each).getCrc()));
            }
            jar.close();
            return sums;
        } catch (IOException error) {
            throw new java.io.UncheckedIOException(error);
        }
    }
}
