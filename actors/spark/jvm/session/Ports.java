// Memory ports: data that the driver holds on to after its producer has gone.
package paceline;

import java.util.*;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.spark.SparkContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.rdd.UnionRDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.execution.LogicalRDD;
import org.apache.spark.sql.execution.QueryExecution;
import org.apache.spark.sql.execution.SparkPlan;
import scala.Option;
import scala.collection.JavaConverters;
import scala.collection.Seq;

public class Ports {
    private final Map ports = new ConcurrentHashMap();

    // `data` is a logical plan or, if Python has left its side of it, an RDD.
    public static class Port {
        String producer;
        long owner;
        RDD blocks;
        Object data;
        String pythonSide;

        public Object data() {
            return data;
        }

        public String pythonSide() {
            return pythonSide;
        }

        // An RDD takes its context from its parent, and the consumer's must not be the producer's. Hence the union.
        public Dataset frame(SparkSession session) {
            LogicalRDD plan = ((LogicalRDD) data).newInstance();
            Seq parents = JavaConverters.asScalaBuffer(Collections.singletonList(plan.rdd())).toList();
            RDD rows = new UnionRDD(session.sparkContext(), parents, plan.rdd().elementClassTag());
            return Dataset.ofRows(session, Versioned.leaf(
                plan.output(), rows, plan.outputPartitioning(), plan.outputOrdering(), session, Option.apply(plan.computeStats())));
        }
    }

    // In a copy of its session, since an adaptive plan does not tell its partitioning.
    public QueryExecution planAgain(Dataset frame) {
        SparkSession session = frame.sparkSession().cloneSession();
        session.conf().set("spark.sql.adaptive.enabled", "false");
        session.conf().set("spark.sql.sources.bucketing.autoBucketedScan.enabled", "false");
        return Dataset.ofRows(session, frame.logicalPlan()).queryExecution();
    }

    // Not LogicalRDD.fromDataset, which keeps only one of the keys that the rows are partitioned by.
    public LogicalRDD leaf(QueryExecution execution, RDD rows) {
        SparkPlan physical = execution.executedPlan();
        return Versioned.leaf(execution.analyzed().output(), rows, physical.outputPartitioning(), physical.outputOrdering(),
            execution.sparkSession(), Option.apply(execution.optimizedPlan().stats()));
    }

    public void hold(String key, String producer, long owner, RDD blocks, Object data, String pythonSide) {
        Port port = new Port();
        port.producer = producer;
        port.owner = owner;
        port.blocks = blocks;
        port.data = data;
        port.pythonSide = pythonSide;
        release((Port) ports.put(key, port));
    }

    public Port port(String key) {
        return (Port) ports.get(key);
    }

    // A context has one checkpoint folder, which an RDD reads only as it is marked.
    public synchronized void checkpoint(RDD blocks, String folder) {
        SparkContext context = blocks.context();
        Option before = context.checkpointDir();
        context.checkpointDir_$eq(Option.apply(folder));
        try {
            blocks.checkpoint();
        } finally {
            context.checkpointDir_$eq(before);
        }
    }

    void free(String key) {
        release((Port) ports.remove(key));
    }

    Set blocks() {
        Set blocks = new HashSet();
        for (Object port : ports.values()) blocks.add(((Port) port).blocks);
        return blocks;
    }

    String owners() {
        StringBuilder lines = new StringBuilder();
        for (Object each : ports.entrySet()) {
            Map.Entry port = (Map.Entry) each;
            lines.append(((Port) port.getValue()).owner + " " + port.getKey() + "\n");
        }
        return lines.toString();
    }

    private void release(Port port) {
        if (port == null || blocks().contains(port.blocks)) return;
        port.blocks.unpersist(false);
        if (!Tenants.RUNNING.containsKey(port.producer)) withdrawFiles(port.producer);
    }

    // Otherwise every executor that ever starts would fetch the files that an application had shipped.
    void withdrawFiles(String tag) {
        for (Object port : ports.values()) {
            if (tag.equals(((Port) port).producer)) return; // a lost partition would need them
        }
        TempFolders.retire(tag);
        for (Object each : JavaConverters.asJavaIterable(Tenants.context.addedFiles().values())) {
            Map files = JavaConverters.mutableMapAsJavaMap((scala.collection.mutable.Map) each);
            for (Object uri : new ArrayList(files.keySet())) {
                if (((String) uri).contains(tag)) files.remove(uri);
            }
        }
    }
}
