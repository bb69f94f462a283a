#pragma once

#include "persistence/streams/retention.hpp"

namespace weir::streams {

/// Stages batches, each with its dedup records and its counts for the audit.
class Appender {
 public:
  Appender(Journal& journal, Catalog& catalog, Retention& retention)
      : journal_(journal), catalog_(catalog), retention_(retention) {}

  Result<> append(const Append& request, Timestamp now);

  /// To the stream of the reader's dead letters, which must exist.
  Result<> append_dead_letters(const Advance& request, Timestamp now);

  /// Adds an entry of another node's log as it is, if it is the next.
  Result<> append_copy(Log& log, const Entry& entry, Timestamp now);

 private:
  Result<> store(Log& log, const Append& request, Timestamp now);

  Journal& journal_;
  Catalog& catalog_;
  Retention& retention_;
};

}  // namespace weir::streams
