// One column of a step of UDFs: its arguments, the chain of programs that they go through, and its type.
package paceline;

import java.io.Serializable;
import java.util.*;
import org.apache.spark.SparkEnv;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.*;
import org.apache.spark.sql.execution.python.EvaluatePython$;
import org.apache.spark.sql.types.DataType;
import scala.collection.Seq;

public class UdfCall implements Serializable {
    final Seq arguments;
    private final DataType[] argumentTypes;
    private final Program[] programs;
    private final DataType type;
    private final boolean usesArrow;

    UdfCall(PythonUDF udf) {
        List chain = UdfStrategy.chainOf(udf);
        programs = new Program[chain.size()];
        for (int n = 0; n < programs.length; n++) programs[n] = (Program) UdfStrategy.PROGRAMS.get(((PythonUDF) chain.get(n)).func());
        arguments = ((PythonUDF) chain.get(0)).children();
        argumentTypes = new DataType[arguments.size()];
        for (int n = 0; n < argumentTypes.length; n++) argumentTypes[n] = ((Expression) arguments.apply(n)).dataType();
        type = udf.dataType();
        usesArrow = UdfStrategy.usesArrow(udf);
    }

    void note(String event, String reason) {
        for (Program each : programs) each.note(event, reason);
    }

    // Spark's value for each row. `projection` computes `arguments`.
    Object[] results(List rows, UnsafeProjection projection) throws Exception {
        final int count = rows.size();
        final Tape tape = new Tape(programs[0].trusted);
        for (int n = 0; n < count; n++) {
            InternalRow values = projection.apply((InternalRow) rows.get(n));
            for (int at = 0; at < argumentTypes.length; at++) SparkValues.write(tape, values, at, argumentTypes[at]);
        }
        final Program[] chain = programs;
        List values = Tape.read((String[]) Interpreters.of(SparkEnv.get().conf()).use(new java.util.function.Function() {
            public Object apply(Object interpreter) {
                String[] parts = tape.parts();
                for (Program each : chain) parts = ((Interpreter) interpreter).runUdf(each, count, parts);
                return parts;
            }
        }));
        scala.Function1 fromJava = EvaluatePython$.MODULE$.makeFromJava(type);
        Object[] results = new Object[count];
        for (int n = 0; n < count; n++) {
            if (usesArrow) SparkValues.requireExactly(values.get(n), type);
            results[n] = fromJava.apply(SparkValues.unpickled(values.get(n)));
        }
        return results;
    }
}
