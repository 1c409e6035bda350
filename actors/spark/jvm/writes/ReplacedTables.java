// Drops the tables that are declared with "write": "replace".
package paceline;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.util.List;
import java.util.Locale;
import org.apache.hadoop.fs.Path;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.analysis.UnresolvedAttribute;
import org.apache.spark.sql.catalyst.catalog.SessionCatalog;
import scala.collection.JavaConverters;

public class ReplacedTables {
    static void drop(GuardedAttempt attempt, SparkSession session) {
        for (Object each : attempt.rules.get("replaced_tables")) {
            String name = ((JsonNode) each).asText();
            List parts = JavaConverters.seqAsJavaList(UnresolvedAttribute.parseAttributeName(name));
            StringBuilder quoted = new StringBuilder();
            for (Object part : parts) quoted.append(".`").append(((String) part).replace("`", "``")).append('`');
            session.sql("DROP TABLE IF EXISTS " + quoted.substring(1));
            try {
                removeForgottenFiles(session, parts);
            } catch (IOException error) {
                throw new java.io.UncheckedIOException(error);
            }
        }
    }

    // A catalog in memory forgets its tables with the session, and then any refuses to write over their files.
    private static void removeForgottenFiles(SparkSession session, List parts) throws IOException {
        int count = parts.size();
        String first = (String) parts.get(0);
        boolean namesCatalog = count > 1 && session.sessionState().catalogManager().isCatalogRegistered(first);
        String catalogName = namesCatalog ? first : session.catalog().currentCatalog();
        int names = namesCatalog ? count - 1 : count;
        if (names > 2 || !catalogName.equalsIgnoreCase("spark_catalog")) return;
        SessionCatalog catalog = session.sessionState().catalog();
        String database = names > 1 ? (String) parts.get(count - 2) : catalog.getCurrentDatabase();
        String table = (String) parts.get(count - 1);
        if (!database.matches("\\w+") || !table.matches("\\w+")) return;
        // A database that is forgotten too is looked for where Spark puts one by default.
        Path folder = catalog.databaseExists(database)
            ? new Path(catalog.getDatabaseMetadata(database).locationUri())
            : new Path(session.sessionState().conf().warehousePath(), database.toLowerCase(Locale.ROOT) + ".db");
        Path files = new Path(folder, table.toLowerCase(Locale.ROOT));
        files.getFileSystem(session.sessionState().newHadoopConf()).delete(files, true);
    }
}
