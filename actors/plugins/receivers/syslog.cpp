#include "actors/plugins/receivers/syslog.hpp"

#include <fmt/core.h>
#include <linux/sock_diag.h>

#include <deque>

#include "actors/io/framed_session.hpp"
#include "actors/io/reactor.hpp"
#include "actors/io/socket.hpp"
#include "actors/plugins/receivers/request_server.hpp"
#include "actors/transform/time_reader.hpp"
#include "messages/base/text.hpp"
#include "messages/model/event.hpp"

namespace weir {
namespace {

constexpr size_t largest_datagram_bytes = 64 * kib;
/// A stopping server reads on until its senders have been silent for this long.
constexpr Duration last_call = 50ms;

struct Datagrams {
  Descriptor socket;
  uint32_t drops_counted = 0;
};

class SyslogServer final : public RequestServer {
 public:
  struct Sockets {
    std::shared_ptr<RetainedPort> tcp;
    std::shared_ptr<Datagrams> udp;
    Reactor* reactor = nullptr;
  };

  SyslogServer(Context& context, Settings settings, Sockets sockets)
      : RequestServer(context, std::move(settings)), sockets_(std::move(sockets)) {}

  void boot(Reply<> done) override {
    if (sockets_.tcp) sockets_.tcp->settings.set(settings().port);
    if (sockets_.udp) receive();
    done({});
  }

  /// Syslog sends nothing twice, so what has been sent already is worth waiting for.
  void drain(Instant deadline, Reply<> done) override {
    context().cell().set_paused(false);
    busy_at_ = now();
    finish_while([this] { return unstored_ > 0 || now() < busy_at_ + last_call; }, 300ms,
                 now() + (deadline - now()) / 3,
                 reply([this, deadline, done = std::move(done)](const Result<>&) mutable {
                   RequestServer::drain(deadline, std::move(done));
                 }));
  }

  void handle(const FramesPtr& sent, Reply<std::string> done) {
    if (const Result<> room = check_room(); !room) return done(fail(room.error()));
    RequestEvents incoming(runtime().wall(), settings().max_event_bytes);
    for (const Frame& frame : sent->frames) add(frame.bytes, sent->peer, frame.cut, incoming);
    keep(incoming.take(), sent->peer,
         converting<void>(std::move(done), [] { return std::string(); }));
  }

 private:
  static void add(std::string_view message, const std::string& peer, bool cut,
                  RequestEvents& incoming) {
    AttributeList attributes;
    attributes.add("peer", peer);
    if (cut) attributes.add(cut_attribute, true);
    incoming.add_in_pieces({EventKind::log, incoming.arrival(), attributes.view(), message});
  }

  /// Answers once every pipe has stored them.
  void keep(const std::vector<PayloadPtr>& events, const std::string& peer, Reply<> done) {
    ++unstored_;
    const Gather<> all(converting<Gather<>::Outcomes>(
        reply([this, done = std::move(done)](const Result<>& outcome) mutable {
          --unstored_;
          busy_at_ = now();
          done(outcome);
        }),
        first_failure));
    for (const auto& binding : settings().bindings)
      keep_for(*binding, {events.begin(), events.end()}, peer, all.reply());
  }

  /// Only what was refused is tried again, so nothing is stored twice.
  void keep_for(const PipeBinding& binding, std::deque<PayloadPtr> events, const std::string& peer,
                Reply<> done) {
    if (events.empty()) return done({});
    const Admission::Load load{&binding, {binding.pipe.queue.name}, {events.front()}};
    store({load}, peer,
          reply([this, &binding, events = std::move(events), peer,
                 done = std::move(done)](const Result<>& stored) mutable {
            if (stored) {
              if (retrying_ == 0) probe().unstuck();
              events.pop_front();
              return keep_for(binding, std::move(events), peer, std::move(done));
            }
            if (stored.error().code != Code::interrupted) probe().stuck(stored.error());
            ++retrying_;
            after(100ms, [this, &binding, events = std::move(events), peer,
                          done = std::move(done)]() mutable {
              --retrying_;
              keep_for(binding, std::move(events), peer, std::move(done));
            });
          }));
  }

  /// Reads go on while earlier ones are being stored, since the kernel holds little.
  void receive() {
    const int socket = sockets_.udp->socket.get();
    if (!check_room() || retrying_ > 0) return after(10ms, [this] { receive(); });
    RequestEvents incoming(runtime().wall(), settings().max_event_bytes);
    buffer_.resize(largest_datagram_bytes);
    ssize_t got = 0;
    for (size_t count = 0; count < 1024 && incoming.size() < Payload::target_bytes; ++count) {
      SocketAddress peer;
      if ((got = ::recvfrom(socket, buffer_.data(), buffer_.size(), 0, peer.get(), &peer.size)) < 0)
        break;
      const std::string_view message = without_trailer({buffer_.data(), static_cast<size_t>(got)});
      if (!message.empty()) add(message, peer.numeric().text(), false, incoming);
    }
    count_drops();
    if (incoming.size() > 0) keep(incoming.take(), "", {});
    Task again = later([this] { receive(); });
    got < 0 ? sockets_.reactor->when(Reactor::Event::readable, socket, std::move(again)) : again();
  }

  void count_drops() {
    std::array<uint32_t, SK_MEMINFO_VARS> facts{};
    socklen_t size = sizeof facts;
    if (::getsockopt(sockets_.udp->socket.get(), SOL_SOCKET, SO_MEMINFO, facts.data(), &size) != 0)
      return;
    const uint32_t dropped = facts[SK_MEMINFO_DROPS] -
                             std::exchange(sockets_.udp->drops_counted, facts[SK_MEMINFO_DROPS]);
    if (dropped == 0) return;
    probe().discarded(dropped);
    probe().error(
        {Code::full,
         fmt::format("the kernel dropped {} datagrams; use TCP, or raise net.core.rmem_max",
                     dropped)});
  }

  Sockets sockets_;
  std::string buffer_;
  size_t unstored_ = 0;
  size_t retrying_ = 0;
  Instant busy_at_;
};

Result<> check_syslog(const Setting& gatherer) {
  if (!gatherer["tls"]["ca"] || !contains(gatherer["transport"].texts(), "udp")) return {};
  return fail(
      Code::invalid,
      "UDP cannot ask for a certificate as 'tls.ca' does; give it a pipe and a port of its own");
}

Result<ActorSpec> make_syslog_server(const ServerPlan& plan, Wiring& wiring) {
  WEIR_LET(settings, RequestServer::Settings::of(plan, wiring, false));
  const Address address = plan.options["listen"].address();
  const std::vector<std::string> wanted = plan.options["transport"].texts();
  SyslogServer::Sockets sockets{.reactor = wiring.services().reactor};
  if (wanted.empty() || contains(wanted, "tcp")) {
    const FramedProtocol protocol{
        [](uint64_t max_bytes) { return std::make_unique<SyslogFraming>(max_bytes); },
        [server = server_of<SyslogServer>(plan, wiring)](FramesPtr frames,
                                                         Reply<std::string> done) {
          server.tell(&SyslogServer::handle, std::move(frames), std::move(done));
        }};
    WEIR_LET(port, RetainedPort::of(plan, wiring, settings.port, sessions_of(protocol)));
    sockets.tcp = port;
  }
  if (wanted.empty() ? !plan.options["tls"] : contains(wanted, "udp")) {
    WEIR_LET(udp, wiring.retain<Datagrams>("udp:" + address.text(), [&] {
      return receive_on(address).map([](Descriptor socket) {
        return std::make_shared<Datagrams>(Datagrams{std::move(socket)});
      });
    }));
    sockets.udp = udp;
  }
  return ActorSpec{.fingerprint = settings.fingerprint,
                   .factory = factory_of<SyslogServer>(settings, sockets)};
}

}  // namespace

Plugin syslog_gatherer() {
  std::vector<Option> options =
      port_options("64KiB", "A longer message becomes several, marked `weir.cut`.", "never");
  options.push_back({.name = "transport",
                     .type = Option::Type::choice,
                     .summary = "By default both, and with `tls` only TCP.",
                     .arity = Option::Arity::list,
                     .choices = {"udp", "tcp"}});
  options.push_back(TimeReader::zone_option());
  return {{.role = PluginRole::gatherer,
           .name = "syslog",
           .summary = "Takes syslog over UDP, and over TCP or TLS in either framing. It runs the "
                      "`syslog` parser before any other.",
           .options = std::move(options),
           .check = check_syslog,
           .kinds = {"log"},
           .parser = "syslog"},
          GathererMaker([](const GathererPlan& plan, Wiring& wiring) {
            return receive_from("syslog", plan, wiring, {}, make_syslog_server);
          })};
}

}  // namespace weir
