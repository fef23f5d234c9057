// HAPI's MLLP server, on loopback at the port named. It prints some fields of each ORU that it parses, and accepts it.

import ca.uhn.hl7v2.DefaultHapiContext;
import ca.uhn.hl7v2.HL7Exception;
import ca.uhn.hl7v2.llp.MinLowerLayerProtocol;
import ca.uhn.hl7v2.model.Message;
import ca.uhn.hl7v2.protocol.ReceivingApplication;
import ca.uhn.hl7v2.util.StandardSocketFactory;
import ca.uhn.hl7v2.util.Terser;
import ca.uhn.hl7v2.util.idgenerator.InMemoryIDGenerator;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.SocketAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

public class Receive implements ReceivingApplication<Message> {
  static final List<String> FIELDS = List.of("/MSH-10", "/MSH-6", "/.PID-3-1", "/.PV1-3-1", "/.OBR-25", "/.OBX-5");

  public static void main(String[] arguments) throws Exception {
    var context = new DefaultHapiContext();
    context.getParserConfiguration().setIdGenerator(new InMemoryIDGenerator());
    context.setLowerLayerProtocol(new MinLowerLayerProtocol(true)); // It takes the character set from MSH-18.
    context.setSocketFactory(new Loopback());
    var server = context.newServer(Integer.parseInt(arguments[0]), false);
    server.registerApplication("ORU", "R01", new Receive());
    server.startAndWait();
    System.in.read();
    System.exit(0);
  }

  public boolean canProcess(Message message) {
    return true;
  }

  public Message processMessage(Message message, Map<String, Object> metadata) throws HL7Exception {
    var values = new ArrayList<String>();
    for (String field : FIELDS) values.add(new Terser(message).get(field));
    System.out.println(String.join("\t", values));
    try {
      return message.generateACK();
    } catch (IOException error) {
      throw new HL7Exception(error);
    }
  }

  // HAPI would listen on every interface.
  static class Loopback extends StandardSocketFactory {
    public ServerSocket createServerSocket() throws IOException {
      return new ServerSocket() {
        public void bind(SocketAddress address, int backlog) throws IOException {
          int port = ((InetSocketAddress) address).getPort();
          super.bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), port), backlog);
        }
      };
    }
  }
}
