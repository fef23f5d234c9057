// Sends the HL7 v2 files named to a port on loopback with HAPI's MLLP client, and prints what each ACK says.

import ca.uhn.hl7v2.DefaultHapiContext;
import ca.uhn.hl7v2.llp.MinLowerLayerProtocol;
import ca.uhn.hl7v2.util.Terser;
import ca.uhn.hl7v2.validation.impl.ValidationContextFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;

public class Send {
  public static void main(String[] arguments) {
    try {
      send(Integer.parseInt(arguments[0]), Arrays.copyOfRange(arguments, 1, arguments.length));
    } catch (Exception error) {
      error.printStackTrace();
      System.exit(1);
    }
    // HAPI's threads would keep the process alive.
    System.exit(0);
  }

  static void send(int port, String[] files) throws Exception {
    var context = new DefaultHapiContext(ValidationContextFactory.defaultValidation());
    context.setLowerLayerProtocol(new MinLowerLayerProtocol(true));
    var client = context.newClient("127.0.0.1", port, false).getInitiator();
    for (String file : files) {
      var ack = client.sendAndReceive(context.getPipeParser().parse(Files.readString(Path.of(file))));
      var fields = new Terser(ack);
      System.out.println(String.join("\t",
          ack.getName(), fields.get("/MSA-1"), fields.get("/MSA-2"), fields.get("/MSH-6"), fields.get("/ERR-8")));
    }
  }
}
