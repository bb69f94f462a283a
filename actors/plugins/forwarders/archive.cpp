#include "actors/plugins/forwarders/archive.hpp"

#include <fmt/core.h>

#include <span>

#include "actors/pipe/dispatch.hpp"
#include "actors/plugins/common/archive/location.hpp"
#include "actors/plugins/forwarders/archive_writer.hpp"
#include "messages/base/crypto.hpp"

namespace weir {
namespace {

/// A node's one writer of a stream's archive. It blocks, so it has a thread of its own.
class ArchiveClient final : public Actor {
 public:
  ArchiveClient(Context& context, std::string location, const ObjectStore::Opener& open,
                archive::Writer::Settings settings)
      : Actor(context),
        location_(std::move(location)),
        writer_(open(), std::move(settings), [this] { return runtime().wall(); }) {}

  void boot(Reply<> done) override {
    done({});
    tend();
  }

  /// What arrives while a file is being written goes into the next one together.
  void add(Delivery delivery, Attempt attempt, Reply<> done) {
    if (waiting_.empty()) defer([this] { write(); });
    waiting_.push_back({std::move(delivery), std::move(attempt), std::move(done)});
  }

 private:
  struct Waiting {
    Delivery delivery;
    Attempt attempt;
    Reply<> done;
  };

  void write() {
    std::vector<Waiting> round = std::exchange(waiting_, {});
    std::erase_if(round, [](const Waiting& one) { return one.attempt.abandoned(); });
    if (round.empty()) return;
    const Result<> outcome = write_together(round);
    // What is too large together is no one's fault.
    const bool singly = round.size() > 1 && !outcome && outcome.error().code == Code::invalid;
    for (Waiting& one : round) {
      if (!singly) one.done(outcome);
      if (singly && !one.attempt.abandoned()) one.done(write_together({&one, 1}));
    }
  }

  Result<> write_together(std::span<const Waiting> round) {
    Delivery all;
    for (const Waiting& one : round)
      all.insert(all.end(), one.delivery.begin(), one.delivery.end());
    const Flow flow = measure(all);
    probe().took(flow);
    return explained(writer_.add(all)).map([&] { probe().passed(flow); });
  }

  void tend() {
    const Result<> outcome = explained(writer_.tend());
    const bool failed = !outcome && outcome.error().code != Code::interrupted;
    failed ? probe().stuck(outcome.error()) : probe().unstuck();
    const Timestamp wall = runtime().wall();
    const Duration rest = Timestamp(archive::minute_of(wall) + 1min) - wall + 1ms;
    after(outcome ? rest : failed ? 2s : 250ms, [this] { tend(); });
  }

  /// Whatever went wrong, but for a file's size, is no fault of the events.
  [[nodiscard]] Result<> explained(const Result<>& outcome) const {
    if (outcome || outcome.error().code == Code::interrupted) return outcome;
    if (outcome.error().advice.doubt == Doubt::size) return fail(outcome.error().within(location_));
    return fail(Code::unavailable, outcome.error().within(location_).message);
  }

  std::string location_;
  archive::Writer writer_;
  std::vector<Waiting> waiting_;
};

class ArchiveForwarder final : public Forwarder {
 public:
  ArchiveForwarder(Ref<ArchiveClient> client, std::string kinds)
      : client_(std::move(client)), kinds_(std::move(kinds)) {}

  void send(const Delivery& delivery, const Attempt& attempt, Reply<> done) override {
    // Another forwarder of the sender may write the events in between, later.
    Delivery own = delivery;
    for (Slice& slice : own) slice.producer = slice.producer.derive(kinds_);
    client_.tell(&ArchiveClient::add, std::move(own), attempt, std::move(done));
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
      .factory = factory_of<ArchiveClient>(location, archive::opener_of(options), settings),
      .blocking = true};
  const auto client = wiring.client<ArchiveClient>(spec);
  if (wiring.clients().at(spec.name).fingerprint != fingerprint) {
    return fail(
        Code::invalid,
        fmt::format("two forwarders write the archive {} with different options", location));
  }
  return [client, kinds = options["kinds"].fingerprint()] {
    return std::make_unique<ArchiveForwarder>(client, kinds);
  };
}

}  // namespace

Plugin archive_forwarder() {
  return {
      {.role = PluginRole::forwarder,
       .name = "archive",
       .summary = "Writes compressed JSON lines under `ROOT/STREAM/yyyy/MM/dd/HH/mm/`, each "
                  "event once. A file holds one of the sender's batches or more, so `batch` "
                  "defaults to 16MiB and 10s.",
       .options = archive::options_with({{.name = "compression",
                                          .type = Option::Type::choice,
                                          .fallback = "zstd",
                                          .choices = {"zstd", "gzip"}},
                                         {.name = "retention",
                                          .type = Option::Type::duration,
                                          .summary = "A minute is removed this long after its end.",
                                          .fallback = "never",
                                          .least = 60 * one_second}}),
       .check = archive::check_location,
       .batch = {{16 * mib, 10s}}},
      ForwarderMaker(make_archive)};
}

}  // namespace weir
