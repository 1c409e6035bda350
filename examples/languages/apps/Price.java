import static org.apache.spark.sql.functions.col;
import static org.apache.spark.sql.functions.udf;

import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.api.java.UDF1;
import org.apache.spark.sql.types.DataTypes;

/** Prices each order. A memory port reaches a JAR as the name of a view. */
public class Price {
    public static void main(String[] args) {
        SparkSession spark = SparkSession.builder().getOrCreate();
        UDF1<Long, Long> cents = items -> items * (items >= 3 ? 90 : 100);
        spark.table(args[0])
            .withColumn("cents", udf(cents, DataTypes.LongType).apply(col("items")))
            .createOrReplaceTempView(args[1]);
        System.out.println("priced");
        spark.stop();
        System.exit(0);
    }
}
