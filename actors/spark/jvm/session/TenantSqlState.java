// What Spark SQL shares between the sessions of one application: cached plans, global temporary views and
// running streams. A metastore, and what the UI shows, remain the whole driver's.
package paceline;

import java.util.ArrayList;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.catalog.ExternalCatalogWithListener;
import org.apache.spark.sql.catalyst.catalog.GlobalTempViewManager;
import org.apache.spark.sql.catalyst.catalog.InMemoryCatalog;
import org.apache.spark.sql.execution.CacheManager;
import org.apache.spark.sql.internal.SharedState;
import org.apache.spark.sql.internal.StaticSQLConf;
import org.apache.spark.sql.streaming.StreamingQuery;
import scala.Option;

public class TenantSqlState extends SharedState {
    private Tenant tenant;
    private GlobalTempViewManager views;
    private ExternalCatalogWithListener catalog;

    // Never run: it would add another tab and another listener to the UI.
    private TenantSqlState() {
        super(null, null);
    }

    static TenantSqlState of(Tenant tenant) throws Exception {
        TenantContext context = tenant.context;
        TenantSqlState own = (TenantSqlState) Fields.copyAs(TenantSqlState.class, Tenants.root.sharedState());
        own.replace("sparkContext", context);
        own.replace("conf", context.conf());
        own.replace("cacheManager", new CacheManager());
        Versioned.followCacheManager(own);
        own.replace("activeStreamingQueries", new ConcurrentHashMap());
        own.tenant = tenant;
        return own;
    }

    private void replace(String field, Object value) {
        Fields.set(SharedState.class, this, field, value);
    }

    SparkSession newSession() {
        return Versioned.newSession(this, Tenants.root.extensions());
    }

    void stopStreams() throws Exception {
        for (Object query : new ArrayList(activeStreamingQueries().values())) ((StreamingQuery) query).stop();
    }

    // These three are made on first use, and a Hive metastore takes seconds to open.
    public synchronized ExternalCatalogWithListener externalCatalog() {
        if (catalog == null) {
            catalog = Tenants.root.sharedState().externalCatalog();
            if (catalog.unwrapped() instanceof InMemoryCatalog) catalog = new TenantCatalog(catalog, tenant);
        }
        return catalog;
    }

    public Option streamingQueryStatusListener() {
        return Tenants.root.sharedState().streamingQueryStatusListener();
    }

    public synchronized GlobalTempViewManager globalTempViewManager() {
        if (views == null) {
            Tenants.root.sharedState().globalTempViewManager(); // refuses a database of the same name
            views = new GlobalTempViewManager((String) Tenants.context.conf().get(StaticSQLConf.GLOBAL_TEMP_DATABASE()));
        }
        return views;
    }
}
