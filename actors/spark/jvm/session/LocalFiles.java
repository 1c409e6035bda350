// The driver's local file system: it resolves relative paths in the calling application's folder, and lets an
// evicted one commit nothing. Executors need neither, since Spark qualifies every path before they see it.
package paceline;

import java.io.IOException;
import java.net.URI;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.LocalFileSystem;
import org.apache.hadoop.fs.Path;

public class LocalFiles extends LocalFileSystem {
    static final String FOLDER = "paceline.folder";

    public LocalFiles() {
        super(new Raw());
    }

    static void install() throws IOException {
        URI local = URI.create("file:///");
        FileSystem cached = FileSystem.get(local, Tenants.hadoopDefaults);
        if (cached instanceof LocalFiles) return;
        Configuration conf = new Configuration(Tenants.hadoopDefaults);
        conf.set("fs.file.impl", LocalFiles.class.getName());
        cached.close();
        FileSystem.get(local, conf);
    }

    // Closing would drop it from Hadoop's cache for every application.
    public void close() {}

    public static class Raw extends RawFiles {
        public Path getWorkingDirectory() {
            String folder = Tenants.context.getLocalProperty(FOLDER);
            return folder == null ? super.getWorkingDirectory() : new Path("file", null, folder);
        }

        public boolean rename(Path from, Path to) throws IOException {
            refuseEvicted();
            return super.rename(from, to);
        }

        public boolean mkdirs(Path path) throws IOException {
            refuseEvicted();
            return super.mkdirs(path);
        }

        private void refuseEvicted() throws IOException {
            Tenant tenant = (Tenant) Tenant.SERVED.get();
            if (tenant != null && tenant.evicted) throw new IOException(tenant.name + " has ended");
        }
    }
}
