// PySpark's step of Python UDFs, with the JVM put before its worker.
package paceline;

import java.util.*;
import org.apache.spark.rdd.MapPartitionsRDD;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.expressions.PythonUDF;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.python.ArrowEvalPythonExec;
import org.apache.spark.sql.execution.python.BatchEvalPythonExec;
import scala.collection.JavaConverters;
import scala.collection.Seq;

public class JvmEvalPythonExec extends BatchEvalPythonExec {
    public JvmEvalPythonExec(Seq udfs, Seq results, SparkPlan child) {
        super(udfs, results, child);
    }

    public BatchEvalPythonExec withNewChildInternal(SparkPlan child) {
        return new JvmEvalPythonExec(udfs(), resultAttrs(), child);
    }

    public RDD doExecute() {
        PythonUDF first = (PythonUDF) udfs().head();
        boolean usesArrow = UdfStrategy.usesArrow(first);
        RDD usual = usesArrow ? new ArrowEvalPythonExec(udfs(), resultAttrs(), child(), first.evalType()).doExecute() : super.doExecute();
        List calls = new ArrayList();
        for (Object each : JavaConverters.seqAsJavaList(udfs())) calls.add(new UdfCall((PythonUDF) each));
        if (!(usual instanceof MapPartitionsRDD) || (usesArrow && child().supportsColumnar())) {
            for (Object each : calls) ((UdfCall) each).note("stays", "Spark does not give it rows one by one");
            return usual;
        }
        scala.Function3 worker = (scala.Function3) Fields.get(MapPartitionsRDD.class, usual, "f");
        Fields.set(MapPartitionsRDD.class, usual, "f", new UdfRows.Evaluator(calls, child().output(), output(), worker));
        return usual;
    }
}
