#pragma once

#include "persistence/streams/appender.hpp"

namespace weir::streams {

/// Both ends of a log's move to another node. `protocol::Handovers` describes the operations.
class Handovers {
 public:
  Handovers(Journal& journal, Catalog& catalog, Appender& appender, Random& random)
      : journal_(journal), catalog_(catalog), appender_(appender), random_(random) {}

  Result<uint64_t> take_over(const Handover& piece, Timestamp now);
  Result<> freeze(const StreamName& stream, const Id& id, const std::string& successor);
  Result<> give_up(const StreamName& stream, const Id& id);

  /// Discards the pieces of handovers that stopped long ago.
  void expire(Timestamp now);

 private:
  Journal& journal_;
  Catalog& catalog_;
  Appender& appender_;
  Random& random_;
  std::map<Id, Timestamp> last_seen_;
};

}  // namespace weir::streams
