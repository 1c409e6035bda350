// An executor's factories of Python workers. Spark 4 starts a function's one Python in the driver as well, so
// functions name the driver's, and on a cluster the executor's own takes its place here.
package paceline;

import java.lang.reflect.Method;
import javassist.util.proxy.MethodFilter;
import javassist.util.proxy.MethodHandler;
import javassist.util.proxy.ProxyFactory;
import org.apache.spark.SparkEnv;
import org.apache.spark.api.python.PythonWorkerFactory;

public class WorkerFactories implements MethodFilter, MethodHandler {
    private final String named;
    private final String own;

    WorkerFactories(String named, String own) {
        this.named = named;
        this.own = own;
    }

    // Janino cannot compile a subclass of Scala's map, so Spark's Javassist makes one.
    void install() {
        ProxyFactory maps = new ProxyFactory();
        maps.setSuperclass(scala.collection.mutable.HashMap.class);
        maps.setFilter(this);
        try {
            Fields.set(SparkEnv.class, SparkEnv.get(), "pythonWorkers", maps.create(new Class[0], new Object[0], this));
        } catch (ReflectiveOperationException error) {
            throw new IllegalStateException(error);
        }
    }

    public boolean isHandled(Method method) {
        return method.getName().equals("getOrElseUpdate");
    }

    public Object invoke(Object map, Method method, Method original, Object[] arguments) throws Throwable {
        Object factory = original.invoke(map, arguments);
        if (named.equals(Fields.get(PythonWorkerFactory.class, factory, "pythonExec"))) {
            Fields.set(PythonWorkerFactory.class, factory, "pythonExec", own);
        }
        return factory;
    }
}
