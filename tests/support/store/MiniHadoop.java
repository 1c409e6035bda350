// Hadoop's mini cluster, for hadoop_kit.py. It answers one line for each line it reads, and ends with its input.
// Usage: MiniHadoop FOLDER NAME_NODES YARN_NODES [KEY=VALUE...]

import java.io.*;
import java.net.URLDecoder;
import java.net.URLEncoder;
import java.nio.charset.StandardCharsets;
import java.util.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.*;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.hdfs.MiniDFSNNTopology;
import org.apache.hadoop.hdfs.server.namenode.EditLogFileOutputStream;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.shaded.org.apache.kerby.kerberos.kerb.server.SimpleKdcServer;
import org.apache.hadoop.yarn.api.records.ApplicationReport;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.MiniYARNCluster;

public class MiniHadoop {
    static MiniDFSCluster hdfs;
    static FileSystem files;
    static YarnClient yarn;
    static int active;

    public static void main(String[] arguments) throws Exception {
        PrintStream answers = System.out;
        System.setOut(System.err);
        org.apache.log4j.BasicConfigurator.configure();
        org.apache.log4j.Logger.getRootLogger().setLevel(org.apache.log4j.Level.WARN);
        Configuration conf = new Configuration();
        for (String pair : Arrays.copyOfRange(arguments, 3, arguments.length)) conf.set(pair.split("=", 2)[0], pair.split("=", 2)[1]);
        try {
            if (conf.get("kdc.port") != null) startKdc(conf, new File(arguments[0]));
            List<String> addresses = startHdfs(conf, new File(arguments[0], "hdfs"), Integer.parseInt(arguments[1]));
            if (!arguments[2].equals("0")) addresses.addAll(startYarn(conf, Integer.parseInt(arguments[2])));
            answers.println(line("ok", addresses));
            BufferedReader requests = new BufferedReader(new InputStreamReader(System.in));
            for (String request; (request = requests.readLine()) != null; ) answers.println(answer(request));
        } catch (Throwable error) {
            error.printStackTrace();
        }
        Runtime.getRuntime().halt(0);
    }

    // Leaves krb5.conf, a keytab for everyone, and alice's ticket cache in the folder.
    static void startKdc(Configuration conf, File folder) throws Exception {
        SimpleKdcServer kdc = new SimpleKdcServer();
        kdc.setWorkDir(folder);
        kdc.setKdcHost("localhost");
        kdc.setKdcTcpPort(conf.getInt("kdc.port", 0));
        kdc.setAllowUdp(false);
        kdc.init();
        kdc.start();
        File keytab = new File(folder, "keytab");
        kdc.createAndExportPrincipals(keytab, "hdfs/localhost@EXAMPLE.COM", "HTTP/localhost@EXAMPLE.COM", "alice@EXAMPLE.COM");
        kdc.getKrbClient().storeTicket(kdc.getKrbClient().requestTgt("alice@EXAMPLE.COM", keytab), new File(folder, "tickets"));
        UserGroupInformation.setConfiguration(conf);
    }

    static List<String> startHdfs(Configuration conf, File folder, int nameNodes) throws IOException {
        EditLogFileOutputStream.setShouldSkipFsyncForTesting(true);
        MiniDFSCluster.Builder builder = new MiniDFSCluster.Builder(conf, folder);
        if (nameNodes > 1) builder.nnTopology(MiniDFSNNTopology.simpleHATopology(nameNodes));
        hdfs = builder.build();
        active = nameNodes - 1; // so that a client meets the standby first
        if (nameNodes > 1) hdfs.transitionToActive(active);
        files = hdfs.getFileSystem(active);
        List<String> addresses = new ArrayList<>();
        for (int n = 0; n < nameNodes; n++) addresses.add("name-node=localhost:" + hdfs.getNameNodePort(n));
        return addresses;
    }

    static List<String> startYarn(Configuration conf, int nodes) throws Exception {
        MiniYARNCluster cluster = new MiniYARNCluster("yarn", nodes, 1, 1);
        cluster.init(new YarnConfiguration(conf));
        cluster.start();
        if (!cluster.waitForNodeManagersToConnect(60000)) throw new IOException("the node managers did not connect");
        yarn = YarnClient.createYarnClient();
        yarn.init(cluster.getConfig());
        yarn.start();
        List<String> addresses = new ArrayList<>();
        for (String service : List.of("", "scheduler.", "webapp.", "admin.")) {
            String key = "yarn.resourcemanager." + service + "address";
            addresses.add(key + "=" + cluster.getConfig().get(key));
        }
        return addresses;
    }

    static String answer(String request) {
        String[] words = request.split(" ", -1);
        Arrays.setAll(words, n -> URLDecoder.decode(words[n], StandardCharsets.UTF_8));
        try {
            return line("ok", carryOut(words[0], new Path(null, null, words[1]), words[2]));
        } catch (Exception error) {
            return line("error", List.of(error.toString()));
        }
    }

    static List<String> carryOut(String operation, Path path, String text) throws Exception {
        List<String> found = new ArrayList<>();
        switch (operation) {
            case "write" -> {
                try (OutputStream file = files.create(path)) {
                    file.write(text.getBytes(StandardCharsets.UTF_8));
                }
            }
            case "read" -> {
                try (InputStream file = files.open(path)) {
                    found.add(new String(file.readAllBytes(), StandardCharsets.UTF_8));
                }
            }
            case "files" -> {
                RemoteIterator<LocatedFileStatus> inside = files.exists(path) ? files.listFiles(path, true) : null;
                while (inside != null && inside.hasNext()) found.add(inside.next().getPath().toUri().getPath());
            }
            case "remove" -> files.delete(path, true);
            case "chmod" -> files.setPermission(path, new FsPermission(Short.parseShort(text, 8)));
            case "leave-open" -> {
                FSDataOutputStream file = files.create(path);
                file.write(text.getBytes(StandardCharsets.UTF_8));
                file.hflush();
            }
            case "fail-over" -> {
                hdfs.transitionToStandby(active);
                active = (active + 1) % hdfs.getNumNameNodes();
                hdfs.transitionToActive(active);
                hdfs.triggerHeartbeats();
                files = hdfs.getFileSystem(active);
            }
            case "stop-name-node" -> hdfs.shutdownNameNode(active);
            case "start-name-node" -> {
                hdfs.restartNameNode(active, true);
                hdfs.triggerHeartbeats();
            }
            case "applications" -> {
                for (ApplicationReport each : yarn.getApplications()) found.add(each.getApplicationId() + "=" + each.getYarnApplicationState());
            }
            default -> throw new IllegalArgumentException(operation);
        }
        return found;
    }

    static String line(String outcome, List<String> words) {
        StringBuilder line = new StringBuilder(outcome);
        for (String word : words) line.append(' ').append(URLEncoder.encode(word, StandardCharsets.UTF_8));
        return line.toString();
    }
}
