#pragma once

#include "persistence/streams/catalog.hpp"

namespace weir::streams {

/// Keeps streams within their age, their quota and the disk.
class Retention {
 public:
  Retention(Journal& journal, const Catalog& catalog) : journal_(journal), catalog_(catalog) {}

  /// Each fails with `Code::full` if so many bytes do not fit.
  Result<> check_disk_room(uint64_t bytes);
  Result<> make_room_for_tenant(const std::string& tenant, uint64_t bytes);
  Result<> make_room(const StreamName& stream, uint64_t bytes);

  /// Purges what has expired: batches, producers and the audit's counts.
  Result<> expire(Timestamp now);

  /// Why the store takes no input now, if it does not.
  [[nodiscard]] std::optional<Error> refusal() const;
  /// The same for one stream, or nothing.
  [[nodiscard]] std::string refusal_of(const StreamName& stream) const;
  void forget_refusals() { refusals_.clear(); }

 private:
  Result<> expire_batches(Timestamp now);
  Result<> expire_records(Timestamp now);
  Result<> purge_delivered();

  Journal& journal_;
  const Catalog& catalog_;
  uint64_t reserve_bytes_ = journal_.settings().reserve_bytes;
  std::map<StreamName, std::string> refusals_;
  uint64_t free_bytes_ = 0;  ///< An estimate that errs low; 0 makes the next append look again.
  std::optional<Error> disk_full_;
  /// The disk counts as full, and is freed, until the largest batch that it refused would fit.
  uint64_t refused_bytes_ = 0;
  Timestamp producers_checked_;
  Timestamp audit_checked_;
};

}  // namespace weir::streams
