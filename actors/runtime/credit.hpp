#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

namespace weir {

/// A number of bytes that may be in use at once: the node's memory budget, or one stage's window
/// into it. Copies share their state; thread-safe.
class Credit {
  struct Pool;

 public:
  /// Bytes in use, given back when it is destroyed.
  class Grant {
   public:
    Grant() = default;
    Grant(Grant&&) noexcept = default;
    Grant& operator=(Grant other) noexcept;
    ~Grant();

   private:
    friend class Credit;
    std::shared_ptr<Pool> pool_;
    uint64_t bytes_ = 0;
  };

  /// Each window into it can always use `floor_bytes`, whatever the others have taken. So a stalled
  /// stage slows its neighbours at worst, and whoever finds no credit has a grant to wait for.
  explicit Credit(uint64_t limit_bytes, uint64_t floor_bytes = 1);

  /// A credit of its own that also draws on this one.
  [[nodiscard]] Credit window(uint64_t limit_bytes) const;

  [[nodiscard]] uint64_t available() const;

  /// Always succeeds: batches cannot be split, so the limit may be passed by one of them.
  [[nodiscard]] Grant take(uint64_t bytes) const;

  [[nodiscard]] uint64_t used() const { return pool_->used_bytes; }
  [[nodiscard]] uint64_t limit() const { return pool_->limit_bytes; }

 private:
  struct Pool {
    uint64_t limit_bytes = 0;
    uint64_t floor_bytes = 0;
    std::atomic<uint64_t> used_bytes = 0;
    std::shared_ptr<Pool> parent;
  };

  std::shared_ptr<Pool> pool_ = std::make_shared<Pool>();
};

/// A node's memory for events in flight, in two halves: senders that are down must not keep input
/// out, nor a full stream keep its senders from draining it.
struct MemoryBudget {
  explicit MemoryBudget(uint64_t bytes);

  Credit intake;
  Credit delivery;
  /// For senders whose destination is fast but far. It is apart from `delivery`, so that one that
  /// stalls with much in flight leaves the others their usual windows.
  Credit read_ahead;
  /// For requests: the parts of those that are still arriving, and whole ones that
  /// wait for their server's actor.
  Credit arriving;
  Credit arrived;

  [[nodiscard]] uint64_t used() const {
    return intake.used() + delivery.used() + read_ahead.used();
  }
  [[nodiscard]] uint64_t limit() const {
    return intake.limit() + delivery.limit() + read_ahead.limit();
  }
};

}  // namespace weir
