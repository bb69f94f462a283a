#pragma once

#include <map>
#include <memory>

#include "actors/pipe/feed.hpp"

namespace weir {

/// Keeps a feed running on each partition that a cursor has, and starts it afresh when an operator
/// moves the cursor.
class CursorReader : Part {
 public:
  /// Called before each try to open the cursor.
  using BeforeOpening = std::function<void(const CursorName&, CursorMode, const Start&)>;

  CursorReader(const Actor& actor, Feed::Settings settings, BeforeOpening before_opening = {})
      : Part(actor), settings_(std::move(settings)), before_opening_(std::move(before_opening)) {}
  ~CursorReader() { watch_.abandon(); }

  /// Creates the cursor if need be, and then follows it. Answers after the first try.
  void open(CursorMode mode, Start start, Reply<> done);

  /// Follows the cursor, from whenever it exists.
  void follow() { watch(0); }

  /// Has it keep receipts, and read nothing until `recovery` is done. To be called before any feed
  /// runs.
  void keep_receipts(std::shared_ptr<SenderReceipts> receipts, SenderReceipts::Recovery recovery);

  /// Reads no further than `tails`; with none, no further than it has.
  void stop_at(const std::vector<Position>& tails);

  /// Whether it has committed all that it has read, and all that `stop_at` left it to read.
  [[nodiscard]] bool finished() const;

  [[nodiscard]] const CursorName& cursor() const { return settings_.cursor; }
  [[nodiscard]] Flow in_flight() const;

 private:
  void read_up_to_stops();
  void watch(uint64_t seen);
  void on_cursors(const CursorSet& set);

  Feed::Settings settings_;
  BeforeOpening before_opening_;
  std::map<uint32_t, std::unique_ptr<Feed>> feeds_;
  std::optional<std::map<uint32_t, uint64_t>> stops_;
  std::optional<CursorMode> opened_as_;
  bool recovering_ = false;
  Attempt watch_;
  Backoff backoff_ = Backoff::between_actors();
};

}  // namespace weir
