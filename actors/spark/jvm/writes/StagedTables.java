// Keeps the catalog from naming a staging path after the attempt: it is repointed, or else refused.
package paceline;

import com.fasterxml.jackson.databind.JsonNode;
import java.net.URI;
import java.util.*;
import org.apache.hadoop.fs.Path;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.TableIdentifier;
import org.apache.spark.sql.catalyst.analysis.PersistedView$;
import org.apache.spark.sql.catalyst.analysis.ResolvedIdentifier;
import org.apache.spark.sql.catalyst.analysis.ResolvedTable;
import org.apache.spark.sql.catalyst.catalog.CatalogStorageFormat;
import org.apache.spark.sql.catalyst.catalog.CatalogTable;
import org.apache.spark.sql.catalyst.catalog.CatalogTablePartition;
import org.apache.spark.sql.catalyst.catalog.SessionCatalog;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.TableSpec;
import org.apache.spark.sql.connector.catalog.CatalogPlugin;
import org.apache.spark.sql.connector.catalog.Identifier;
import org.apache.spark.sql.execution.command.AlterTableRenameCommand;
import org.apache.spark.sql.execution.command.CreateViewCommand;
import org.apache.spark.sql.execution.datasources.CreateTempViewUsing;
import scala.Option;
import scala.collection.JavaConverters;

public class StagedTables {
    private static boolean hasMetastore(SparkSession session) {
        return session.conf().get("spark.sql.catalogImplementation").equals("hive");
    }

    // Goes by the kinds of a command's fields, so that it serves for the commands of any catalog.
    static void check(GuardedAttempt attempt, SparkSession session, LogicalPlan plan) {
        boolean isView = plan instanceof CreateViewCommand;
        if (plan instanceof CreateTempViewUsing || isView && ((CreateViewCommand) plan).viewType() != PersistedView$.MODULE$) return;
        boolean fixed = isView || plan.nodeName().matches(".*(Database|Namespace).*");
        String text = "";
        List names = new ArrayList();
        for (int n = 0; n < plan.productArity(); n++) {
            Object part = plan.productElement(n);
            if (part instanceof CatalogTable) {
                text += " " + ((CatalogTable) part).storage().locationUri();
                names.add(((CatalogTable) part).identifier());
            } else if (part instanceof TableIdentifier) {
                names.add(part);
            } else if (part instanceof ResolvedIdentifier) {
                fixed |= !addName(names, ((ResolvedIdentifier) part).catalog(), ((ResolvedIdentifier) part).identifier());
            } else if (part instanceof ResolvedTable) {
                fixed |= !addName(names, ((ResolvedTable) part).catalog(), ((ResolvedTable) part).identifier());
            } else if (!(part instanceof LogicalPlan)) {
                text += " " + part;
                fixed |= part instanceof TableSpec && ((TableSpec) part).provider().contains("iceberg");
            }
        }
        boolean renames = plan instanceof AlterTableRenameCommand && !attempt.tables.isEmpty();
        if (!renames && attempt.stagingIn(text) == null) return;
        // Nothing is left of an isolated session to repoint a metastore's table.
        fixed |= attempt.hasOwnJvm && !names.isEmpty() && hasMetastore(session);
        if (fixed && !renames) attempt.refuse("catalog", attempt.stagingIn(text), "a catalog record a staging path");
        SessionCatalog catalog = session.sessionState().catalog();
        for (Object name : names) attempt.tables.add(catalog.qualifyIdentifier((TableIdentifier) name));
    }

    // False for a table of another catalog than the session's.
    private static boolean addName(List names, CatalogPlugin catalog, Identifier name) {
        if (!catalog.name().equals("spark_catalog") || name.namespace().length != 1) return false;
        names.add(new TableIdentifier(name.name(), Option.apply(name.namespace()[0])));
        return true;
    }

    // Leaves each table where spark-submit would have it: at the output itself.
    static void repoint(GuardedAttempt attempt) {
        for (Object name : attempt.tables) {
            try {
                repoint(attempt, attempt.session.sessionState().catalog(), (TableIdentifier) name);
            } catch (Exception error) {
                attempt.note("unmoved-table", name + ": " + error.getMessage());
            }
        }
    }

    private static void repoint(GuardedAttempt attempt, SessionCatalog catalog, TableIdentifier name) throws Exception {
        if (name.table().contains("/") || !catalog.tableExists(name)) return; // delta.`/a/path` is in no catalog
        CatalogTable table = catalog.getTableRawMetadata(name);
        List moved = new ArrayList();
        if (!table.partitionColumnNames().isEmpty()) {
            for (Object each : JavaConverters.seqAsJavaList(catalog.listPartitions(name, Option.empty()))) {
                CatalogTablePartition old = (CatalogTablePartition) each;
                CatalogStorageFormat storage = published(attempt, old.storage());
                if (storage != null) moved.add(Fields.copyWith(old, old.storage(), storage));
            }
        }
        if (!moved.isEmpty()) catalog.alterPartitions(name, JavaConverters.asScalaBuffer(moved).toList());
        CatalogStorageFormat storage = published(attempt, table.storage());
        if (storage == null) return;
        catalog.alterTable((CatalogTable) Fields.copyWith(table, table.storage(), storage));
    }

    // As it will be once it is published; null if it lies in no staging folder.
    private static CatalogStorageFormat published(GuardedAttempt attempt, CatalogStorageFormat storage) {
        if (storage.locationUri().isEmpty()) return null;
        Path staged = new Path((URI) storage.locationUri().get());
        String text = staged.toString();
        JsonNode staging = attempt.stagingIn(text);
        if (staging == null) return null;
        String mark = staging.get("mark").asText();
        Path path = new Path(staging.get("parent").asText() + text.substring(text.indexOf(mark) + mark.length()));
        URI place = path.makeQualified(staged.toUri(), staged).toUri();
        return (CatalogStorageFormat) Fields.copyWith(storage, storage.locationUri(), Option.apply(place));
    }
}
