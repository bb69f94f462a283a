#pragma once

#include "actors/filters/filter.hpp"
#include "config/option.hpp"

namespace weir {

/// Gathers what a parser finds in one event.
class Fields {
 public:
  static constexpr size_t most = 1000;

  /// The attributes that the event has already stay, unless a field has the same name.
  void begin(const Event& event);
  /// The last of one name counts. A name that starts with `weir.` gets `_` in front, so that text
  /// cannot pass for Weir's marks.
  void add(std::string_view name, const Value& value);
  /// As a number if it reads back the same as one.
  void add_typed(std::string_view name, std::string_view text);

  /// Gives the event the fields. The one called `body`, if any, becomes its body instead.
  void finish(EventDraft& draft, const std::string& body = {});

 private:
  AttributeList list_;
  std::vector<uint64_t> hashes_;
};

/// Leaves the event as it is, and says why.
void flag_unparsed(EventDraft& draft, std::string_view reason);

/// The option that names the field which becomes the body.
Option body_option();

}  // namespace weir
