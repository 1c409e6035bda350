// One column of a step of UDFs: its arguments, the chain of programs that they go through, and its type.
package paceline;

import java.io.Serializable;
import java.util.*;
import org.apache.spark.SparkEnv;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.*;
import org.apache.spark.sql.types.DataType;
import scala.collection.Seq;

public class UdfCall implements Serializable {
    final Seq arguments;
    private final DataType[] argumentTypes;
    private final Program[] programs;
    final DataType type;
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

    // `projection` computes `arguments`.
    ResultColumn results(List rows, UnsafeProjection projection) throws Exception {
        final int count = rows.size();
        final ArgumentColumn[] columns = new ArgumentColumn[argumentTypes.length];
        for (int at = 0; at < columns.length; at++) columns[at] = new ArgumentColumn(argumentTypes[at], count);
        for (int n = 0; n < count; n++) {
            InternalRow values = projection.apply((InternalRow) rows.get(n));
            for (int at = 0; at < columns.length; at++) columns[at].set(n, values, at);
        }
        final UdfCall call = this;
        return (ResultColumn) Interpreters.of(SparkEnv.get().conf()).use(new java.util.function.Function() {
            public Object apply(Object interpreter) {
                return call.run((Interpreter) interpreter, columns, count);
            }
        });
    }

    ResultColumn run(Interpreter interpreter, ArgumentColumn[] columns, int count) {
        try {
            List lists = new ArrayList();
            for (ArgumentColumn each : columns) lists.add(each.toGuest(interpreter.values, programs[0].trusted));
            return new ResultColumn(interpreter.values, interpreter.runUdf(programs, count, lists), count, type, usesArrow);
        } catch (ReflectiveOperationException error) {
            throw new IllegalStateException(error);
        }
    }
}
