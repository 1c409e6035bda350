// Runs a Python file on GraalPy, with `libm` as an executor gives it.
import java.io.File;
import org.graalvm.polyglot.Context;
import org.graalvm.polyglot.Source;

public class RunGuest {
    public static void main(String[] arguments) throws Exception {
        Context.Builder builder = Context.newBuilder("python").allowAllAccess(true).option("python.NoSiteFlag", "true");
        // In an executor, an error within GraalPy hands over. Here it must not end the other cases.
        try (Context context = builder.option("python.CatchAllExceptions", "true").build()) {
            com.sun.jna.Native.register(paceline.Libm.class, "m");
            context.getBindings("python").putMember("LIBM", new paceline.Libm());
            context.eval(Source.newBuilder("python", new File(arguments[0])).build());
        }
    }
}
