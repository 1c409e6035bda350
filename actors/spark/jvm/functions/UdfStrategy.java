// Plans a step of Python UDFs for the JVM, if each of them has a program. The logical plan stays PySpark's.
package paceline;

import java.util.*;
import org.apache.spark.api.python.PythonEvalType;
import org.apache.spark.sql.catalyst.expressions.*;
import org.apache.spark.sql.catalyst.plans.logical.BaseEvalPython;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.execution.SparkStrategy;
import org.apache.spark.sql.internal.SQLConf;
import org.apache.spark.sql.types.DataType;
import org.sparkproject.guava.collect.MapMaker;
import scala.collection.JavaConverters;
import scala.collection.Seq;

public class UdfStrategy extends SparkStrategy {
    // By PySpark's function object, which lives as long as a plan or a session's catalog holds the UDF.
    static final Map PROGRAMS = new MapMaker().weakKeys().makeMap();
    static final UdfStrategy ONLY = new UdfStrategy();

    public Seq apply(LogicalPlan plan) {
        List plans = new ArrayList();
        if (plan instanceof BaseEvalPython && canMove(((BaseEvalPython) plan).udfs())) {
            BaseEvalPython step = (BaseEvalPython) plan;
            plans.add(new JvmEvalPythonExec(step.udfs(), step.resultAttrs(), planLater((LogicalPlan) plan.children().head())));
        }
        return JavaConverters.asScalaBuffer(plans).toList();
    }

    // f(g(x)) is one call of the worker. The innermost comes first.
    static List chainOf(PythonUDF udf) {
        boolean isChained = udf.children().size() == 1 && udf.children().head() instanceof PythonUDF;
        List chain = isChained ? chainOf((PythonUDF) udf.children().head()) : new ArrayList();
        chain.add(udf);
        return chain;
    }

    static boolean usesArrow(PythonUDF udf) {
        return udf.evalType() == PythonEvalType.SQL_ARROW_BATCHED_UDF();
    }

    private static boolean canMove(Seq udfs) {
        List all = new ArrayList();
        for (Object each : JavaConverters.seqAsJavaList(udfs)) all.addAll(chainOf((PythonUDF) each));
        Map reasons = new IdentityHashMap();
        for (Object each : all) {
            String reason = obstacle((PythonUDF) each);
            if (reason != null) reasons.put(each, reason);
        }
        for (Object each : all) {
            Program program = (Program) PROGRAMS.get(((PythonUDF) each).func());
            if (program == null || reasons.isEmpty()) continue;
            program.note("stays", (String) reasons.getOrDefault(each, "Spark runs it together with a function that stays"));
        }
        return reasons.isEmpty();
    }

    private static String obstacle(PythonUDF udf) {
        if (!PROGRAMS.containsKey(udf.func())) return "";
        boolean usesArrow = usesArrow(udf);
        if (!usesArrow && udf.evalType() != PythonEvalType.SQL_BATCHED_UDF()) return "it is not a plain UDF";
        if (usesArrow && convertsWithPandas()) return "its values go through Arrow and pandas";
        if (!isSupported(udf.dataType(), usesArrow)) return "it returns a " + udf.dataType().catalogString();
        for (Object each : JavaConverters.seqAsJavaList(udf.children())) {
            Expression argument = (Expression) each;
            if (argument instanceof PythonUDF) continue;
            if (argument instanceof NamedArgumentExpression) return "it is given an argument by name";
            if (!argument.deterministic()) return "an argument is random, or depends on the row's position";
            if (!isSupported(argument.dataType(), usesArrow)) return "it takes a " + argument.dataType().catalogString();
        }
        return null;
    }

    private static boolean convertsWithPandas() {
        try {
            return Boolean.parseBoolean(SQLConf.get().getConfString("spark.sql.legacy.execution.pythonUDF.pandas.conversion.enabled"));
        } catch (NoSuchElementException beforeSpark41) {
            return true;
        }
    }

    private static boolean isSupported(DataType type, boolean usesArrow) {
        return usesArrow ? SparkValues.isScalar(type) : SparkValues.isSupported(type);
    }
}
