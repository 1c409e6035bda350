// Notes what Spark does at an attempt's staging paths, and refuses what no later check could undo.
// It is a check rule of the analyzer, so it runs on the script's own thread, before anything is written.
package paceline;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.File;
import java.io.IOException;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.spark.SparkContext;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.SparkSessionExtensions;
import org.apache.spark.sql.catalyst.plans.logical.AppendData;
import org.apache.spark.sql.catalyst.plans.logical.Command;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.Union;
import org.apache.spark.sql.catalyst.plans.logical.V2WriteCommand;
import org.apache.spark.sql.catalyst.streaming.WriteToStream;
import org.apache.spark.sql.execution.datasources.InsertIntoHadoopFsRelationCommand;
import org.apache.spark.sql.execution.datasources.SaveIntoDataSourceCommand;
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2Relation;
import org.apache.spark.sql.execution.streaming.Sink;
import scala.Option;
import scala.collection.JavaConverters;
import scala.runtime.AbstractFunction1;
import scala.runtime.BoxedUnit;

public class WriteGuard extends AbstractFunction1 {
    static final Map ATTEMPTS = new ConcurrentHashMap();
    private static final String OWN_JVM = "";
    private static final String EXTENSIONS = "spark.sql.extensions";

    // For the shared session: every session that is made from this one is guarded.
    public static void install(SparkSession root) {
        new WriteGuard().apply(root.extensions());
        WriteEndings.listenTo(root.sparkContext());
    }

    // For an isolated application, while its context starts: only then has it chosen its own extensions.
    public static void installIfIsolated(SparkContext context) {
        String scratch = context.conf().get("spark.paceline.scratch", null);
        if (scratch == null) return;
        if (!ATTEMPTS.containsKey(OWN_JVM)) begin(OWN_JVM, scratch);
        if (!ATTEMPTS.containsKey(OWN_JVM)) return;
        String others = context.conf().get(EXTENSIONS, "");
        String own = WriteGuard.class.getName();
        if (!others.contains(own)) context.conf().set(EXTENSIONS, others.isEmpty() ? own : others + "," + own);
        WriteEndings.listenTo(context);
    }

    public static void begin(String tag, String scratch) {
        try {
            // There are no rules for an attempt that stages nothing, replaces no table and is not watched for effects.
            if (new File(scratch, GuardedAttempt.RULES).exists()) ATTEMPTS.put(tag, new GuardedAttempt(scratch, tag.equals(OWN_JVM)));
        } catch (IOException error) {
            throw new java.io.UncheckedIOException(error);
        }
    }

    // Once none of the attempt's work is left, whether it succeeded or not.
    public static void end(String tag) throws InterruptedException {
        GuardedAttempt attempt = (GuardedAttempt) ATTEMPTS.get(tag);
        if (attempt == null) return;
        try {
            if (attempt.wrote) WriteEndings.await(attempt.session.sparkContext());
            StagedTables.repoint(attempt);
        } catch (java.io.UncheckedIOException gone) {
            // The run is over, and its scratch folder with it.
        } finally {
            ATTEMPTS.remove(tag);
        }
    }

    public Object apply(Object extensions) {
        ((SparkSessionExtensions) extensions).injectCheckRule(new CheckBuilder());
        return BoxedUnit.UNIT;
    }

    public static class CheckBuilder extends AbstractFunction1 {
        public Object apply(Object session) {
            Check check = new Check();
            check.session = (SparkSession) session;
            return check;
        }
    }

    public static class Check extends AbstractFunction1 {
        SparkSession session;

        public Object apply(Object plan) {
            String tag = session.sparkContext().getLocalProperty(Caller.TAG);
            GuardedAttempt attempt = (GuardedAttempt) ATTEMPTS.get(tag == null ? OWN_JVM : tag);
            if (attempt != null) check(attempt, session, (LogicalPlan) plan);
            return BoxedUnit.UNIT;
        }
    }

    static void check(GuardedAttempt attempt, SparkSession session, LogicalPlan plan) {
        attempt.session = session;
        // Only at the script's first query are its catalogs set up.
        if (!attempt.queried.getAndSet(true)) ReplacedTables.drop(attempt, session);
        Effects.check(attempt, plan);
        if (plan instanceof WriteToStream) checkStream(attempt, (WriteToStream) plan);
        if (plan instanceof Union) { // one statement with several INSERTs
            for (Object each : JavaConverters.seqAsJavaList(((Union) plan).children())) check(attempt, session, (LogicalPlan) each);
        }
        if (!(plan instanceof Command) || attempt.rules.get("staging").size() == 0) return;
        String path = pathOf(plan);
        if (path == null) {
            StagedTables.check(attempt, session, plan);
        } else if (attempt.stagingIn(path) != null) {
            boolean inBatch = session.sparkContext().getLocalProperty("sql.streaming.queryId") != null;
            if (inBatch && attempt.hasLastingCheckpoint) attempt.refuse("stream", attempt.stagingIn(path), "a stream write to a staging path");
            attempt.wrote = true;
            attempt.note(modeOf(plan), path);
        } else if (attempt.stagingFor(path) != null) {
            attempt.refuse("direct", attempt.stagingFor(path), "a staged output be written in place");
        }
    }

    // A checkpoint that outlives the staging would count rows as written that a failure then throws away.
    static void checkStream(GuardedAttempt attempt, WriteToStream stream) {
        if (stream.deleteCheckpointOnStop()) return;
        String checkpoint = stream.resolvedCheckpointLocation() + "/";
        // The older kind of sink shows its path, and has no name.
        String sink = stream.sink() instanceof Sink ? stream.sink().toString() : stream.sink().name();
        JsonNode staging = attempt.stagingIn(checkpoint);
        if (staging != null) {
            // The reverse: rows that have left would be sent again once their checkpoint is thrown away.
            boolean safe = attempt.stagingIn(sink) != null || staging.get("replaces_all").asBoolean();
            if (!safe) attempt.refuse("stream", staging, "a stream keep its checkpoint at a staging path");
            return;
        }
        if (attempt.stagingIn(sink) != null) attempt.refuse("stream", attempt.stagingIn(sink), "a stream write to a staging path");
        attempt.hasLastingCheckpoint = true;
    }

    // Null unless the plan writes to a path.
    static String pathOf(LogicalPlan plan) {
        if (plan instanceof InsertIntoHadoopFsRelationCommand) {
            return ((InsertIntoHadoopFsRelationCommand) plan).outputPath().toString();
        }
        Object table = plan instanceof V2WriteCommand ? ((V2WriteCommand) plan).table() : null;
        // With no catalog, as for a data source that is written in Python.
        if (table instanceof DataSourceV2Relation && ((DataSourceV2Relation) table).catalog().isEmpty()) {
            return (String) ((DataSourceV2Relation) table).options().get("path");
        }
        if (!(plan instanceof SaveIntoDataSourceCommand)) return null;
        Option path = ((SaveIntoDataSourceCommand) plan).options().get("path");
        return path.isDefined() ? (String) path.get() : null;
    }

    static String modeOf(LogicalPlan plan) {
        if (plan instanceof V2WriteCommand) return plan instanceof AppendData ? "append" : "replace";
        String mode;
        if (plan instanceof SaveIntoDataSourceCommand) {
            mode = ((SaveIntoDataSourceCommand) plan).mode().name();
        } else {
            InsertIntoHadoopFsRelationCommand insert = (InsertIntoHadoopFsRelationCommand) plan;
            mode = insert.mode().name();
            boolean inPart = insert.dynamicPartitionOverwrite() || !insert.staticPartitions().isEmpty();
            if (inPart && mode.equals("Overwrite")) return "partitions";
        }
        return mode.equals("Append") ? "append" : mode.equals("Ignore") ? "ignore" : "replace";
    }
}
