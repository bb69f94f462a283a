#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <vector>

#include "messages/base/time.hpp"

/// A command states its facts once, and they come out as JSON or as a table.
namespace weir::admin {

struct Answer;

/// One value in both forms. Users' text is escaped for each.
struct Fact {
  std::string json;
  std::string text;
  bool numeric = false;

  static Fact of(std::string_view text);
  static Fact count(uint64_t number) {
    return {std::to_string(number), std::to_string(number), true};
  }
  static Fact size(uint64_t bytes);
  /// Null in JSON, and a dash in a column of numbers.
  static Fact no_number() { return {"null", "-", true}; }
  static Fact flag(bool value) { return {value ? "true" : "false", value ? "yes" : "no"}; }
  static Fact seconds(std::optional<Duration> span);

  /// Null in JSON if it is empty.
  static Fact optional(std::string_view text) {
    return text.empty() ? Fact{"null", "-"} : of(text);
  }
  static Fact list(const std::vector<Fact>& items);
  static Fact list(const std::vector<std::string>& texts);
  static Fact percent(std::optional<double> value);

  friend auto fields(Fact& it) { return std::tie(it.json, it.text, it.numeric); }
};

/// An object, whose members may each be a table's column.
class Row {
 public:
  Row& add(std::string key, Fact fact) { return show({}, std::move(key), std::move(fact)); }

  /// As `add`, and a table shows it under `heading`.
  Row& show(std::string heading, std::string key, Fact fact);

  /// As `show`, in front, unless it has that key. An empty heading adds no column.
  Row& lead(std::string heading, std::string key, Fact fact);
  void replace(std::string_view key, const Fact& fact);
  /// An empty fact if there is none.
  [[nodiscard]] Fact operator[](std::string_view key) const;

  [[nodiscard]] Fact fact() const;

  /// A key and its value on each line.
  [[nodiscard]] Answer answer() const;

  /// The same JSON, with a sentence for people.
  [[nodiscard]] Answer answer(const std::string& sentence) const;

 private:
  friend Answer table(const std::vector<Row>& rows, std::string_view if_empty);

  struct Member {
    std::string heading;
    std::string key;
    Fact fact;

    friend auto fields(Member& it) { return std::tie(it.heading, it.key, it.fact); }
  };

  friend auto fields(Row& it) { return std::tie(it.members_); }

  std::vector<Member> members_;
};

struct Answer {
  std::string json;
  std::string text;
  bool healthy = true;
  /// What it was made of, so that the answers of several nodes can be made one.
  std::vector<Row> rows;
  std::string warning;
};

inline auto fields(Answer& it) { return std::tie(it.json, it.text, it.healthy, it.rows); }

Answer table(const std::vector<Row>& rows, std::string_view if_empty);

}  // namespace weir::admin
