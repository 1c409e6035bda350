// The calls that differ between the releases of Spark, as Spark 4 has them.
package paceline;

import java.lang.reflect.Constructor;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.SparkSessionExtensions;
import org.apache.spark.sql.catalyst.plans.physical.Partitioning;
import org.apache.spark.sql.classic.SparkSession;
import org.apache.spark.sql.execution.LogicalRDD;
import org.apache.spark.sql.internal.SharedState;
import scala.Option;
import scala.collection.immutable.Seq;

public class Versioned {
    static final String[] SESSION_CLASSES = {
        "org.apache.spark.sql.SparkSession", "org.apache.spark.sql.classic.SparkSession", "org.apache.spark.sql.SparkSessionCompanion"
    };

    static SparkSession newSession(SharedState state, SparkSessionExtensions extensions) {
        scala.collection.immutable.Map none = scala.collection.immutable.Map$.MODULE$.empty();
        return new SparkSession(state.sparkContext(), Option.apply(state), Option.empty(), extensions, none, none);
    }

    static LogicalRDD leaf(Seq output, RDD rows, Partitioning partitioning, Seq ordering, SparkSession session, Option statistics) {
        return new LogicalRDD(output, rows, partitioning, ordering, false, Option.empty(), session, statistics, Option.empty());
    }

    // From 4.1, a closure over the original SharedState looks up cached tables. This makes one over the copy.
    static void followCacheManager(SharedState copy) throws ReflectiveOperationException {
        if (copy.sparkContext().version().startsWith("4.0.")) return;
        Constructor closure = Fields.get(SharedState.class, copy, "relationCache").getClass().getDeclaredConstructors()[0];
        closure.setAccessible(true);
        Fields.set(SharedState.class, copy, "relationCache", closure.newInstance(new Object[] {copy}));
    }

    static void prepareExecutor(SparkConf conf) {
        RWorkers.install(conf);
        if (conf.contains(SessionPlugin.PYTHON)) {
            new WorkerFactories(conf.get("spark.paceline.namedPython"), conf.get(SessionPlugin.PYTHON)).install();
        }
        // Here nothing can hide RayDP's StaticLoggerBinder, so it is named a factory that it is able to make.
        if (SessionPlugin.isOnRay(conf)) System.setProperty("spark.ray.log4j.factory.class", "org.slf4j.helpers.NOPLoggerFactory");
    }

    // Every way to cancel jobs by the name of their group or tag.
    public abstract static class Context extends SparkContext {
        Context() {
            super((SparkConf) null);
        }

        abstract String qualify(String name);

        public void cancelJobGroup(String group) { super.cancelJobGroup(qualify(group)); }
        public void cancelJobGroup(String group, String why) { super.cancelJobGroup(qualify(group), why); }
        public void cancelJobGroupAndFutureJobs(String group) { super.cancelJobGroupAndFutureJobs(qualify(group)); }
        public void cancelJobGroupAndFutureJobs(String group, String why) { super.cancelJobGroupAndFutureJobs(qualify(group), why); }
        public void cancelJobsWithTag(String name) { super.cancelJobsWithTag(qualify(name)); }
        public void cancelJobsWithTag(String name, String why) { super.cancelJobsWithTag(qualify(name), why); }
        void cancelJobsWithPlainTag(String tag) { super.cancelJobsWithTag(tag); }

        public scala.concurrent.Future cancelJobsWithTagWithFuture(String name, String why) {
            return super.cancelJobsWithTagWithFuture(qualify(name), why);
        }
    }
}
