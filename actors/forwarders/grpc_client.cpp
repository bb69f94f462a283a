#include "actors/forwarders/grpc_client.hpp"

#include <fmt/core.h>

#include "actors/edge/options.hpp"
#include "actors/runtime/socket.hpp"
#include "messages/common/crypto.hpp"
#include "messages/common/text.hpp"

namespace weir {
namespace {

constexpr Duration shunning_time = 5s;

bool speaks_of_decoding(std::string_view reason) {
  const std::string words = to_lower(reason);
  return std::ranges::any_of(
      std::array{"protobuf", "unmarshal", "deserializ", "pars", "decod"},
      [&](const char* word) { return words.find(word) != std::string::npos; });
}

}  // namespace

std::vector<Option> GrpcClient::options(bool required) {
  return {{.name = "addresses",
           .type = Option::Type::address,
           .summary = "gRPC servers. Calls go in turn to all addresses of all these names.",
           .arity = Option::Arity::list,
           .required = required},
          {.name = "refresh",
           .type = Option::Type::duration,
           .summary = "How often the names are looked up again.",
           .fallback = "30s",
           .least = one_second / 10},
          timeout_option("30s"),
          client_tls_option()};
}

Result<Ref<GrpcClient>> GrpcClient::of(const Setting& options, GrpcDialler::Settings dialler,
                                       Wiring& wiring) {
  WEIR_LET(tls, read_pem_files(options));
  dialler.tls = tls;
  Settings settings{{}, options["refresh"].duration(), options["timeout"].duration(), dialler};
  for (const Setting& address : options["addresses"].items)
    settings.names.push_back(address.address());
  // Forwarders with other credentials get another client, whose name must not give them away.
  std::string who = fmt::format("{} {} {} {}", options["tls"].fingerprint(),
                                settings.refresh.count(), settings.timeout.count(), dialler.gzip);
  for (const auto& [key, value] : dialler.metadata) who += fmt::format("\n{}: {}", key, value);
  return wiring.client<GrpcClient>(
      {.name = fmt::format("grpc:{}:{}", join(options["addresses"].texts(), ","), name_tag(who)),
       .plugin = "grpc",
       .fingerprint = fingerprint_of(tls),
       .factory = factory_of<GrpcClient>(settings),
       .blocking = true});
}

Result<> GrpcClient::judge(const Answer& answer, bool strict) {
  const GrpcStatus& status = answer.status;
  Error error{Code::unavailable,
              fmt::format("{}: {}", answer.server, status.text()),
              {status.retry_after.value_or(0s)}};
  switch (status.code) {
    case GrpcCode::ok: return {};
    case GrpcCode::invalid_argument: error.code = Code::invalid; break;
    // Servers say this of their own faults, and also of a message that they cannot decode.
    case GrpcCode::internal:
      if (strict || speaks_of_decoding(status.message)) error.code = Code::invalid;
      break;
    case GrpcCode::resource_exhausted: {
      const std::string words = to_lower(status.message);
      const bool too_large = fits("*large*", words) || fits("*size*", words);
      if (!status.retry_after && (strict || too_large)) error.code = Code::invalid;
      error.advice.final = error.code == Code::invalid && !too_large;
      break;
    }
    case GrpcCode::unknown:
    case GrpcCode::already_exists:
    case GrpcCode::failed_precondition:
      if (strict) error.code = Code::invalid;
      error.advice.final = strict;
      break;
    // A wrong key or a bad deployment is no reason to give up on good data.
    default: break;
  }
  return fail(std::move(error));
}

void GrpcClient::boot(Reply<> done) {
  done({});
  look_up();
}

void GrpcClient::look_up() {
  for (const Address& name : settings_.names) {
    const auto found = resolve(name);
    // The addresses that it had are better than none.
    if (!found) {
      probe().error(lookup_error_ = found.error());
      continue;
    }
    std::set<std::string> current;
    for (const SocketAddress& address : *found) {
      const auto [server, fresh] =
          servers_.try_emplace(address.numeric().text(), Server{name.text()});
      if (fresh) server->second.channel = dialler_->dial(address.numeric(), name);
      current.insert(server->first);
    }
    std::erase_if(servers_, [&](const auto& server) {
      return server.second.name == name.text() && !current.contains(server.first);
    });
  }
  after(servers_.empty() ? std::min<Duration>(settings_.refresh, 1s) : settings_.refresh,
        [this] { look_up(); });
}

Result<GrpcClient::Servers::iterator> GrpcClient::pick(const std::string& pin) {
  // Best first: in use, shunned, out of reach.
  std::array<std::vector<Servers::iterator>, 3> ranks;
  for (auto server = servers_.begin(); server != servers_.end(); ++server)
    ranks
        .at(server->second.channel->is_failing()   ? 2
            : now() < server->second.shunned_until ? 1
                                                   : 0)
        .push_back(server);
  const auto* best = std::ranges::find_if(ranks, [](const auto& rank) { return !rank.empty(); });
  if (best == ranks.end()) return fail(lookup_error_);
  if (pin.starts_with('/')) return best->at(turns_[pin]++ % best->size());
  // Rendezvous hashing: every node picks alike, and a server that comes or goes moves only its own.
  return *std::ranges::max_element(
      *best, {}, [&](Servers::iterator server) { return checksum(server->first, checksum(pin)); });
}

void GrpcClient::open(const std::string& method, Duration timeout,
                      Reply<std::shared_ptr<GrpcClientCall>> done) {
  done(pick(method).map(
      [&](Servers::iterator server) { return server->second.channel->call(method, timeout); }));
}

void GrpcClient::send(Request request, const Attempt& attempt, Reply<Answer> done) {
  if (attempt.abandoned()) return;
  // Each method has its own turns, or a rhythm in the traffic could keep one to a single server.
  const auto server = pick(request.pin.empty() ? request.method : '#' + request.pin);
  if (!server) return done(fail(server.error()));
  probe().took(request.flow);
  const auto call = (*server)->second.channel->call(request.method, settings_.timeout);
  for (std::string& message : request.messages) call->write(std::move(message), {});
  call->end_writing();
  auto noted = reply<Answer>(
      [this, flow = request.flow, done = std::move(done)](Result<Answer> answer) mutable {
        if (answer) note(*answer, flow);
        done(std::move(answer));
      });
  call->read(Reply<GrpcMessage>([call, name = (*server)->first, noted = std::move(noted)](
                                    const Result<GrpcMessage>& message) mutable {
    call->finish(converting<GrpcStatus>(
        std::move(noted),
        [name, text = message.value_or(GrpcMessage()).value_or("")](GrpcStatus status) {
          return Answer{name, std::move(status), text};
        }));
  }));
}

void GrpcClient::note(const Answer& answer, Flow flow) {
  if (answer.status.code == GrpcCode::ok) return probe().passed(flow);
  const auto server = servers_.find(answer.server);
  if (server != servers_.end() && judge(answer, false).error().remedy() == Remedy::retry)
    server->second.shunned_until =
        now() + std::max(shunning_time, answer.status.code == GrpcCode::deadline_exceeded
                                            ? 2 * settings_.timeout
                                            : 0s);
}

Details GrpcClient::inspect() const {
  Details details;
  for (const auto& [address, server] : servers_)
    details.emplace_back(address, server.channel->is_failing()   ? "out of reach"
                                  : now() < server.shunned_until ? "failing"
                                                                 : "in use");
  return details;
}

}  // namespace weir
