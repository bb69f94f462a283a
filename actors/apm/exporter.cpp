#include "actors/apm/exporter.hpp"

namespace weir::apm {

void Exporter::boot(Reply<> done) {
  done({});
  after(interval_, [this] { tick(); });
}

/// What is left goes after the next start.
void Exporter::drain(Instant deadline, Reply<> done) {
  deadline_ = deadline;
  failing_ ? done({}) : flush(std::move(done));
}

void Exporter::tick() {
  if (!busy_) flush({});
  after(interval_, [this] { tick(); });
}

void Exporter::flush(Reply<> done) {
  waiting_.push_back(std::move(done));
  if (std::exchange(busy_, true)) return;
  served_ = std::exchange(waiting_, {});
  step();
}

void Exporter::step() {
  const Result<bool> more = now() < deadline_
                                ? uploader_->send_some(*store_, runtime().wall(), probe())
                                : fail(Code::interrupted, "it is stopping");
  failing_ = !more;
  more ? probe().unstuck() : probe().stuck(more.error());
  if (more && !*more) {
    for (Reply<>& done : std::exchange(served_, std::exchange(waiting_, {}))) done({});
  } else if (!more) {
    for (auto* replies : {&served_, &waiting_}) {
      for (Reply<>& done : std::exchange(*replies, {})) done(fail(more.error()));
    }
  }
  busy_ = !served_.empty();
  // Through the mailbox, so that a stop need not wait for a long backlog.
  if (busy_) defer([this] { step(); });
}

}  // namespace weir::apm
