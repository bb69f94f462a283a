#include "actors/ingest/batch_sealer.hpp"
#include "actors/pipe/cursor_reader.hpp"
#include "actors/pipe/source_readers.hpp"
#include "actors/plugins/common/plugin.hpp"
#include "messages/model/alerts_stream.hpp"

namespace weir {
namespace {

constexpr uint64_t window_bytes = 4 * mib;

PayloadPtr first_of(const PayloadPtr& events, uint32_t count) {
  if (count == events->count()) return events;
  PayloadBuilder builder;
  events->for_each(0, count, [&](uint32_t /*index*/, const Event& event) { builder.add(event); });
  return builder.finish();
}

/// Copies what its filters leave of a stream into the pipe's queue. Events are numbered by their
/// source log and offset, so what a crash makes it copy again is not stored again.
class StreamFetcher final : public Actor {
 public:
  StreamFetcher(Context& context, const SourceReaders::Source& source,
                const FilterChainFactory& filters, Ref<protocol::Queue> queue)
      : Actor(context),
        streams_at_(source.access.streams_at),
        cursor_{source.stream, sender_cursor(source.pipe, "_gatherer")},
        sealer_(filters, *this),
        queue_(std::move(queue)),
        readers_(*this, source, std::bind_front(&StreamFetcher::add_reader, this)) {}

  void boot(Reply<> done) override { readers_.start(std::move(done)); }

  void drain(Instant deadline, Reply<> done) override {
    readers_.stop_at({});
    finish_while([this] { return !readers_.finished(); }, 300ms, deadline, std::move(done));
  }

  [[nodiscard]] Details inspect() const override {
    return {{"source", cursor_.stream.text()}, {"cursor", cursor_.name}};
  }

 private:
  void add_reader(SourceReaders::Readers& readers, const SourceReaders::Place& place,
                  const std::string& /*suffix*/, const CursorReader::BeforeOpening& before_opening,
                  const Gather<>& opened) {
    // That node has only the pipe's dead letters.
    if (place.second.name.empty()) return;
    const Feed::Settings feed{streams_at_(place.first, place.second),
                              {place.second, cursor_.name},
                              window_bytes,
                              [this](PendingBatch pending) { copy(std::move(pending)); },
                              [](uint32_t /*partition*/) {},
                              [this] { probe().set_backlog(readers_.in_flight()); }};
    readers.emplace_back(*this, feed, before_opening)
        .open(CursorMode::hold, Start(), opened.reply());
  }
  void copy(PendingBatch pending) {
    const uint32_t count = pending.end - pending.begin;
    const auto events = pending.entry.inflate();
    if (!events) {
      probe().error(events.error());
      return pending.done(Outcome{{.damaged = count}});
    }
    Outcome outcome{{.delivered = count}};
    Ranges fresh{{pending.begin, pending.end}};
    for (const Range& repeat : pending.repeats) remove_range(fresh, repeat);
    std::vector<Append> requests;
    for (const Range& range : fresh) {
      const auto begin = static_cast<uint32_t>(range.first);
      const auto end = static_cast<uint32_t>(range.end);
      requests.push_back(
          sealer_.seal({{}, nullptr, first_of(*events, end), pending.partition},
                       {{pending.source, pending.entry.first + begin, 0, end - begin}}, begin));
      outcome.tally.filtered += range.end - range.first - requests.back().batch->count();
    }
    outcome.tally.delivered -= outcome.tally.filtered;
    const Gather<> all(converting<Gather<>::Outcomes>(
        std::move(pending.done), [outcome](const Gather<>::Outcomes& each) {
          return first_failure(each).map([&] { return Outcome(outcome); });
        }));
    for (Append& request : requests) {
      queue_.tell(&protocol::Queue::append, std::move(request), pending.attempt,
                  pending.attempt.guard(all.reply()));
    }
  }

  StreamsAt streams_at_;
  CursorName cursor_;
  BatchSealer sealer_;
  Ref<protocol::Queue> queue_;
  SourceReaders readers_;
};

Result<> check_source(std::string_view name) {
  return name == alerts_stream ? Result<>() : check_stream_name(name);
}

Result<ActorSpec> make_stream(const GathererPlan& plan, Wiring& wiring) {
  const StreamName source = StreamName::parse(plan.pipe.gatherer["name"].text).value();
  // What a dead analyzer has in its own queue, no other can tell from what it has yet to read.
  const bool waits_for_dead = plan.pipe.apm_copies > 0;
  const SourceReaders::Source readers{.access = wiring.services().stream_access(),
                                      .stream = source,
                                      .pipe = plan.pipe.name,
                                      .tier = tier_named(plan.pipe.gatherer["tier"].text),
                                      .follows_primary = plan.pipe.follows_primary,
                                      .waits_for_dead = waits_for_dead};
  return ActorSpec{.name = "fetcher",
                   .kind = "fetcher",
                   .fingerprint = fmt::format("{} {} {}", wiring.in_memory(source), waits_for_dead,
                                              plan.pipe.follows_primary),
                   .factory = factory_of<StreamFetcher>(readers, plan.filters, plan.queue)};
}

}  // namespace

Plugin stream_gatherer() {
  return {
      {.role = PluginRole::gatherer,
       .name = "stream",
       .summary = "Reads a stream, on whichever nodes hold it. The senders read it in place, "
                  "unless the gatherer has parsers or filters, or the pipe a `queue`.",
       .options =
           {text_option("name", "The stream; a tenant's as `TENANT/NAME`. Alerts are in `_alerts`.",
                        mandatory, check_source),
            choice_option(
                "tier",
                "By default `merged` if the stream is, else `local`. `mirror` is this site's.", {},
                {"local", "merged", "mirror"})}},
      GathererMaker(make_stream)};
}

}  // namespace weir
