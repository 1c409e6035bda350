// A chain of RDD functions that runs in the JVM. A task that hands over gives its whole input to PySpark's worker.
package paceline;

import java.util.Iterator;
import org.apache.spark.Partition;
import org.apache.spark.TaskContext;
import org.apache.spark.api.python.PythonFunction;
import org.apache.spark.api.python.PythonRDD;
import org.apache.spark.rdd.RDD;
import scala.collection.JavaConverters;

public class JvmPythonRDD extends PythonRDD {
    final Program program;
    final boolean readsText;
    final String output;
    final int size;
    private final Replay replay;
    private final PythonRDD usual;

    // The last three are those of `Stage` in stages.py.
    JvmPythonRDD(RDD parent, PythonFunction function, boolean keepsPartitions, Program program, boolean readsText, String output, int size) {
        super(parent, function, keepsPartitions, false);
        this.program = program;
        this.readsText = readsText;
        this.output = output;
        this.size = size;
        replay = new Replay(parent.context());
        usual = new PythonRDD(replay, function, false, false);
        usual.dependencies(); // an executor cannot work them out
    }

    public scala.collection.Iterator compute(Partition split, TaskContext task) {
        RDD parent = ((org.apache.spark.Dependency) dependencies().head()).rdd();
        StageTask attempt = new StageTask(this, parent.iterator(split, task));
        program.note("began", "");
        try {
            return JavaConverters.asScalaIterator(attempt.run(split.index()));
        } catch (HandOver reason) {
            program.note("left", reason.getMessage());
        }
        // The parent is not computed again, since its accumulators would then count twice.
        synchronized (replay) {
            replay.items = attempt.wholeInput();
            return usual.compute(split, task);
        }
    }

    public static class Replay extends RDD {
        transient Iterator items;

        Replay(org.apache.spark.SparkContext context) {
            super(context, scala.collection.immutable.Nil$.MODULE$, scala.reflect.ClassTag$.MODULE$.AnyRef());
        }

        public Partition[] getPartitions() {
            return new Partition[0];
        }

        public scala.collection.Iterator compute(Partition split, TaskContext task) {
            return JavaConverters.asScalaIterator(items);
        }
    }
}
