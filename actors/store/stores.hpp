#pragma once

#include <set>
#include <string>

#include "actors/runtime/cell.hpp"
#include "actors/runtime/watched.hpp"
#include "messages/protocols/store.hpp"

namespace weir {

/// What a node's config says of its streams.
struct StreamConfig {
  StreamPolicies policies;
  std::set<std::string, std::less<>> in_memory;

  bool operator==(const StreamConfig&) const = default;
};

/// Which of a node's two stores has a stream. It can only be read. Thread-safe.
class Stores {
 public:
  static constexpr const char* disk_name = "store";
  static constexpr const char* memory_name = "memory_store";

  Stores(Directory& directory, Watched<const StreamConfig> config,
         Watched<const std::set<StreamName>> on_disk)
      : inventory(std::move(on_disk)),
        disk_(directory.ref<protocol::Store>(std::string("/") + disk_name)),
        memory_(directory.ref<protocol::Store>(std::string("/") + memory_name)),
        config_(std::move(config)) {}

  [[nodiscard]] const Ref<protocol::Store>& disk() const { return disk_; }
  [[nodiscard]] const Ref<protocol::Store>& memory() const { return memory_; }

  [[nodiscard]] const Ref<protocol::Store>& of(const StreamName& stream) const {
    const bool is_queue = stream.tenant == default_tenant && stream.tier == Tier::local;
    return is_queue && config_.get()->in_memory.contains(stream.name) ? memory_ : disk_;
  }

  [[nodiscard]] bool is_configured(const StreamName& stream) const {
    return config_.get()->policies.contains(stream.text());
  }

  /// What is configured under the stream's name. Only the default tenant's can be a pipe's queue.
  [[nodiscard]] StreamPolicy policy(const StreamName& stream) const {
    const auto config = config_.get();
    const auto found = config->policies.find(stream.name);
    StreamPolicy policy = found == config->policies.end() ? StreamPolicy() : found->second;
    if (stream.tenant != default_tenant) policy.queue.reset();
    return policy;
  }

  /// The streams that have events on disk, as the store last saw it.
  const Watched<const std::set<StreamName>> inventory;

 private:
  Ref<protocol::Store> disk_;
  Ref<protocol::Store> memory_;
  Watched<const StreamConfig> config_;
};

}  // namespace weir
