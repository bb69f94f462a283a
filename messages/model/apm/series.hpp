#pragma once

#include <array>
#include <tuple>

#include "messages/base/time.hpp"
#include "messages/model/apm/sketch.hpp"

/// What is known of one key in one period. All of it merges, in any order, to the same.
namespace weir::apm {

/// The numbers are stored.
enum class Report : uint8_t {
  transaction,
  event,
  problem,
  dependency,  ///< Its name is whom the service calls.
  address,     ///< Its name is an address at which the service is called.
  heartbeat,   ///< Its type is a figure's group.
  log,         ///< Its type is a level.
  notice,      ///< What was set aside, or went over a cap.
};
inline constexpr auto report_names = std::to_array<std::string_view>(
    {"transaction", "event", "problem", "dependency", "address", "heartbeat", "log", "notice"});

inline constexpr std::string_view absurd_time_notice = "absurd time";
inline constexpr std::string_view overflow_notice = "overflow";
/// Stands for all names beyond a cap.
inline constexpr std::string_view others = "OTHERS";

/// Counted from 1970.
using Minute = uint32_t;

Minute minute_of(Timestamp time);
inline Timestamp start_of(Minute minute) { return Timestamp(std::chrono::minutes(minute)); }

struct Key {
  Report report = Report::transaction;
  Minute period = 0;
  std::string_view service;
  std::string_view host;
  std::string_view type;
  std::string_view name;
  std::string_view status;

  void write(std::string& out) const;
  static Key read(std::string_view bytes);
  /// The last four alone, which tell the series of one service and period apart.
  void write_labels(std::string& out) const;
  void read_labels(std::string_view bytes);
};

struct Figures {
  uint64_t count = 0;
  uint64_t failures = 0;
  /// Of durations in nanoseconds, or of a heartbeat's values.
  double min = 0;
  double max = 0;
  double sum = 0;
  Sketch sketch;

  void add(double value, bool failed);
  void merge(const Figures& other);
  void merge(std::string_view encoded);
  [[nodiscard]] std::string encoded() const;
};

struct Sample {
  Timestamp time;
  Duration duration{};
  bool failed = false;
  std::string trace_id;
  std::string tree_id;
};

/// A sample that is being considered, which most never get past.
struct Candidate {
  Timestamp time;
  Duration duration{};
  bool failed = false;
  std::string_view trace_id;
  std::string_view tree_id;
};

/// The earliest that succeeded, the earliest that failed, and the slowest.
struct Samples {
  enum List : uint8_t { successful, failed, slowest };
  static constexpr size_t most = 5;
  static constexpr auto list_names = std::to_array<std::string_view>({"ok", "failed", "slowest"});

  std::array<std::vector<Sample>, 3> lists;
  /// The earliest stack trace, statement or other text.
  std::string detail;
  Timestamp detail_time;

  /// Each returns whether it has been taken.
  bool offer(const Candidate& candidate);
  bool offer(List list, const Candidate& candidate);
  bool offer_detail(Timestamp time, std::string_view text);

  void merge(const Samples& other);
  void merge(std::string_view encoded);
  [[nodiscard]] std::string encoded() const;
};

struct Series {
  Figures figures;
  Samples samples;

  void merge(const Series& other) {
    figures.merge(other.figures);
    samples.merge(other.samples);
  }
};

}  // namespace weir::apm
