#include "nodes/rpc/services.hpp"

namespace weir::rpc {
namespace {

class PublisherService final : public schema::Publisher::Server {
 public:
  PublisherService(SessionPtr session, Publisher publisher)
      : session_(std::move(session)), publisher_(std::move(publisher)) {}

 private:
  kj::Promise<void> publish(PublishContext context) override {
    WEIR_OR_REFUSE(context, session_->may(Right::publish, publisher_.stream()));
    const auto parameters = context.getParams();
    // Each is asked for once, since every call counts against the message's size limit.
    const std::string_view frame = wire::view(parameters.getFrame());
    const auto events = events_of(parameters.getEvents(), frame);
    if (!events) {
      session_->report(events.error().within("refused a publish from " + session_->peer));
      return refuse(context, events.error());
    }
    const bool keeps_frame = (*events)->unpacked_bytes() >= wire::least_frame_bytes;
    return conclude(context, session_->ask([&](Reply<> done) {
      publisher_.publish(parameters.getFirstSequence(), *events, keeps_frame ? frame : "",
                         std::move(done));
      context.releaseParams();
    }));
  }

  [[nodiscard]] Result<PayloadPtr> events_of(capnp::List<schema::Event>::Reader list,
                                             std::string_view frame) const {
    const uint64_t limit = session_->node.max_event_bytes;
    if (frame.empty()) return wire::read(list, session_->node.runtime.wall(), limit);
    if (list.size() > 0) return fail(Code::invalid, "a publish holds events or a frame, not both");
    return decompress(frame, limit);
  }

  SessionPtr session_;
  Publisher publisher_;
};

}  // namespace

schema::Publisher::Client make_publisher(SessionPtr session, Publisher publisher) {
  return kj::heap<PublisherService>(std::move(session), std::move(publisher));
}

}  // namespace weir::rpc
