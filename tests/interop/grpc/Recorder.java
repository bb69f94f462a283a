import io.grpc.*;
import io.grpc.netty.NettyServerBuilder;
import io.grpc.stub.ServerCalls;
import java.io.*;
import java.net.InetSocketAddress;

/** A grpc-java server with its defaults that takes any unary call. Arguments: PORT [CERT KEY]. */
public class Recorder {
  static class Bytes implements MethodDescriptor.Marshaller<byte[]> {
    public InputStream stream(byte[] value) {
      return new ByteArrayInputStream(value);
    }

    public byte[] parse(InputStream stream) {
      try {
        return stream.readAllBytes();
      } catch (IOException error) {
        throw new UncheckedIOException(error);
      }
    }
  }

  static class AnyMethod extends HandlerRegistry {
    public ServerMethodDefinition<?, ?> lookupMethod(String name, String authority) {
      var method = MethodDescriptor.newBuilder(new Bytes(), new Bytes());
      method.setType(MethodDescriptor.MethodType.UNARY).setFullMethodName(name);
      return ServerMethodDefinition.create(
          method.build(),
          ServerCalls.asyncUnaryCall(
              (request, response) -> {
                response.onNext(new byte[0]);
                response.onCompleted();
              }));
    }
  }

  public static void main(String[] words) throws Exception {
    var address = new InetSocketAddress("127.0.0.1", Integer.parseInt(words[0]));
    var server = NettyServerBuilder.forAddress(address).fallbackHandlerRegistry(new AnyMethod());
    if (words.length > 1) server.useTransportSecurity(new File(words[1]), new File(words[2]));
    server.build().start().awaitTermination();
  }
}
