// One application's py4j server. A server has one table of objects, one list of imports and one way back into
// Python, so with a shared one a stream's foreachBatch would call the function of whichever script came last.
package paceline;

import java.lang.reflect.Method;
import java.net.InetAddress;
import py4j.ClientServer;
import py4j.reflection.MethodInvoker;
import py4j.reflection.ReflectionEngine;

public class TenantGateway {
    private final ClientServer server;

    TenantGateway(Tenants entryPoint, String secret) {
        server = new ClientServer.ClientServerBuilder(entryPoint)
            .authToken(secret).javaAddress(InetAddress.getLoopbackAddress()).javaPort(0).build();
        Fields.set(py4j.Gateway.class, server.getJavaServer().getGateway(), "rEngine", new Calls());
        Callbacks.keepToken(server.getJavaServer().getGateway(), secret);
    }

    int port() {
        return server.getJavaServer().getListeningPort();
    }

    void close() {
        server.shutdown();
    }

    // Sends the calls that would change the whole JVM to PrivateCalls.
    public static class Calls extends ReflectionEngine {
        public Object invoke(Object receiver, MethodInvoker invoker, Object[] arguments) {
            Method method = invoker.getMethod();
            Method own = method == null ? null : PrivateCalls.inPlaceOf(method);
            if (own == null) return super.invoke(receiver, invoker, arguments);
            Object[] given = PrivateCalls.argumentsFor(method, receiver, arguments);
            return super.invoke(null, MethodInvoker.buildInvoker(own, own.getParameterTypes()), given);
        }
    }
}
