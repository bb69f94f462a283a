#pragma once

#include "messages/base/random.hpp"
#include "persistence/streams/journal.hpp"

namespace weir::streams {

/// What a store is told by the node's config and by its mesh.
struct Rules {
  StreamPolicies policies;
  TenantQuotas quotas;
  /// These streams hold their events for the merger. Until that is known, cursors stay as they are.
  std::optional<MergedNames> merged;
};

/// Which streams there are and what their policies say. It creates them, with the cursors that
/// Weir itself needs on them, and moves a pipe's queue between tiers.
class Catalog {
 public:
  Catalog(Journal& journal, Random& random) : journal_(journal), random_(random) {}

  /// Brings the streams in line with the rules.
  Result<> configure(Rules rules);

  [[nodiscard]] const StreamPolicy& policy_of(const StreamName& stream) const;
  [[nodiscard]] TenantQuota quota_of(const std::string& tenant) const;
  /// How long the stream remembers a producer that is silent.
  [[nodiscard]] Duration dedup_horizon_of(const StreamName& stream) const;

  /// A stream that is `relayed` has had its events acknowledged elsewhere, so no quota refuses it.
  Result<std::vector<Log*>> find_or_create(const StreamName& stream, bool relayed = false);
  [[nodiscard]] Error no_such_stream(const StreamName& stream) const;

  /// The users' streams that have ever had an event in the logs that they have now.
  [[nodiscard]] std::set<StreamName> inventory() const;

 private:
  [[nodiscard]] Result<> check_stream_count(const StreamName& stream, bool relayed) const;
  Result<> move_queue(const std::string& name, Tier tier);
  void hold_for_shipper(Log& log);
  void hold_for_merger(Log& log) const;

  Journal& journal_;
  Random& random_;
  Rules rules_;
};

}  // namespace weir::streams
