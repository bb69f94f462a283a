#pragma once

#include <deque>

#include "actors/ingest/fetcher.hpp"
#include "actors/plugins/common/archive/minutes.hpp"

namespace weir::archive {

/// Reads the complete minutes of a range in order, and each minute's files by name.
class Replay final : public Source {
 public:
  struct Settings {
    std::string location;
    Minute from;
    std::optional<Timestamp> until;
    uint64_t max_event_bytes = 0;
  };

  Replay(std::unique_ptr<ObjectStore> store, Settings settings)
      : store_(std::move(store)), settings_(std::move(settings)), minute_(settings_.from) {}

  Result<> restore(const std::vector<Checkpoint>& checkpoints) override;
  Fetched fetch(Instant now, Timestamp wall) override;
  [[nodiscard]] Details inspect() const override;

 private:
  /// False if there is no further file for now.
  Result<bool> open_next();
  Result<bool> list_minute();
  void move_to(Minute minute);
  Result<> read_lines(PayloadBuilder& events, Timestamp wall);
  void take_line(std::string_view line, PayloadBuilder& events, Timestamp wall);
  [[nodiscard]] bool finished() const { return settings_.until && minute_ >= *settings_.until; }

  std::unique_ptr<ObjectStore> store_;
  Settings settings_;

  // Where it is. These three are the checkpoint.
  Minute minute_;
  std::string file_;
  uint64_t lines_done_ = 0;

  std::deque<Minute> minutes_;                    ///< Those known to exist, from `minute_` on.
  std::optional<std::deque<std::string>> files_;  ///< What is left of `minute_`.
  std::unique_ptr<Inflater> inflater_;
  std::string unread_;
  uint64_t lines_seen_ = 0;
  /// Whether it has left its first minute, or a restart found it at work.
  bool under_way_ = false;
  std::vector<Error> complaints_;
};

}  // namespace weir::archive
