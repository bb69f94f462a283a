#pragma once

#include "actors/apm/exporter.hpp"

namespace weir::apm {

/// Writes to the analyzer's store, on a thread of its own.
class ReportWriter final : public Actor {
 public:
  ReportWriter(Context& context, std::shared_ptr<Store> store, Store::Settings settings,
               std::optional<Ref<Exporter>> exporter)
      : Actor(context), store_(std::move(store)), exporter_(std::move(exporter)) {
    store_->configure(std::move(settings));
  }

  void boot(Reply<> done) override {
    done({});
    maintain();
  }

  void recover(Reply<Counted> done) { done(store_->recover(runtime().wall())); }

  void commit(const Commit& commit, Reply<> done) {
    const auto rows = store_->commit(commit, runtime().wall());
    if (exporter_ && rows.value_or(0) >= rows_a_bulk) exporter_->tell(&Exporter::flush, {});
    done(rows.map([](size_t) {}));
  }

  void outgoing(bool cuts, Reply<Store::Outgoing> done) {
    done(store_->outgoing(cuts, runtime().wall()));
  }

  void forget_outgoing(const Id& id, uint64_t number, Reply<> done) {
    done(store_->forget_outgoing(id, number, runtime().wall()));
  }

 private:
  void maintain() {
    if (const auto done = store_->maintain(runtime().wall()); !done) probe().error(done.error());
    const Timestamp repaired = store_->last_repaired();
    const bool is_recent = repaired > std::max(Timestamp(), runtime().wall() - 7 * 24h);
    probe().note(is_recent ? "it was damaged, and may be wrong up to " + format_timestamp(repaired)
                           : "");
    after(5s, [this] { maintain(); });
  }

  std::shared_ptr<Store> store_;
  std::optional<Ref<Exporter>> exporter_;
};

}  // namespace weir::apm
