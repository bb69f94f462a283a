#pragma once

#include "actors/edge/grpc.hpp"
#include "actors/plugin.hpp"

namespace weir {

/// The client that pipes share for a set of gRPC servers. It spreads calls over all their
/// addresses, and looks their names up again now and then, which blocks.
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

  struct Answer {
    std::string server;
    GrpcStatus status;
    std::string message;
  };

  /// `addresses`, `refresh`, `timeout` and `tls`.
  static std::vector<Option> options(bool required);
  static Result<Ref<GrpcClient>> of(const Setting& options, GrpcDialler::Settings dialler,
                                    Wiring& wiring);

  /// The error that says what OTLP has a client do after this status. Where it is not `strict`,
  /// whatever is not clearly the events' fault is tried again.
  static Result<> judge(const Answer& answer, bool strict);

  GrpcClient(Context& context, Settings settings)
      : Actor(context), settings_(std::move(settings)) {}

  void boot(Reply<> done) override;
  [[nodiscard]] Details inspect() const override;

  void send(Request request, const Attempt& attempt, Reply<Answer> done);
  void open(const std::string& method, Duration timeout,
            Reply<std::shared_ptr<GrpcClientCall>> done);

 private:
  struct Server {
    std::string name;
    std::unique_ptr<GrpcDialler::Channel> channel;
    Instant shunned_until;  ///< It is connected, yet its last call failed.
  };

  using Servers = std::map<std::string, Server>;

  void look_up();
  /// One of the healthiest servers: each in turn for a method, which starts with '/', and always
  /// the same one for any other `pin`.
  Result<Servers::iterator> pick(const std::string& pin);
  void note(const Answer& answer, Flow flow);

  Settings settings_;
  std::unique_ptr<GrpcDialler> dialler_ = GrpcDialler::start(settings_.dialler);
  Servers servers_;
  Error lookup_error_;
  std::map<std::string, size_t> turns_;
};

}  // namespace weir
