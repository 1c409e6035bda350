// Makes py4j give its token when it calls into Python, as for a stream's foreachBatch. It loses the token when
// PySpark tells it the port, so PySpark's callback server asks for none and serves every user of the machine.
package paceline;

import java.net.InetAddress;
import py4j.CallbackClient;
import py4j.Gateway;
import py4j.Py4JPythonClient;
import py4j.PythonClient;

public class Callbacks extends PythonClient {
    private String token;

    // Never run.
    private Callbacks() {
        super(null, null, 0, null, 0L, null, null, null);
    }

    public static void keepToken(Gateway gateway, String token) {
        Fields.set(Gateway.class, gateway, "cbClient", of(gateway.getCallbackClient(), token));
    }

    private static Callbacks of(Py4JPythonClient client, String token) {
        Callbacks own = (Callbacks) Fields.copyAs(Callbacks.class, client);
        own.token = token;
        Fields.set(CallbackClient.class, own, "authToken", token);
        return own;
    }

    public Py4JPythonClient copyWith(InetAddress address, int port) {
        return of(super.copyWith(address, port), token);
    }
}
