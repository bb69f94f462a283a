#include "actors/apm/exporter.hpp"

namespace weir::apm {

void Exporter::boot(Reply<> done) {
  done({});
  after(interval_, [this] { tick(); });
}

/// What is still unsent at the deadline is sent after the next start.
void Exporter::drain(Instant deadline, Reply<> done) {
  deadline_ = deadline;
  failing_ ? done({}) : flush(std::move(done));
}

void Exporter::tick() {
  if (served_.empty()) flush({});
  after(interval_, [this] { tick(); });
}

void Exporter::flush(Reply<> done) {
  if (!served_.empty()) return waiting_.push_back(std::move(done));
  served_.push_back(std::move(done));
  step();
}

void Exporter::step() {
  if (now() >= deadline_) return on_step(fail(Code::interrupted, "it is stopping"));
  const auto uploaded = std::make_shared<Uploaded>();
  offload([uploader = uploader_, store = store_, wall = runtime().wall(),
           uploaded] { return uploader->send_some(*store, wall, *uploaded); },
          [this, uploaded](const Result<bool>& more) {
            probe().passed(uploaded->sent);
            probe().discarded(uploaded->left_out);
            if (uploaded->warning) probe().error(*uploaded->warning);
            on_step(more);
          });
}

void Exporter::on_step(const Result<bool>& more) {
  failing_ = !more;
  more ? probe().unstuck() : probe().stuck(more.error());
  if (more && !*more) {
    for (Reply<>& done : std::exchange(served_, std::exchange(waiting_, {}))) done({});
  } else if (!more) {
    for (auto* replies : {&served_, &waiting_}) {
      for (Reply<>& done : std::exchange(*replies, {})) done(fail(more.error()));
    }
  }
  if (!served_.empty()) step();
}

}  // namespace weir::apm
