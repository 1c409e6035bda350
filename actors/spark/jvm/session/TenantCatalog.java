// Spark's in-memory catalog as one application sees it. Under spark-submit it would start empty, so a name that
// another left must not stand in for this one's own, as with CREATE TABLE IF NOT EXISTS ... LOCATION.
// What the applications upstream of it made stays visible. So do managed tables, whose files all of them share.
package paceline;

import java.util.*;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.spark.sql.catalyst.catalog.*;
import scala.collection.JavaConverters;
import scala.collection.Seq;

public class TenantCatalog extends ExternalCatalogWithListener {
    // The tag and the name of whoever made each entry. Also the lock for making one.
    private static final Map MAKERS = new ConcurrentHashMap();

    private final String[] self;
    private final List upstream;

    TenantCatalog(ExternalCatalog shared, Tenant tenant) {
        super(shared);
        self = new String[] {tenant.tag, tenant.name};
        upstream = tenant.upstream;
    }

    private boolean isHidden(String entry) {
        String[] maker = (String[]) MAKERS.get(entry);
        return maker != null && !maker[0].equals(self[0]) && !upstream.contains(maker[1]);
    }

    // True if another's entry is in the way, and may go.
    private boolean displaces(String entry) {
        if (!isHidden(entry)) return false;
        String[] maker = (String[]) MAKERS.get(entry);
        if (!Tenants.RUNNING.containsKey(maker[0])) return true;
        throw new UnsupportedOperationException(
            "The " + entry + " is in use by " + maker[1] + ", which runs in the same Spark session. "
            + "Use another name or a temporary view, or give this application \"isolated\": true.");
    }

    private static String table(String database, String name) {
        return "table " + database + "." + name;
    }

    public boolean tableExists(String database, String name) {
        return !isHidden(table(database, name)) && super.tableExists(database, name);
    }

    public Seq listTables(String database) { return visible(database, super.listTables(database)); }
    public Seq listTables(String database, String pattern) { return visible(database, super.listTables(database, pattern)); }
    public Seq listViews(String database, String pattern) { return visible(database, super.listViews(database, pattern)); }

    private Seq visible(String database, Seq names) {
        List kept = new ArrayList();
        for (Object name : JavaConverters.seqAsJavaList(names)) {
            if (!isHidden(table(database, (String) name))) kept.add(name);
        }
        return JavaConverters.asScalaBuffer(kept).toList();
    }

    public void createTable(CatalogTable table, boolean ignoreIfExists) {
        String database = table.database();
        String name = table.identifier().table();
        synchronized (MAKERS) {
            if (displaces(table(database, name))) dropTable(database, name, true, false);
            boolean isNew = !super.tableExists(database, name);
            super.createTable(table, ignoreIfExists);
            if (isNew) MAKERS.remove(table(database, name));
            if (isNew && !table.tableType().name().equals("MANAGED")) MAKERS.put(table(database, name), self);
        }
    }

    public void dropTable(String database, String name, boolean ignoreIfNotExists, boolean purge) {
        synchronized (MAKERS) {
            super.dropTable(database, name, ignoreIfNotExists, purge);
            MAKERS.remove(table(database, name));
        }
    }

    public void renameTable(String database, String before, String after) {
        synchronized (MAKERS) {
            if (displaces(table(database, after))) dropTable(database, after, true, false);
            super.renameTable(database, before, after);
            if (MAKERS.remove(table(database, before)) != null) MAKERS.put(table(database, after), self);
        }
    }

    // A database may hold managed tables, so it is never dropped for another.
    public void createDatabase(CatalogDatabase database, boolean ignoreIfExists) {
        String entry = "database " + database.name();
        synchronized (MAKERS) {
            boolean exists = databaseExists(database.name());
            boolean hidden = exists && isHidden(entry);
            if (hidden && !getDatabase(database.name()).locationUri().equals(database.locationUri())) {
                throw new UnsupportedOperationException(
                    "The shared Spark session already has a " + entry + ", in another place. "
                    + "Use another name, or give this application \"isolated\": true.");
            }
            super.createDatabase(database, ignoreIfExists || hidden);
            if (!exists) MAKERS.put(entry, self);
        }
    }

    public boolean functionExists(String database, String name) {
        return !isHidden("function " + database + "." + name) && super.functionExists(database, name);
    }

    public void createFunction(String database, CatalogFunction function) {
        String name = function.identifier().funcName();
        String entry = "function " + database + "." + name;
        synchronized (MAKERS) {
            if (super.functionExists(database, name) && displaces(entry)) dropFunction(database, name);
            super.createFunction(database, function);
            MAKERS.put(entry, self);
        }
    }
}
