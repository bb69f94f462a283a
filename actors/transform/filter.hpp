#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "messages/codecs/native.hpp"
#include "messages/model/stream.hpp"

namespace weir {

/// On a row that `csv` could not read: the names of its columns, joined by commas. `*` stands for
/// more.
inline constexpr std::string_view columns_attribute = "weir.columns";

/// Tells one file from the next at the same path. The `file` gatherer adds it for `csv`. After a
/// blank comes its inode, which a file that was truncated shares with its earlier content.
inline constexpr std::string_view file_id_attribute = "weir.file_id";

/// Whether the attribute says where a line came from. A field never takes its name from it.
inline bool is_origin(std::string_view name) {
  return name == "file" || name == "peer" || name == "stream";
}

/// An event that filters can change, in its plain form. A part is copied only when it changes.
class EventDraft {
 public:
  explicit EventDraft(const Event& event, Timestamp now = {})
      : plain_(std::in_place, event), event_(plain_->event()), now_(now) {}

  [[nodiscard]] const Event& event() const { return event_; }
  [[nodiscard]] bool changed() const { return changed_; }
  [[nodiscard]] Timestamp now() const { return now_; }

  /// Whether an earlier parser is one that gives events their time.
  [[nodiscard]] bool is_timed() const { return timed_; }

  /// Whether it is stored as its protocol had it, and `event()` only shows it.
  [[nodiscard]] bool is_native() const { return plain_->is_native(); }
  /// The event as it is now, in the encoding that it came in.
  [[nodiscard]] OwnedEvent stored() const { return plain_->patched(event_); }
  /// For changes that the plain form cannot express.
  void replace_stored(OwnedEvent stored);

  void set_body(std::string_view body);
  void set_time(Timestamp time);
  void set_attribute(std::string_view name, const Value& value);
  void remove_attribute(std::string_view name);
  void set_attributes(const AttributeList& attributes);
  void replace(const OwnedEvent& event);

  /// Adds an event, which goes through the filters after this one.
  void derive(OwnedEvent event) { derived_.push_back(std::move(event)); }
  /// Stores the event, as it is now, in another stream too.
  void copy_to(const std::string& stream) { copies_.emplace_back(stream, stored()); }

 private:
  friend class FilterChain;

  /// Makes it another event's draft, and keeps the room of its copies.
  void reset(const Event& event);
  AttributeList& own_attributes();

  std::optional<OwnedEvent> replacement_;
  std::optional<native::Plain> plain_;  ///< Never empty.
  Event event_;
  Timestamp now_;
  std::string body_;
  AttributeList attributes_;
  bool changed_ = false;
  bool timed_ = false;
  std::vector<OwnedEvent> derived_;
  std::vector<std::pair<std::string, OwnedEvent>> copies_;
};

/// A filter or a parser.
class Filter {
 public:
  virtual ~Filter() = default;

  /// Returns whether the event goes on.
  virtual bool apply(EventDraft& draft) = 0;

  /// For a filter with a memory: the result makes it forget the events that it gets from now until
  /// the next call.
  virtual std::function<void()> start_undo() { return {}; }

  /// Whether it is a parser of lines that all have a time.
  [[nodiscard]] virtual bool sets_time() const { return false; }
  /// Whether it is a parser in whose records a blank line can lie.
  [[nodiscard]] virtual bool needs_blank_lines() const { return false; }

  // For a parser that holds lines back. Its state is committed with the events that it lets go.
  /// Notes that time has passed, and gives up what has waited long enough.
  virtual std::vector<OwnedEvent> age(Duration /*time*/) { return {}; }
  [[nodiscard]] virtual bool is_holding() const { return false; }
  virtual std::vector<Checkpoint> take_changes() { return {}; }
  virtual void restore(const Checkpoint& /*checkpoint*/) {}
};

class FilterChain {
 public:
  struct Filtered {
    PayloadPtr events;
    /// Of those events in the input, or of what they were derived from; empty if it is the input.
    std::vector<uint32_t> indices;
    uint32_t derived = 0;
    uint32_t removed = 0;  ///< Lines that a parser has joined to others do not count.
    std::map<std::string, PayloadPtr> routed;
  };

  FilterChain() = default;
  /// It begins with `parsers` parsers.
  explicit FilterChain(std::vector<std::unique_ptr<Filter>> filters, size_t parsers = 0);

  [[nodiscard]] size_t size() const { return filters_.size(); }

  /// Filters events `begin` up to `end`, after `first` if given. If that is all of them and none
  /// changes, nothing is copied.
  Filtered run(const PayloadPtr& input, uint32_t begin, uint32_t end, Timestamp now = {},
               Filter* first = nullptr);

  /// As `Filter::start_undo`, for each filter that has a memory.
  [[nodiscard]] std::vector<std::function<void()>> start_undo();

  /// Filters what the parsers give up once this much more time has passed.
  Filtered age(Duration time, Timestamp now);
  [[nodiscard]] bool is_holding() const;
  std::vector<Checkpoint> take_changes();
  void restore(const Checkpoint& checkpoint);

 private:
  struct Output;

  /// Runs the filters from `from` on. Returns whether the event goes on.
  bool pass(EventDraft& draft, size_t from, Output& out);
  void pass_new(const OwnedEvent& event, size_t from, Timestamp now, Output& out);

  std::vector<std::unique_ptr<Filter>> filters_;
  size_t parsers_ = 0;
  bool drops_blank_lines_ = false;
  size_t first_timing_ = 0;  ///< The first filter that sets the time.
};

/// Makes a chain for each life of an actor, since filters may keep state.
using FilterChainFactory = std::function<FilterChain()>;

}  // namespace weir
