#include <fmt/core.h>

#include <span>

#include "actors/pipe/dispatch.hpp"
#include "actors/plugins/common/archive/location.hpp"
#include "actors/plugins/common/plugin.hpp"
#include "actors/plugins/forwarders/archive_writer.hpp"
#include "messages/base/crypto.hpp"

namespace weir {
namespace {

struct WaitingDelivery {
  Delivery delivery;
  Attempt attempt;
  Reply<> done;
};

/// Whatever went wrong, but for a file's size, is no fault of the events.
Result<> explained(const Result<>& outcome, const std::string& location) {
  if (outcome || outcome.error().code == Code::interrupted) return outcome;
  if (outcome.error().advice.likely_cause == LikelyCause::size)
    return fail(outcome.error().within(location));
  return fail(Code::unavailable, outcome.error().within(location).message);
}

/// Writes the deliveries as one file, and answers them. Returns how much it has written.
Flow write_file(archive::Writer& writer, const std::string& location,
                std::span<WaitingDelivery> deliveries) {
  Delivery all;
  for (WaitingDelivery& one : deliveries) {
    if (one.attempt.abandoned()) one.done = {};
    if (one.done) all.insert(all.end(), one.delivery.begin(), one.delivery.end());
  }
  if (all.empty()) return {};
  const Result<> outcome = explained(writer.add(all), location);
  // What is too large together is no one's fault.
  const bool singly = deliveries.size() > 1 && !outcome && outcome.error().code == Code::invalid;
  Flow written = outcome ? measure(all) : Flow();
  for (WaitingDelivery& one : deliveries) {
    if (singly) written += write_file(writer, location, {&one, 1});
    one.done(outcome);
  }
  return written;
}

/// A node's one writer of a stream's archive. The format allows it one file at a time, so what
/// arrives while a file is being written goes into the next one together.
class ArchiveClient final : public Actor {
 public:
  ArchiveClient(Context& context, std::string location, const ObjectStore::Opener& open,
                archive::Writer::Settings settings)
      : Actor(context),
        location_(std::move(location)),
        writer_(std::make_shared<archive::Writer>(open(), std::move(settings),
                                                  [&clock = runtime()] { return clock.wall(); })) {}

  void boot(Reply<> done) override {
    done({});
    maintain();
  }

  void add(WaitingDelivery waiting) {
    probe().took(measure(waiting.delivery));
    waiting_.push_back(std::move(waiting));
    if (!std::exchange(writing_, true)) defer([this] { write(); });
  }

 private:
  void write() {
    writing_ = !waiting_.empty();
    if (!writing_) return;
    offload(
        [writer = writer_, location = location_, all = std::exchange(waiting_, {})]() mutable {
          return write_file(*writer, location, all);
        },
        [this](Flow written) {
          probe().passed(written);
          write();
        });
  }

  void maintain() {
    offload([writer = writer_] { return writer->maintain(); },
            [this](const Result<>& outcome) {
              const bool failed = !outcome && outcome.error().code != Code::interrupted;
              failed ? probe().stuck(explained(outcome, location_).error()) : probe().unstuck();
              const Timestamp wall = runtime().wall();
              const Duration rest = Timestamp(archive::minute_of(wall) + 1min) - wall + 1ms;
              after(outcome ? rest : failed ? 2s : 250ms, [this] { maintain(); });
            });
  }

  std::string location_;
  std::shared_ptr<archive::Writer> writer_;  ///< Used only on the pool.
  std::vector<WaitingDelivery> waiting_;
  bool writing_ = false;
};

class ArchiveForwarder final : public Forwarder {
 public:
  ArchiveForwarder(Ref<ArchiveClient> client, std::string kinds)
      : client_(std::move(client)), kinds_(std::move(kinds)) {}

  void send(const Delivery& delivery, const Attempt& attempt, Reply<> done) override {
    // Another forwarder of the sender may write the events in between, later.
    Delivery own = delivery;
    for (Slice& slice : own) slice.producer = slice.producer.derive(kinds_);
    client_.tell(&ArchiveClient::add, {std::move(own), attempt, std::move(done)});
  }

 private:
  Ref<ArchiveClient> client_;
  std::string kinds_;
};

Result<ForwarderFactory> make_archive(const Setting& options, Wiring& wiring) {
  const Profile& self = wiring.services().cluster.self;
  const std::string location = archive::location_of(options);
  const archive::Writer::Settings settings{
      fmt::format("{}-{}", self.name, self.id.substr(0, 8)),
      options["compression"].text == "zstd" ? Compression::zstd : Compression::gzip,
      options["retention"].duration()};
  std::string fingerprint;
  for (const Setting& option : options.items) {
    if (option.key != "kinds") fingerprint += option.key + option.fingerprint();
  }
  const std::string endpoint = options["endpoint"].text;
  const ActorSpec spec{
      .name = "archive:" + location + (endpoint.empty() ? "" : ':' + name_tag(endpoint)),
      .plugin = "archive",
      .fingerprint = fingerprint,
      .factory = factory_of<ArchiveClient>(
          location, archive::opener_of(options, wiring.services().reactor), settings)};
  const auto client = wiring.client<ArchiveClient>(spec);
  if (wiring.clients().at(spec.name).fingerprint != fingerprint) {
    return fail(Code::invalid, "two forwarders write the archive {} with different options",
                location);
  }
  return forwarder_of<ArchiveForwarder>(client, options["kinds"].fingerprint());
}

}  // namespace

Plugin archive_forwarder() {
  return {{.role = PluginRole::forwarder,
           .name = "archive",
           .summary = "Writes compressed JSON lines under `ROOT/STREAM/yyyy/MM/dd/HH/mm/`, each "
                      "event once. A file holds one of the sender's batches or more, so `batch` "
                      "defaults to 16MiB and 10s.",
           .options = archive::options_with(
               {choice_option("compression", "", "zstd", {"zstd", "gzip"}),
                duration_option("retention", "A minute is removed this long after its end.",
                                "never", {1min})}),
           .check = archive::check_location,
           .batch = {{16 * mib, 10s}}},
          ForwarderMaker(make_archive)};
}

}  // namespace weir
