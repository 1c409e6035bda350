// Notes what Spark does for an attempt outside its staged outputs, and stops it in an improvement.
package paceline;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.regex.Pattern;
import org.apache.spark.sql.catalyst.analysis.PersistedView$;
import org.apache.spark.sql.catalyst.plans.logical.Command;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.streaming.WriteToStream;
import org.apache.spark.sql.execution.command.CreateFunctionCommand;
import org.apache.spark.sql.execution.command.CreateViewCommand;
import org.apache.spark.sql.execution.datasources.HadoopFsRelation;
import org.apache.spark.sql.execution.datasources.LogicalRelation;
import org.apache.spark.sql.execution.datasources.SaveIntoDataSourceCommand;
import scala.collection.JavaConverters;

public class Effects {
    // The commands that change nothing but the attempt's own session. Any other, known or not, is an effect.
    private static final Pattern PASSING = Pattern.compile(
        "(Show|Describe|Explain|List|Cache|Uncache|ClearCache|Refresh|Reset|Noop|AddJar|AddFile|AddArchive).*"
        + "|SetCommand|SetCatalog.*|SetNamespaceCommand|.*TempView.*|.*Variable");
    private static final Pattern FILE_NAMES = Pattern.compile("input_file_name\\(|_metadata#\\d+\\.file_path");

    static void check(GuardedAttempt attempt, LogicalPlan plan) {
        if (attempt.rules.get("outdated").size() > 0) checkReads(attempt, plan);
        String mode = attempt.rules.get("effects").asText();
        String effect = mode.equals("ignore") ? null : effectOf(attempt, plan);
        if (effect == null) return;
        attempt.note("effect", effect);
        if (mode.equals("refuse")) throw new IllegalStateException("Paceline stopped this improvement before it " + effect + ".");
    }

    private static String effectOf(GuardedAttempt attempt, LogicalPlan plan) {
        if (plan instanceof WriteToStream) return "started a stream";
        if (!(plan instanceof Command) || PASSING.matcher(plan.nodeName()).matches()) return null;
        if (plan instanceof CreateViewCommand && ((CreateViewCommand) plan).viewType() != PersistedView$.MODULE$) return null;
        if (plan instanceof CreateFunctionCommand && ((CreateFunctionCommand) plan).isTemp()) return null;
        String path = WriteGuard.pathOf(plan);
        if (path != null) return attempt.stagingIn(path) == null ? "wrote to " + path : null;
        if (plan instanceof SaveIntoDataSourceCommand) {
            return "wrote through " + ((SaveIntoDataSourceCommand) plan).dataSource().getClass().getSimpleName();
        }
        return "ran Spark's " + plan.nodeName();
    }

    // In an improvement, the improved inputs lie in staging, and their real paths hold the earlier result.
    private static void checkReads(GuardedAttempt attempt, LogicalPlan plan) {
        for (Object leaf : JavaConverters.seqAsJavaList(plan.collectLeaves())) {
            Object relation = leaf instanceof LogicalRelation ? ((LogicalRelation) leaf).relation() : null;
            if (!(relation instanceof HadoopFsRelation)) continue;
            for (Object root : JavaConverters.seqAsJavaList(((HadoopFsRelation) relation).location().rootPaths())) {
                checkRead(attempt, root.toString());
            }
        }
        if (plan instanceof Command && namesFiles(plan)) attempt.note("effect", "recorded the paths of its input files");
    }

    private static boolean namesFiles(LogicalPlan plan) {
        if (FILE_NAMES.matcher(plan.expressions().mkString(" ")).find()) return true;
        for (Object below : JavaConverters.seqAsJavaList(plan.children())) {
            if (namesFiles((LogicalPlan) below)) return true;
        }
        for (Object inner : JavaConverters.seqAsJavaList(plan.innerChildren())) {
            if (inner instanceof LogicalPlan && namesFiles((LogicalPlan) inner)) return true;
        }
        return false;
    }

    private static void checkRead(GuardedAttempt attempt, String path) {
        for (Object each : attempt.rules.get("outdated")) {
            String read = GuardedAttempt.placeOf(path), outdated = GuardedAttempt.placeOf(((JsonNode) each).asText());
            if (!read.startsWith(outdated) && !outdated.startsWith(read)) continue;
            attempt.note("outdated", path);
            throw new IllegalStateException(path + " still holds the result that is being improved.");
        }
    }
}
