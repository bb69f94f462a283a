#pragma once

#include <set>

#include "actors/transform/filter.hpp"
#include "config/option.hpp"

namespace weir {

/// A parser whose records can span lines. It keeps them apart by file, connection and output
/// stream.
class LineJoiner : public Filter {
 public:
  explicit LineJoiner(const Setting& options)
      : flush_after_(options["flush_after"].duration()), max_bytes_(options["max_size"].number) {}

  static std::vector<Option> options_with(std::vector<Option> own, const char* flush_after);

  /// A protocol's record is whole as it is, and its ids and times belong to it alone.
  bool apply(EventDraft& draft) final { return draft.is_native() || take_line(draft); }
  std::vector<OwnedEvent> age(Duration time) override;
  [[nodiscard]] bool is_holding() const override { return holding_ > 0; }
  std::vector<Checkpoint> take_changes() override;
  void restore(const Checkpoint& checkpoint) override;

 protected:
  struct Source {
    std::optional<OwnedEvent> held;
    std::string memory;  ///< What else the parser knows of it.
    Duration idle{};
    Duration idle_before{};  ///< When its latest line came.
    uint64_t last_use = 0;
  };

  /// Returns whether the draft goes on.
  virtual bool take_line(EventDraft& draft) = 0;

  /// The state of the event's file or connection. Whatever is then changed in it is committed.
  Source& source_of(const Event& event, std::string_view stream = {});
  void hold(Source& source, const Event& event);
  OwnedEvent release(Source& source);
  [[nodiscard]] bool fits(const Source& source, size_t more_bytes) const {
    return source.held->body.size() + more_bytes <= max_bytes_;
  }
  /// Releases what a source holds before its end is known.
  virtual std::vector<OwnedEvent> flush(Source& source) = 0;

 private:
  /// Makes `key_` that of the file itself, whatever its path is by now.
  void key_by_file(std::string_view file_id, std::string_view stream, const Event& event);

  Duration flush_after_;
  uint64_t max_bytes_;
  std::map<std::string, Source, std::less<>> sources_;
  std::set<std::string, std::less<>> changed_;
  std::string key_;
  size_t holding_ = 0;
  size_t kept_sources_ = 0;  ///< Idle ones, when the oldest were last forgotten.
  uint64_t uses_ = 0;
};

}  // namespace weir
