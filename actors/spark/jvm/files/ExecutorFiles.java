// The local file system of an executor. On a cluster, Spark's writers and readers get only the files that the driver
// has too, whether a port names them or not.
package paceline;

import java.io.File;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.util.*;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.LocalFileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.deploy.SparkHadoopUtil;

public class ExecutorFiles extends LocalFileSystem {
    private static final URI LOCAL = URI.create("file:///");
    private static final int MOST_REMEMBERED = 10000;
    // The device of each folder that is shared. So is all that lies below it on that device.
    private static final Map SHARED = new ConcurrentHashMap();
    private static final Map IS_NETWORK = new ConcurrentHashMap();
    private static final List SCRATCH = new ArrayList();
    private static Configuration hadoop;

    public ExecutorFiles() {
        super(new Raw());
    }

    // Before each task, since one may have closed Hadoop's file systems. A user's own fs.file.impl stays.
    static synchronized void install(SparkConf conf) {
        try {
            if (!conf.contains("spark.hadoop.fs.file.impl")) replaceCached(conf);
        } catch (IOException error) {
            throw new java.io.UncheckedIOException(error);
        }
    }

    private static void replaceCached(SparkConf conf) throws IOException {
        if (hadoop == null) {
            hadoop = SparkHadoopUtil.get().newConfiguration(conf);
            hadoop.setClassLoader(ExecutorFiles.class.getClassLoader());
            hadoop.set("fs.file.impl", ExecutorFiles.class.getName());
            noteScratchFolders();
        }
        FileSystem cached = FileSystem.get(LOCAL, hadoop);
        if (cached instanceof ExecutorFiles) return;
        cached.close();
        FileSystem.get(LOCAL, hadoop);
    }

    private static void noteScratchFolders() throws IOException {
        List folders = new ArrayList(hadoop.getTrimmedStringCollection("fs.s3a.buffer.dir"));
        folders.add(hadoop.get("hadoop.tmp.dir"));
        if (!SessionPlugin.isOnRay(SparkEnv.get().conf())) folders.add("."); // Ray gives it no folder of its own
        for (String each : org.apache.spark.util.Utils$.MODULE$.getOrCreateLocalRootDirs(SparkEnv.get().conf())) folders.add(each);
        for (Object each : folders) SCRATCH.add(new File((String) each).getCanonicalFile().toPath());
    }

    public void close() {}

    // Not the executor's scratch files, nor what a task's own code keeps on its host.
    static boolean isJobData(File file) throws IOException {
        java.nio.file.Path path = file.getCanonicalFile().toPath();
        for (Object each : SCRATCH) {
            if (path.startsWith((java.nio.file.Path) each)) return false;
        }
        for (StackTraceElement frame : new Throwable().getStackTrace()) {
            String caller = frame.getClassName();
            if (caller.startsWith("org.apache.hadoop.fs.LocalDirAllocator")) return false;
            if (caller.matches("(paceline|java|jdk|sun|scala|org\\.apache\\.hadoop)\\..*")) continue;
            return caller.matches("(org\\.apache|io\\.delta|com\\.databricks)\\..*");
        }
        return false;
    }

    static void requireShared(File wanted) throws IOException {
        if (SharedPaths.executor == null) return;
        File folder = wanted.getCanonicalFile();
        while (!folder.isDirectory()) folder = folder.getParentFile();
        Object device = Files.getAttribute(folder.toPath(), "unix:dev");
        for (File above = folder; above != null; above = above.getParentFile()) {
            if (device.equals(SHARED.get(above))) return;
        }
        if (!isJobData(wanted)) return;
        // Spark's own staging folders say nothing to the user.
        String name = wanted.getPath().replaceFirst("/(_temporary|\\.spark-staging-)\\b.*", "");
        String fault = SharedPaths.folderFault(folder, name);
        if (fault != null) throw new IOException(fault);
        if (SHARED.size() > MOST_REMEMBERED) SHARED.clear();
        if (folder.canWrite()) SHARED.put(folder, device);
    }

    // A copy on each host will do. A missing file is Spark's to report, and a network's files are no copies.
    static void requireSame(File file) throws IOException {
        if (SharedPaths.executor == null || file.getName().endsWith(".crc") || !file.isFile()) return;
        Object device = Files.getAttribute(file.toPath(), "unix:dev");
        if (!IS_NETWORK.containsKey(device)) IS_NETWORK.put(device, Boolean.valueOf(isOnNetwork(file)));
        if (((Boolean) IS_NETWORK.get(device)).booleanValue() || !isJobData(file)) return;
        String fault = SharedPaths.fileFault(file);
        if (fault != null) throw new IOException(fault);
    }

    private static boolean isOnNetwork(File file) {
        try {
            return Files.getFileStore(file.toPath()).type().matches("nfs.*|cifs|smb.*|lustre|gpfs|ceph|beegfs|fuse\\..*");
        } catch (IOException noMountPoint) {
            return false;
        }
    }

    // Hadoop makes the folder before it creates any file.
    public static class Raw extends RawFiles {
        public boolean mkdirs(Path path) throws IOException {
            requireShared(pathToFile(path));
            return super.mkdirs(path);
        }

        public boolean mkdirs(Path path, FsPermission permission) throws IOException {
            requireShared(pathToFile(path));
            return super.mkdirs(path, permission);
        }

        public FSDataInputStream open(Path path, int bufferSize) throws IOException {
            requireSame(pathToFile(path));
            return super.open(path, bufferSize);
        }
    }
}
