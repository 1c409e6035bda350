// One application's py4j server. A server has one table of objects, one list of imports and one way back into
// Python, so with a shared one a stream's foreachBatch would call the function of whichever script came last.
package paceline;

import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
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
            if (method == null || !PrivateCalls.replaces(method.getDeclaringClass().getName(), method.getName())) {
                return super.invoke(receiver, invoker, arguments);
            }
            Class[] types = method.getParameterTypes();
            Object[] given = arguments;
            if (!Modifier.isStatic(method.getModifiers())) {
                types = (Class[]) prepend(method.getDeclaringClass(), types, new Class[types.length + 1]);
                given = prepend(receiver, arguments, new Object[arguments.length + 1]);
            }
            try {
                Method replacement = PrivateCalls.class.getMethod(method.getName(), types);
                return super.invoke(null, MethodInvoker.buildInvoker(replacement, types), given);
            } catch (NoSuchMethodException anotherOverload) {
                return super.invoke(receiver, invoker, arguments);
            }
        }

        private static Object[] prepend(Object first, Object[] others, Object[] all) {
            all[0] = first;
            System.arraycopy(others, 0, all, 1, others.length);
            return all;
        }
    }
}
