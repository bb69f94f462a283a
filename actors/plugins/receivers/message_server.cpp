#include "actors/plugins/receivers/message_server.hpp"

#include <fmt/core.h>
#include <linux/sock_diag.h>

#include <deque>

#include "actors/io/framed_session.hpp"
#include "actors/io/reactor.hpp"
#include "actors/io/socket.hpp"
#include "actors/plugins/receivers/request_server.hpp"
#include "messages/base/text.hpp"
#include "messages/model/event.hpp"

namespace weir {
namespace {

constexpr size_t largest_datagram_bytes = 64 * kib;
/// A stopping server reads on until its senders have been silent for this long.
constexpr Duration quiet_before_stop = 50ms;

struct Datagrams {
  Descriptor socket;
  uint32_t drops_counted = 0;
};

class MessageServer final : public RequestServer {
 public:
  MessageServer(Context& context, Settings settings, std::shared_ptr<Datagrams> udp,
                Reactor* reactor, MessageReader read)
      : RequestServer(context, std::move(settings)),
        udp_(std::move(udp)),
        reactor_(reactor),
        read_(std::move(read)) {}

  void boot(Reply<> done) override {
    if (udp_) receive();
    done({});
  }

  /// Nothing is sent twice, so what has been sent already is worth waiting for.
  void drain(Instant deadline, Reply<> done) override {
    context().cell().set_paused(false);
    busy_at_ = now();
    const auto busy = [this] {
      if (ingress()->is_busy() || retrying_ > 0) busy_at_ = now();
      return now() < busy_at_ + quiet_before_stop;
    };
    finish_while(busy, 300ms, now() + (deadline - now()) / 3,
                 reply([this, deadline, done = std::move(done)](const Result<>&) mutable {
                   RequestServer::drain(deadline, std::move(done));
                 }));
  }

  void handle(const FramesPtr& sent, Reply<std::string> done) {
    if (const Result<> room = ingress()->check_room(settings().targets); !room)
      return done(fail(room.error()));
    RequestEvents events(runtime().wall(), ingress()->rules().max_event_bytes);
    for (const Frame& frame : sent->frames) read_(frame.bytes, sent->peer, frame.cut, events);
    keep(events.take(), sent->peer,
         converting<void>(std::move(done), [] { return std::string(); }));
  }

 private:
  /// What one pipe has yet to store of one read. Only what was refused is tried again, so nothing
  /// is stored twice.
  struct Unstored {
    Ref<MessageServer> server;
    IngressPtr ingress;
    TargetPtr target;
    std::deque<PayloadPtr> events;
    std::string peer;
    Reply<> done;
    bool refused = false;
  };

  /// Answers once every pipe has stored them.
  void keep(const std::vector<PayloadPtr>& events, const std::string& peer, Reply<> done) {
    busy_at_ = now();
    const Gather<> all(converting<Gather<>::Outcomes>(std::move(done), first_failure));
    for (const TargetPtr& target : settings().targets) {
      store(std::make_shared<Unstored>(Unstored{Ref<MessageServer>(context().mailbox()),
                                                ingress(),
                                                target,
                                                {events.begin(), events.end()},
                                                peer,
                                                all.reply()}));
    }
  }

  /// Success does not pass through the actor, or a crash would have the connection send it again.
  static void store(const std::shared_ptr<Unstored>& rest) {
    if (rest->events.empty()) return rest->done({});
    rest->ingress->submit({{rest->target, {rest->target->queue.name}, {rest->events.front()}}},
                          rest->peer, Reply<>([rest](const Result<>& stored) {
                            if (!stored)
                              return rest->server.tell(&MessageServer::retry, rest, stored.error());
                            if (std::exchange(rest->refused, false))
                              rest->ingress->probe().unstuck();
                            rest->events.pop_front();
                            store(rest);
                          }));
  }

  void retry(const std::shared_ptr<Unstored>& rest, const Error& cause) {
    if (cause.code != Code::interrupted) probe().stuck(cause);
    rest->refused = true;
    ++retrying_;
    after(100ms, [this, rest] {
      --retrying_;
      store(rest);
    });
  }

  /// Reads go on while earlier ones are being stored, since the kernel holds little.
  void receive() {
    const int socket = udp_->socket.get();
    if (!ingress()->check_room(settings().targets) || retrying_ > 0)
      return after(10ms, [this] { receive(); });
    RequestEvents events(runtime().wall(), ingress()->rules().max_event_bytes);
    buffer_.resize(largest_datagram_bytes);
    ssize_t got = 0;
    for (size_t count = 0; count < 1024 && events.size() < Payload::target_bytes; ++count) {
      SocketAddress peer;
      if ((got = ::recvfrom(socket, buffer_.data(), buffer_.size(), 0, peer.get(), &peer.size)) < 0)
        break;
      const std::string_view message = without_trailer({buffer_.data(), static_cast<size_t>(got)});
      if (!message.empty()) read_(message, peer.numeric().text(), false, events);
    }
    count_drops();
    if (events.size() > 0) keep(events.take(), "", {});
    Task again = later([this] { receive(); });
    got < 0 ? reactor_->when(Reactor::Event::readable, socket, std::move(again)) : again();
  }

  void count_drops() {
    std::array<uint32_t, SK_MEMINFO_VARS> facts{};
    socklen_t size = sizeof facts;
    if (::getsockopt(udp_->socket.get(), SOL_SOCKET, SO_MEMINFO, facts.data(), &size) != 0) return;
    const uint32_t dropped =
        facts[SK_MEMINFO_DROPS] - std::exchange(udp_->drops_counted, facts[SK_MEMINFO_DROPS]);
    if (dropped == 0) return;
    probe().discarded(dropped);
    probe().error(
        {Code::full,
         fmt::format("the kernel dropped {} datagrams; use TCP, or raise net.core.rmem_max",
                     dropped)});
  }

  std::shared_ptr<Datagrams> udp_;
  Reactor* reactor_;
  MessageReader read_;
  std::string buffer_;
  size_t retrying_ = 0;
  Instant busy_at_;
};

Result<> check_transport(const Setting& gatherer) {
  if (!gatherer["tls"]["ca"] || !contains(gatherer["transport"].texts(), "udp")) return {};
  return fail(
      Code::invalid,
      "UDP cannot ask for a certificate as 'tls.ca' does; give it a pipe and a port of its own");
}

Result<ActorSpec> make_message_server(const MessageReader& read, const ServerPlan& plan,
                                      Wiring& wiring) {
  const Address address = plan.options["listen"].address();
  const std::vector<std::string> wanted = plan.options["transport"].texts();
  const FramedProtocol protocol{
      [](uint64_t max_bytes) { return std::make_unique<SyslogFraming>(max_bytes); },
      handler_of(plan, wiring, &MessageServer::handle)};
  const bool over_tcp = wanted.empty() || contains(wanted, "tcp");
  WEIR_LET(settings, RequestServer::Settings::of(plan, wiring, false,
                                                 over_tcp ? sessions_of(protocol) : nullptr));
  Result<std::shared_ptr<Datagrams>> udp;
  if (wanted.empty() ? !plan.options["tls"] : contains(wanted, "udp")) {
    udp = wiring.retain<Datagrams>("udp:" + plan.name, [&] {
      return receive_on(address).map([](Descriptor socket) {
        return std::make_shared<Datagrams>(Datagrams{std::move(socket)});
      });
    });
  }
  WEIR_TRY(udp);
  return ActorSpec{
      .fingerprint = settings.fingerprint,
      .factory = factory_of<MessageServer>(settings, *udp, wiring.services().reactor, read)};
}

}  // namespace

Plugin message_receiver(PluginInfo info, const std::string& max_size_summary,
                        const MessageReader& read) {
  std::vector<Option> options = port_options("64KiB", max_size_summary, "never");
  options.push_back(
      choice_option("transport", "By default both, and with `tls` only TCP.", {}, {"udp", "tcp"})
          .list());
  info.role = PluginRole::gatherer;
  info.options.insert(info.options.begin(), options.begin(), options.end());
  info.check = check_transport;
  const auto make = [type = info.name, read](const GathererPlan& plan, Wiring& wiring) {
    return receive_from(type, plan, wiring, {}, std::bind_front(make_message_server, read));
  };
  return {std::move(info), GathererMaker(make)};
}

}  // namespace weir
