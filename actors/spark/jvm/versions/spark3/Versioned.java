// The calls that differ between the releases of Spark, as Spark 3.5 has them.
package paceline;

import org.apache.spark.SparkConf;
import org.apache.spark.SparkContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.SparkSessionExtensions;
import org.apache.spark.sql.catalyst.plans.physical.Partitioning;
import org.apache.spark.sql.execution.LogicalRDD;
import org.apache.spark.sql.internal.SharedState;
import scala.Option;
import scala.collection.Seq;

public class Versioned {
    static final String[] SESSION_CLASSES = {"org.apache.spark.sql.SparkSession"};

    static SparkSession newSession(SharedState state, SparkSessionExtensions extensions) {
        scala.collection.immutable.Map none = scala.collection.immutable.Map$.MODULE$.empty();
        return new SparkSession(state.sparkContext(), Option.apply(state), Option.empty(), extensions, none);
    }

    static LogicalRDD leaf(Seq output, RDD rows, Partitioning partitioning, Seq ordering, SparkSession session, Option statistics) {
        return new LogicalRDD(output, rows, partitioning, ordering, false, session, statistics, Option.empty());
    }

    // Nothing else in a SharedState keeps hold of its cache manager.
    static void followCacheManager(SharedState copy) {}

    static void prepareExecutor(SparkConf conf) {}

    // Every way to cancel jobs by the name of their group or tag.
    public abstract static class Context extends SparkContext {
        Context() {
            super((SparkConf) null);
        }

        abstract String qualify(String name);

        public void cancelJobGroup(String group) { super.cancelJobGroup(qualify(group)); }
        public void cancelJobsWithTag(String name) { super.cancelJobsWithTag(qualify(name)); }
        void cancelJobsWithPlainTag(String tag) { super.cancelJobsWithTag(tag); }
    }
}
