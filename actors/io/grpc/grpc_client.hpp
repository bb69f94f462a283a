#pragma once

#include <map>

#include "actors/io/grpc/grpc.hpp"
#include "actors/io/socket.hpp"
#include "actors/runtime/actor.hpp"

namespace weir {

/// The client that pipes share for a set of gRPC servers. It spreads calls over all their
/// addresses, and looks their names up again now and then.
class GrpcClient final : public Actor {
 public:
  struct Settings {
    std::vector<Address> names;
    Duration refresh{};
    Duration timeout{};
    GrpcDialler::Settings dialler;
  };

  /// Messages that go out in one call, which has one answer.
  struct Request {
    std::string method;
    std::vector<std::string> messages;
    std::string pin;  ///< Requests with the same one go to the same server while that is up.
    Flow flow;
  };

  GrpcClient(Context& context, Settings settings)
      : Actor(context), settings_(std::move(settings)) {}

  ~GrpcClient() override;

  void boot(Reply<> done) override;
  [[nodiscard]] Details inspect() const override;

  /// Answers with the server's message, or with an error for `Forwarder::send`.
  void send(Request request, const Attempt& attempt, Reply<std::string> done);
  void open(const std::string& method, Duration timeout,
            Reply<std::shared_ptr<GrpcClientCall>> done);

 private:
  struct Server {
    Address name;
    Address numeric;
    std::unique_ptr<GrpcDialler::Channel> channel;
    Instant ejected_until;  ///< It is connected, yet its last call failed.
  };

  using Servers = std::map<std::string, Server>;

  void look_up(const Address& name, bool first);
  void use(const Address& name, const std::vector<SocketAddress>& addresses);
  void end_waiting();
  [[nodiscard]] size_t rank_of(const Server& server) const;
  /// One of the healthiest servers: each in turn for a method, which starts with '/', and always
  /// the same one for any other `pin`.
  Result<Servers::iterator> pick(const std::string& pin);
  void note_failure(const std::string& address, GrpcCode code);

  Settings settings_;
  std::unique_ptr<GrpcDialler> dialler_ = GrpcDialler::start(settings_.dialler);
  Servers servers_;
  Error lookup_error_;
  size_t names_unanswered_ = settings_.names.size();
  bool ready_ = false;
  std::vector<Task> waiting_;  ///< Calls that came before the first lookups had ended.
  std::map<std::string, size_t> turns_;
};

}  // namespace weir
