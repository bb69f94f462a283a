#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "messages/base/ranges.hpp"
#include "messages/model/batch.hpp"

/// The vocabulary of streams, shared by the store and all who use it.
namespace weir {

/// The numbers are stored.
enum class Tier : uint8_t {
  local,
  merged,
  mirror,
  spool,     ///< On its way to the node that will hold it. Consumers do not see it.
  arriving,  ///< A log that another node is handing over, until all of it is here.
};

std::string_view name_of(Tier tier);
/// One of those that readers can ask for: "local", "merged" or "mirror".
std::optional<Tier> tier_named(std::string_view name);

/// A stream as one node holds it. Each of its partitions is a log.
struct StreamName {
  std::string name;
  std::string tenant{default_tenant};
  Tier tier = Tier::local;

  auto operator<=>(const StreamName&) const = default;

  /// Reads "NAME" or "TENANT/NAME".
  static Result<StreamName> parse(std::string_view text);
  /// As `parse` reads it.
  [[nodiscard]] std::string text() const;
};

/// Checks a name that a user chose for a stream, pipe, sender, server or group.
Result<> check_name(std::string_view what, std::string_view name);

/// Streams whose names start with `_` are written by Weir alone.
inline bool is_internal(std::string_view stream) { return stream.starts_with('_'); }

/// The streams that store the topics of the control bus.
inline constexpr std::string_view topic_prefix = "_bus/";
inline bool is_control(const StreamName& stream) { return stream.name.starts_with(topic_prefix); }

/// The cursor that holds a spool's events until another node has them.
inline constexpr const char* spool_cursor = "_spool/shipper";

/// Holds the spool of a merged stream, as the second copy, until the events are merged.
inline constexpr const char* second_copy_cursor = "_spool/second-copy";

/// The cursor that holds a partition's events until they are merged and mirrored.
inline constexpr const char* merge_cursor = "_merge/merger";
/// The cursor that holds a merged stream's events until this node has copied them.
inline std::string mirror_cursor(const std::string& node) { return "_mirror/" + node; }
/// The node that such a cursor is for; empty for any other.
inline std::string mirror_in(const std::string& cursor) {
  return cursor.starts_with(mirror_cursor("")) ? cursor.substr(mirror_cursor("").size()) : "";
}

/// Followed by a node's name, it marks a log that is being handed over to that node.
inline constexpr std::string_view handover_cursor_prefix = "_heir/";

/// Whether a cursor is a consumer group's. Senders' cursors and Weir's own have a slash.
inline bool is_group(std::string_view cursor) { return cursor.find('/') == std::string_view::npos; }

/// Whether it is `NAME` or `TENANT/NAME`, and not one of Weir's own.
Result<> check_stream_name(std::string_view text);

/// What a tenant may use of one node. 0 is no limit.
struct TenantQuota {
  uint64_t bytes_per_second = 0;  ///< Uncompressed.
  uint64_t disk_bytes = 0;
  uint64_t streams = 0;

  bool operator==(const TenantQuota&) const = default;
};

using TenantQuotas = std::map<std::string, TenantQuota, std::less<>>;

struct StreamPolicy {
  Duration retention = 48h;
  uint64_t max_bytes = 10 * gib;  ///< Stored bytes, of all partitions together.
  uint32_t partitions = 1;
  bool sync = true;            ///< Whether an acknowledgement waits for the fsync.
  bool keep_delivered = true;  ///< False purges a batch once no cursor holds it.

  bool replicated = false;  ///< Whether it also waits for a second machine.
  bool listed = false;  ///< Named under `streams`, and so for every tenant's stream of its name.
  std::optional<Tier> queue;  ///< If a pipe of this node writes it, the tier that it is kept in.

  bool operator==(const StreamPolicy&) const = default;
};

/// By the stream's name, or by `policy_key` for a tier that has settings of its own.
using StreamPolicies = std::map<std::string, StreamPolicy, std::less<>>;

/// The names of the streams whose events at this node's site are merged.
using MergedNames = std::set<std::string, std::less<>>;

inline std::string policy_key(const std::string& stream, Tier tier) {
  return stream + '#' + std::string(name_of(tier));
}

struct Epoch {
  uint64_t number = 0;
  uint64_t first = 0;  ///< The offset at which it began.
};

/// The epoch of the event before `offset`, or 0 if it is not known.
uint64_t epoch_before(const std::vector<Epoch>& epochs, uint64_t offset);

/// Readers of a log that failover guards stop at its *commit mark*. Other logs have this.
inline constexpr uint64_t no_commit_mark = UINT64_MAX;

/// A place in one partition. The log's id and the epoch show whether it still means the same.
struct Position {
  uint32_t partition = 0;
  Id log;
  uint64_t epoch = 0;
  uint64_t offset = 0;

  bool operator==(const Position&) const = default;
};

/// Where to start reading, as a user says it.
struct Start {
  enum class At : uint8_t { earliest, latest, offset, time };

  At at = At::earliest;
  uint64_t offset = 0;
  Timestamp time;  ///< The first batch committed at or after it.

  /// Reads "earliest", "latest", an offset, an RFC 3339 time or a time before `now` like "-10m".
  static Result<Start> parse(std::string_view text, Timestamp now);
};

/// Why a range of offsets cannot be read.
enum class GapCause : uint8_t { expired, damaged };

/// A stored batch, or the gap where batches were.
struct Entry {
  uint64_t first = 0;
  uint64_t end = 0;
  uint64_t epoch = 0;
  Timestamp committed;
  BatchPtr batch;     ///< Null for a gap.
  PayloadPtr events;  ///< The batch inflated, if it is still in memory.
  GapCause gap = GapCause::expired;

  [[nodiscard]] bool is_purged() const { return !batch && gap == GapCause::expired; }
  [[nodiscard]] Result<PayloadPtr> inflate() const { return events ? events : batch->inflate(); }
};

/// What a read returns: entries of one partition with no hole between them.
struct Chunk {
  /// Where the read began. The first batch may start before it, and it differs from what was
  /// asked if that position no longer exists.
  Position from;
  std::vector<Entry> entries;
  /// Events from here on are in the last batch, but not in the chunk.
  uint64_t until = UINT64_MAX;

  [[nodiscard]] uint64_t end() const {
    return entries.empty() ? from.offset : std::min(until, entries.back().end);
  }
  /// Leaves out the events from `offset` on.
  void cut_at(uint64_t offset);
};

/// Consecutive events of one log, as they were in an epoch.
struct OffsetRange {
  Position end;
  uint64_t first = 0;
};

/// State that a gatherer commits together with its events, such as a file offset.
struct Checkpoint {
  std::string key;
  std::optional<std::string> value;  ///< Absent to remove the key.

  bool operator==(const Checkpoint&) const = default;
};

/// What became of the events that a cursor has passed.
struct Tally {
  uint64_t derived = 0;
  uint64_t replayed = 0;
  uint64_t delivered = 0;
  uint64_t filtered = 0;
  uint64_t dropped = 0;
  uint64_t dead_lettered = 0;
  uint64_t expired = 0;
  uint64_t damaged = 0;

  Tally& operator+=(const Tally& other);
  bool operator==(const Tally&) const = default;

  /// The events that met one fate or another.
  [[nodiscard]] uint64_t settled() const {
    return delivered + filtered + dropped + dead_lettered + expired + damaged;
  }
};

/// The numbers are stored.
enum class CursorMode : uint8_t {
  hold,    ///< Nothing is purged past it, and a full stream pushes back.
  follow,  ///< Holds nothing back, and is told its gaps.
  replay,  ///< Holds dead letters, and reads only as far as an operator has asked.
};

/// A named place in one partition, and the account of all that it has passed.
struct Cursor {
  CursorMode mode = CursorMode::hold;
  uint64_t start = 0;  ///< Where it was created.
  uint64_t offset = 0;
  uint64_t limit = 0;       ///< How far a replay cursor may read.
  uint64_t generation = 0;  ///< Changes when anyone but its reader moves it.
  Tally tally;
  Ranges settled;  ///< What a group has committed beyond `offset`.
  /// Another copy of the log has it too. A sender's is then only kept here, and not read.
  bool copied = false;
};

/// The name of a sender's cursors. Groups' names have no slash.
std::string sender_cursor(std::string_view pipe, std::string_view sender);

/// The stream that keeps the dead letters of the sender with this cursor.
StreamName dead_letter_stream(std::string_view cursor);
inline bool holds_dead_letters(const StreamName& stream) {
  return stream.name.starts_with("_dead/");
}

}  // namespace weir
