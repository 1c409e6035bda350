// Carries out the requests of client.py, each on a thread of its own, and ends when its input does.
// A message is a number, a count of fields, and each field's length and bytes. The first field of a request
// names the operation. That of an answer is empty, or names the exception and the classes above it.
// Spark's Janino compiles this file, and knows no lambdas and no generics.

import java.io.*;
import java.net.URI;
import java.util.*;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Options;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RemoteIterator;
import org.apache.hadoop.fs.permission.FsAction;
import org.apache.hadoop.hdfs.DistributedFileSystem;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.protocol.HdfsFileStatus;
import org.apache.hadoop.hdfs.protocol.HdfsLocatedFileStatus;
import org.apache.hadoop.ipc.RemoteException;
import org.apache.hadoop.security.UserGroupInformation;

public class HdfsRequests implements Runnable {
    static final Map OPEN_FILES = new ConcurrentHashMap();
    static volatile Configuration conf;
    static DataOutputStream answers;

    int number;
    byte[][] fields;
    List answer = new ArrayList();

    public static void main(String[] pipes) {
        try {
            DataInputStream requests = new DataInputStream(new BufferedInputStream(new FileInputStream(pipes[0])));
            answers = new DataOutputStream(new BufferedOutputStream(new FileOutputStream(pipes[1])));
            ExecutorService threads = Executors.newCachedThreadPool();
            for (boolean more = true; more; ) {
                HdfsRequests request = new HdfsRequests();
                request.number = requests.readInt();
                request.fields = new byte[requests.readInt()][];
                for (int n = 0; n < request.fields.length; n++) {
                    request.fields[n] = new byte[requests.readInt()];
                    requests.readFully(request.fields[n]);
                }
                threads.execute(request);
            }
        } catch (Throwable ended) {
            if (!(ended instanceof EOFException)) ended.printStackTrace();
        }
        Runtime.getRuntime().halt(0); // no request may take effect after its sender has gone
    }

    public void run() {
        try {
            try {
                add("");
                carryOut(text(0));
            } catch (Throwable error) {
                answer.clear();
                describe(error instanceof RemoteException ? (Throwable) ((RemoteException) error).unwrapRemoteException() : error);
            }
            send();
        } catch (Throwable gone) {
            Runtime.getRuntime().halt(1);
        }
    }

    void describe(Throwable error) throws IOException {
        String kinds = error instanceof RemoteException ? ((RemoteException) error).getClassName() : "";
        for (Throwable cause = error; cause != null; cause = cause.getCause()) {
            for (Class kind = cause.getClass(); kind != null; kind = kind.getSuperclass()) kinds += " " + kind.getName();
        }
        add(kinds);
        add(error.getMessage() == null ? error.toString() : error.getMessage());
    }

    void send() throws IOException {
        synchronized (answers) {
            answers.writeInt(number);
            answers.writeInt(answer.size());
            for (Object field : answer) {
                answers.writeInt(((byte[]) field).length);
                answers.write((byte[]) field);
            }
            answers.flush();
        }
    }

    String text(int n) throws IOException {
        return new String(fields[n], "UTF-8");
    }

    void add(String text) throws IOException {
        answer.add(text.getBytes("UTF-8"));
    }

    void carryOut(String operation) throws Exception {
        if (operation.equals("configure")) {
            configure();
            return;
        }
        // Fields 1 and 2 are the authority and the path, which are not percent-encoded.
        FileSystem found = FileSystem.get(URI.create("hdfs://" + text(1) + "/"), conf);
        DistributedFileSystem files = (DistributedFileSystem) found;
        Path path = new Path((String) null, (String) null, text(2));
        if (!look(operation, files, path)) change(operation, files, path);
    }

    // The principal, the keytab, core-site.xml and hdfs-site.xml, and then keys and values.
    void configure() throws IOException {
        Configuration made = new HdfsConfiguration();
        for (int n = 3; n < 5; n++) {
            if (fields[n].length > 0) made.addResource(new ByteArrayInputStream(fields[n]));
        }
        for (int n = 5; n < fields.length; n += 2) made.set(text(n), text(n + 1));
        UserGroupInformation.setConfiguration(made);
        if (fields[1].length > 0 && fields[2].length > 0) UserGroupInformation.loginUserFromKeytab(text(1), text(2));
        conf = made;
    }

    boolean look(String operation, DistributedFileSystem files, Path path) throws IOException {
        if (operation.equals("status")) {
            addStatus(files.getFileStatus(path));
        } else if (operation.equals("list")) {
            for (FileStatus each : files.listStatus(path)) addStatus(each);
        } else if (operation.equals("glob")) {
            FileStatus[] matches = files.globStatus(path);
            for (int n = 0; matches != null && n < matches.length; n++) addStatus(matches[n]);
        } else if (operation.equals("list-open")) {
            for (RemoteIterator inside = files.listFiles(path, true); inside.hasNext(); ) {
                HdfsLocatedFileStatus file = (HdfsLocatedFileStatus) inside.next();
                if (file.getLocatedBlocks().isUnderConstruction()) addStatus(file);
            }
        } else if (operation.equals("check-writable")) {
            files.access(path, FsAction.WRITE_EXECUTE);
        } else if (operation.equals("read-all")) {
            FSDataInputStream file = files.open(path);
            read(file, 0L, file.available());
        } else if (operation.equals("read")) {
            read(files.open(path), Long.parseLong(text(3)), Integer.parseInt(text(4)));
        } else {
            return false;
        }
        return true;
    }

    void addStatus(FileStatus status) throws IOException {
        String flags = (status.isDirectory() ? "d" : "-") + (status.isEncrypted() ? "e" : "") + (status.isSnapshotEnabled() ? "s" : "");
        long id = status instanceof HdfsFileStatus ? ((HdfsFileStatus) status).getFileId() : 0L;
        add(flags + " " + status.getLen() + " " + status.getModificationTime() + " " + id + " " + status.getPath().toUri().getPath());
    }

    void read(FSDataInputStream file, long start, int length) throws IOException {
        try {
            byte[] data = new byte[length];
            int filled = 0;
            while (filled < length) {
                int count = file.read(start + filled, data, filled, length - filled);
                if (count < 0) break;
                filled += count;
            }
            answer.add(filled == length ? data : Arrays.copyOf(data, filled));
        } finally {
            file.close();
        }
    }

    void change(String operation, DistributedFileSystem files, Path path) throws IOException {
        if (operation.equals("create")) {
            OPEN_FILES.put(text(3), files.create(path, false));
        } else if (operation.equals("write")) {
            ((OutputStream) OPEN_FILES.get(text(3))).write(fields[4]);
        } else if (operation.equals("close")) {
            ((OutputStream) OPEN_FILES.remove(text(3))).close();
        } else if (operation.equals("rename")) {
            // This form throws where the other returns false, and never moves a path into a folder.
            files.rename(path, new Path((String) null, (String) null, text(3)), new Options.Rename[] {Options.Rename.valueOf(text(4))});
        } else if (operation.equals("delete")) {
            files.delete(path, text(3).equals("recursive"));
        } else if (operation.equals("make-folder")) {
            files.mkdirs(path);
        } else if (operation.equals("set-time")) {
            files.setTimes(path, Long.parseLong(text(3)), -1L);
        } else {
            throw new IllegalArgumentException(operation);
        }
    }
}
