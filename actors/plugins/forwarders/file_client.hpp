#pragma once

#include <functional>
#include <optional>

#include "actors/plugins/forwarders/output_file.hpp"
#include "actors/plugins/forwarders/syncer.hpp"
#include "actors/runtime/actor.hpp"
#include "messages/protocols/pipe.hpp"

namespace weir {

/// The one writer of a file. It blocks, so it has a thread of its own.
class FileClient final : public Actor, public protocol::LineClient {
 public:
  using Opener = std::function<Result<OutputFile>()>;

  FileClient(Context& context, Opener open) : Actor(context), open_(std::move(open)) {}

  void boot(Reply<> done) override;
  void drain(Instant deadline, Reply<> done) override;

  void write(Lines lines, Attempt attempt, Reply<> done) override;

 private:
  Result<> append(const Lines& lines);

  Opener open_;
  std::optional<OutputFile> file_;
  Flow unsynced_;
  bool draining_ = false;
  Syncer syncer_;
};

}  // namespace weir
