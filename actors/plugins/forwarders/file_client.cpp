#include "actors/plugins/forwarders/file_client.hpp"

namespace weir {

void FileClient::boot(Reply<> done) {
  // Opened now, so that a crash's half line is mended even if nothing more comes.
  if (const auto opened = append({}); !opened) probe().error(opened.error());
  done({});
}

Result<> FileClient::append(const Lines& lines) {
  if (!file_ || file_->replaced()) {
    WEIR_LET(opened, open_());
    file_ = std::move(opened);
  }
  return file_->append(lines.blocks);
}

void FileClient::write(Lines lines, Attempt attempt, Reply<> done) {
  if (attempt.abandoned() || draining_) return;
  const Flow flow{lines.count, lines.bytes};
  probe().took(flow);
  probe().set_backlog(unsynced_ += flow);
  const auto written = append(lines);
  const auto file = written ? file_->syncable() : nullptr;
  auto count = reply([this, flow, file](const Result<>& outcome) {
    probe().set_backlog(unsynced_ -= flow);
    if (outcome) return probe().passed(flow);
    if (file_ && file_->syncable() == file) file_.reset();
  });
  Reply<> answer(
      [count = std::move(count), done = std::move(done)](const Result<>& outcome) mutable {
        // Whatever went wrong is the destination's trouble, and no fault of the events.
        done(outcome.map_error([](const Error& error) {
          return Error{Code::unavailable, error.message};
        }));
        count(outcome);
      });
  if (!written) file_.reset();
  if (file) return syncer_.request(file, std::move(answer));
  answer(written);
}

void FileClient::drain(Instant deadline, Reply<> done) {
  draining_ = true;
  context().cell().set_paused(false);
  finish_while([this] { return unsynced_.bytes > 0; }, 1s, deadline,
               reply([this, done = std::move(done)](const Result<>&) mutable {
                 if (file_ && unsynced_.bytes == 0) file_->remove_note();
                 done({});
               }));
}

}  // namespace weir
