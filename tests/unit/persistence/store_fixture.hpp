#pragma once

#include "persistence/streams/storage.hpp"
#include "sim/simulator/seeded_random.hpp"
#include "tests/unit/support.hpp"

namespace weir::test {

/// A stream store over whatever `disk_` is, with a clock that tests move.
class StoreFixture : public testing::Test {
 protected:
  void open() {
    store_ = nullptr;
    store_ = std::make_unique<streams::Storage>(disk_, random_, settings_);
    must(store_->journal.open({}));
    must(store_->catalog.configure({policies_}));
  }

  template <class T = void>
  Result<> commit(const Result<T>& staged) {
    if (!staged) return fail(staged.error());
    return store_->journal.commit();
  }

  Result<> append(uint64_t first, uint64_t end, uint64_t producer = 1) {
    return commit(store_->appender.append(append_of("s", first, end, producer), now_));
  }

  /// Bodies from `from` on; a gap reads as "expired 0-10" or "damaged 0-10".
  Strings read(Position from) {
    Strings all;
    for (Chunk chunk;
         !(chunk = must(store_->reader.read({{"s"}, {from}, 1 * mib}))).entries.empty();) {
      from = chunk.from;
      for (const Entry& entry : chunk.entries) {
        if (entry.batch) {
          const Strings bodies = bodies_of(*must(entry.inflate()));
          all.insert(all.end(), bodies.begin() + static_cast<long>(from.offset - entry.first),
                     bodies.end());
        } else {
          all.push_back((entry.gap == GapCause::expired ? "expired " : "damaged ") +
                        std::to_string(entry.first) + "-" + std::to_string(entry.end));
        }
        from.offset = entry.end;
      }
    }
    return all;
  }

  Strings read() { return read(must(store_->reader.locate({"s"}, Start(), "")).from[0]); }
  LogView log() { return must(store_->view()).streams.back().logs[0]; }

  sim::SeededRandom random_{1};
  Timestamp now_{1000h};
  streams::Settings settings_{.recent_bytes = 0};
  StreamPolicies policies_;
  std::shared_ptr<KeyValueStore> disk_;
  std::unique_ptr<streams::Storage> store_;
};

}  // namespace weir::test
