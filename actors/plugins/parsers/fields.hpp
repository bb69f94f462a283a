#pragma once

#include "actors/transform/filter.hpp"
#include "config/option.hpp"

namespace weir {

/// Gathers what a parser finds in one event.
class Fields {
 public:
  static constexpr size_t most = 1000;

  /// The attributes that the event has already stay.
  void begin(const Event& event);
  /// Of several values with one name, the last keeps it, and the others get `#2`, `#3` and so on
  /// after it. A name that starts with `weir.` gets `_` in front, so that text cannot pass for
  /// Weir's marks.
  void add(std::string_view name, const Value& value);
  /// As a number if it reads back the same as one.
  void add_typed(std::string_view name, std::string_view text);

  /// Gives the event the fields. The one called `body`, if any, becomes its body instead.
  void finish(EventDraft& draft, const std::string& body = {});

 private:
  void rename_repeats();

  AttributeList list_;
  std::vector<uint64_t> hashes_;
  size_t inherited_ = 0;
  bool has_repeats_ = false;
};

/// The one that is spelt exactly so, or else the first in another letter case.
std::optional<Attribute> find_in_any_case(const Attributes& attributes, std::string_view name);

/// Leaves the event as it is, and says why.
/// Returns true, since the event goes on all the same.
bool flag_unparsed(EventDraft& draft, std::string_view reason);

/// The option that names the field which becomes the body.
Option body_option();

}  // namespace weir
