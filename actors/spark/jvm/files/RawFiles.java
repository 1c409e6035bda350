// Without its native library, Hadoop runs chmod for each file and folder that it makes, and ls for each that an RDD
// reads. This asks the kernel instead.
package paceline;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.security.Principal;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.apache.hadoop.fs.permission.FsPermission;

public class RawFiles extends RawLocalFileSystem {
    private static final String MODE = "unix:mode";
    private static final int ALL_BITS = 07777, SET_IDS = 06000;

    public void setPermission(Path path, FsPermission permission) throws IOException {
        java.nio.file.Path file = pathToFile(path).toPath();
        int before = ((Integer) Files.getAttribute(file, MODE)).intValue() & ALL_BITS, after = permission.toShort();
        if (Files.isDirectory(file)) after |= before & SET_IDS; // as chmod does, so that a shared folder keeps its group
        if (after != before) Files.setAttribute(file, MODE, Integer.valueOf(after));
    }

    public FileStatus getFileStatus(Path path) throws IOException {
        return new Status(super.getFileStatus(path), pathToFile(path));
    }

    // Like Hadoop's own, it looks up the rights only if asked.
    public static class Status extends FileStatus {
        private final File file;

        Status(FileStatus known, File file) {
            super(known.getLen(), known.isDirectory(), known.getReplication(), known.getBlockSize(),
                known.getModificationTime(), known.getAccessTime(), null, null, null, known.getPath());
            this.file = file;
        }

        public FsPermission getPermission() { return new FsPermission((short) (((Integer) read(MODE)).intValue() & ~SET_IDS & ALL_BITS)); }
        public String getOwner() { return ((Principal) read("posix:owner")).getName(); }
        public String getGroup() { return ((Principal) read("posix:group")).getName(); }

        private Object read(String attribute) {
            try {
                return Files.getAttribute(file.toPath(), attribute);
            } catch (IOException error) {
                throw new java.io.UncheckedIOException(error);
            }
        }
    }
}
