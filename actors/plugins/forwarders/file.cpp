#include <fmt/core.h>

#include <filesystem>
#include <mutex>

#include "actors/plugins/common/plugin.hpp"
#include "actors/plugins/forwarders/lines.hpp"
#include "actors/plugins/forwarders/output_file.hpp"
#include "actors/runtime/actor.hpp"
#include "messages/protocols/pipe.hpp"

namespace weir {
namespace {

using FileOpener = std::function<Result<OutputFile>()>;

/// Runs one file's fdatasync as a job of its own, so that writing goes on meanwhile. One call
/// covers every write that came before it. Thread-safe.
class Syncer : public std::enable_shared_from_this<Syncer> {
 public:
  Syncer(WorkQueue queue, std::shared_ptr<const File> file)
      : queue_(std::move(queue)), file_(std::move(file)) {}

  /// Answers once what has been written so far is on disk.
  void request(Reply<> done) {
    const std::lock_guard lock(mutex_);
    requests_.push_back(std::move(done));
    if (requests_.size() == 1) queue_.post([self = shared_from_this()] { self->sync(); });
  }

  /// After one failure every request fails: a second sync can succeed with the data gone.
  [[nodiscard]] bool has_failed() const {
    const std::lock_guard lock(mutex_);
    return !outcome_;
  }

 private:
  void sync() {
    std::unique_lock lock(mutex_);
    std::vector<Reply<>> covered = std::exchange(requests_, {});
    Result<> outcome = outcome_;
    lock.unlock();
    if (outcome) outcome = file_->sync();
    lock.lock();
    outcome_ = outcome;
    lock.unlock();
    for (Reply<>& done : covered) done(outcome);
  }

  WorkQueue queue_;
  std::shared_ptr<const File> file_;
  mutable std::mutex mutex_;
  std::vector<Reply<>> requests_;
  Result<> outcome_;
};

/// The part of a `FileClient` that blocks.
class FileWriter {
 public:
  FileWriter(BlockingPool& pool, FileOpener open) : open_(std::move(open)), syncs_(pool) {}

  /// Opens the file anew if it has failed or been replaced.
  Result<> open() {
    if (file_ && !file_->replaced() && !(syncer_ && syncer_->has_failed())) return {};
    file_.reset();
    WEIR_LET(opened, open_());
    syncer_ = opened.syncable() ? std::make_shared<Syncer>(syncs_, opened.syncable()) : nullptr;
    file_ = std::move(opened);
    return {};
  }

  void append(const Lines& lines, Reply<> done) {
    const Result<> written = open().and_then([&] { return file_->append(lines.blocks); });
    if (!written) file_.reset();
    if (!written || !syncer_) return done(written);
    syncer_->request(std::move(done));
  }

  void finish() const {
    if (file_) file_->remove_note();
  }

 private:
  FileOpener open_;
  WorkQueue syncs_;
  std::optional<OutputFile> file_;
  std::shared_ptr<Syncer> syncer_;
};

/// The one writer of a file. All that touches the file runs on the pool.
class FileClient final : public Actor, public protocol::LineClient {
 public:
  FileClient(Context& context, FileOpener open)
      : Actor(context), writer_(std::make_shared<FileWriter>(runtime().pool(), std::move(open))) {}

  ~FileClient() override {
    // Closing can block too.
    offload([writer = std::move(writer_)] {});
  }

  void boot(Reply<> done) override {
    // Opened now, so that a crash's half line is mended even if nothing more comes.
    offload([writer = writer_] { return writer->open(); },
            [this, done = std::move(done)](const Result<>& opened) mutable {
              if (!opened) probe().error(opened.error());
              done({});
            });
  }

  void drain(Instant deadline, Reply<> done) override {
    draining_ = true;
    context().cell().set_paused(false);
    finish_while([this] { return unsynced_.bytes > 0; }, 1s, deadline,
                 reply([this, done = std::move(done)](const Result<>&) mutable {
                   if (unsynced_.bytes == 0) offload([writer = writer_] { writer->finish(); });
                   done({});
                 }));
  }

  void write(Lines lines, Attempt attempt, Reply<> done) override {
    if (attempt.abandoned() || draining_) return;
    const Flow flow{lines.count, lines.bytes};
    probe().took(flow);
    probe().set_backlog(unsynced_ += flow);
    auto count = reply([this, flow](const Result<>& outcome) {
      probe().set_backlog(unsynced_ -= flow);
      if (outcome) probe().passed(flow);
    });
    offload([writer = writer_, lines = std::move(lines), attempt = std::move(attempt),
             count = std::move(count), done = std::move(done)]() mutable {
      if (attempt.abandoned()) return;
      writer->append(lines, Reply<>([count = std::move(count),
                                     done = std::move(done)](const Result<>& outcome) mutable {
                       // Whatever went wrong is the destination's trouble, and no fault of the
                       // events.
                       done(outcome.map_error([](const Error& error) {
                         return Error{Code::unavailable, error.message};
                       }));
                       count(outcome);
                     }));
    });
  }

 private:
  std::shared_ptr<FileWriter> writer_;
  Flow unsynced_;
  bool draining_ = false;
};

ForwarderFactory through(ActorSpec client, const FileOpener& open, const Setting& options,
                         Wiring& wiring) {
  client.factory = factory_of<FileClient>(open);
  return line_forwarder(options, wiring.client<protocol::LineClient>(std::move(client)));
}

Result<ForwarderFactory> make_file(const Setting& options, Wiring& wiring) {
  std::error_code error;
  const std::string path =
      std::filesystem::absolute(options["path"].text, error).lexically_normal();
  if (error) {
    return fail(Code::invalid, "cannot use the path {}: {}", options["path"].text, error.message());
  }
  const std::string note =
      fmt::format("{}/outputs/{:016x}", wiring.services().data_directory, checksum(path));
  wiring.add_output_file(path);
  return through(
      {.name = "file:" + path, .plugin = "file"},
      [path, note] { return OutputFile::open(path, note); }, options, wiring);
}

Result<ForwarderFactory> make_stdout(const Setting& options, Wiring& wiring) {
  return through({.name = "stdout", .plugin = "stdout"}, OutputFile::standard_output, options,
                 wiring);
}

Result<> check_path(std::string_view path) {
  WEIR_TRY(check_no_tilde(path));
  if (!path.empty() && !path.ends_with('/')) return {};
  return fail(Code::invalid, "the path must name a file");
}

}  // namespace

Plugin file_forwarder() {
  return {{.role = PluginRole::forwarder,
           .name = "file",
           .summary = "Appends to a file. An event counts as delivered once an fdatasync covers "
                      "it. If the file is renamed or removed, a new one is started.",
           .options = {text_option("path", "The file. Missing directories are created.", mandatory,
                                   check_path),
                       line_format_option()},
           .local = true},
          ForwarderMaker(make_file)};
}

Plugin stdout_forwarder() {
  return {{.role = PluginRole::forwarder,
           .name = "stdout",
           .summary = "Writes to the node's standard output.",
           .options = {line_format_option()},
           .local = true},
          ForwarderMaker(make_stdout)};
}

}  // namespace weir
