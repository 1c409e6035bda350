// RayDP's master and its driver each make up an id for the application. With authentication on, Spark serves
// blocks only between processes that give the same one, so the driver's block service takes the executors'.
package paceline;

import java.util.List;
import org.apache.spark.SparkContext;
import org.apache.spark.network.BlockTransferService;
import org.apache.spark.network.client.TransportClientFactory;
import org.apache.spark.network.netty.NettyBlockTransferService;
import org.apache.spark.network.server.TransportServer;
import org.apache.spark.network.shuffle.BlockStoreClient;

public class ApplicationId {
    static void agree(SparkContext context) {
        String id = Fields.get(context.schedulerBackend().getClass(), context.schedulerBackend(), "appId").toString();
        BlockTransferService blocks = context.env().blockManager().blockTransferService();
        Object server = Fields.get(NettyBlockTransferService.class, blocks, "server");
        Object handler = Fields.get(TransportServer.class, server, "appRpcHandler");
        Fields.set(handler.getClass(), handler, "appId", id);
        Object clients = Fields.get(BlockStoreClient.class, blocks, "clientFactory");
        for (Object each : (List) Fields.get(TransportClientFactory.class, clients, "clientBootstraps")) {
            Fields.set(each.getClass(), each, "appId", id);
        }
    }
}
