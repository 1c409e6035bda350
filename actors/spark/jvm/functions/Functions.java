// The programs of one application's SparkContext, in the driver. hooks.py calls this.
package paceline;

import java.util.*;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.api.python.PythonFunction;
import org.apache.spark.api.python.PythonRDD;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.ExperimentalMethods;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.util.CollectionAccumulator;
import scala.collection.JavaConverters;

public class Functions {
    private final BitSet trusted;
    private final CollectionAccumulator notes;

    public Functions(JavaSparkContext context, byte[] trusted) {
        this.trusted = BitSet.valueOf(trusted);
        notes = context.sc().collectionAccumulator();
    }

    public Program program(String label, String source, byte[] letters, byte[] longs, byte[] doubles, String texts) {
        return new Program(label, source, new String[] {latin(letters), latin(longs), latin(doubles), texts}, trusted, notes);
    }

    private static String latin(byte[] content) {
        return new String(content, java.nio.charset.StandardCharsets.ISO_8859_1);
    }

    public void moveUdf(SparkSession session, PythonFunction function, Program program) {
        UdfStrategy.PROGRAMS.put(function, program);
        ExperimentalMethods methods = session.experimental();
        List strategies = new ArrayList(JavaConverters.seqAsJavaList(methods.extraStrategies()));
        if (strategies.contains(UdfStrategy.ONLY)) return;
        strategies.add(UdfStrategy.ONLY);
        methods.extraStrategies_$eq(JavaConverters.asScalaBuffer(strategies).toList());
    }

    public JavaRDD moveStage(JavaRDD usual, RDD parent, boolean keepsPartitions, Program program, boolean readsText, String output, int size) {
        PythonFunction function = (PythonFunction) Fields.get(PythonRDD.class, usual.rdd(), "func");
        return new JvmPythonRDD(parent, function, keepsPartitions, program, readsText, output, size).asJavaRDD();
    }

    // Each distinct note after its count, a line each.
    public String notes() {
        Map counts = new LinkedHashMap();
        for (Object each : notes.value()) counts.put(each, Integer.valueOf(((Integer) counts.getOrDefault(each, Integer.valueOf(0))).intValue() + 1));
        StringBuilder lines = new StringBuilder();
        for (Object each : counts.keySet()) lines.append(counts.get(each)).append('\t').append(each).append('\n');
        return lines.toString();
    }
}
