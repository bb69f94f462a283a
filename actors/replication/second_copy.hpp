#pragma once

#include "actors/runtime/call_client.hpp"
#include "actors/runtime/part.hpp"
#include "actors/store/stores.hpp"

namespace weir {

/// A merged stream's spool keeps what it has sent as a second copy, until the merger has it. This
/// lets go of that, round by round, and has it sent again if its holder is lost. Part of the
/// shipper.
class SecondCopy final : Part {
 public:
  struct Settings {
    StreamName spool;
    Ref<protocol::Store> store;
    CallClient calls;
    Watched<const std::optional<MergedNames>> merged;
    const std::string& destination;                 ///< Where the spool was last sent.
    std::function<std::string()> next_destination;  ///< Where it would be sent now.
  };

  /// Lets other nodes ask how far this node's logs are merged.
  static void serve(const CallServer& server, std::shared_ptr<Stores> stores, std::string own_id);

  SecondCopy(const Actor& actor, Settings settings, std::map<std::string, std::string> holders)
      : Part(actor), settings_(std::move(settings)), holders_(std::move(holders)) {}

  void add_holder(const Member& node) { holders_.emplace(node.name, node.id); }
  /// Starts a round, unless one is under way or the stream is not merged.
  void release();

 private:
  [[nodiscard]] bool is_merged() const;
  void look();
  void await_merge();
  void on_progress(const Result<Located>& found);
  void send_unmerged_again();
  void end_round(bool again);
  void retry(void (SecondCopy::*step)());

  Settings settings_;
  /// The nodes that may have events of it that are not merged, with their data directories' ids.
  std::map<std::string, std::string> holders_;
  bool in_round_ = false;
  std::vector<Position> sent_;  ///< How far the spool had been sent when the round began.
  /// The holders that the round waits for, with where their logs ended when they first answered.
  std::map<std::string, std::optional<std::vector<Position>>> awaited_;
};

}  // namespace weir
