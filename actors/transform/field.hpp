#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "messages/base/result.hpp"
#include "messages/model/event.hpp"

namespace weir {

/// A part of an event that conditions and templates can name: `body`, `kind`, `attributes.NAME`.
class Field {
 public:
  static Result<Field> parse(std::string_view text);
  static Field attribute(std::string name) { return {Part::attribute, std::move(name)}; }

  static Result<> check(std::string_view text) { return check_by<parse>(text); }
  /// For texts that have passed `check`.
  static std::vector<Field> all(const std::vector<std::string>& texts);

  /// Nothing if the event has no such attribute.
  [[nodiscard]] std::optional<Value> of(const Event& event) const;

  /// Empty unless it is an attribute.
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool is_kind() const { return part_ == Part::kind; }

 private:
  enum class Part : uint8_t { body, kind, attribute };

  Field(Part part, std::string name) : part_(part), name_(std::move(name)) {}

  Part part_;
  std::string name_;
};

}  // namespace weir
