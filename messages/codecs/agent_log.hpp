#pragma once

#include <optional>
#include <string>
#include <vector>

#include "messages/model/request_events.hpp"

namespace weir {

/// Where an agent has sent from, without the port. It is the host of a log that names none.
inline constexpr std::string_view agent_address_attribute = "agent.address";

/// Marks a log whose record had no message, and whose body is therefore `fields_as_json`.
inline constexpr std::string_view no_message_attribute = "weir.no_message";

std::string fields_as_json(const Attributes& attributes);

/// "HOST:PORT" or "[HOST]:PORT", less all but the host.
std::string_view host_of_peer(std::string_view peer);

/// Reads RFC 3339, in UTC if it names no zone, or a number since 1970. The size of a number tells
/// whether it counts seconds, milliseconds, microseconds or nanoseconds.
std::optional<Timestamp> agent_time(const Value& value);

/// A metric's or a label's name as Prometheus spells it: `a.b` is `a_b`.
std::string series_name(std::string_view name);

/// Makes log events of the records that agents send. The message becomes the body, and the other
/// fields attributes. Agents cannot be refused one record, so it keeps whatever it is given.
class AgentLog {
 public:
  /// `peer` is empty for records of this machine.
  AgentLog(RequestEvents& events, std::string_view peer);

  /// A field, which is the message if it has one of the usual names for that.
  void add(std::string_view name, const Value& value);
  /// A field that is not the message. A name that is taken gets `#` and a number after it.
  void add_attribute(std::string_view name, const Value& value);
  /// The message, whatever the fields are called.
  void set_message(std::string_view text);
  [[nodiscard]] bool has(std::string_view name) const;

  /// The attributes so far will be in each record, until `unshare`.
  void share();
  void unshare() { fields_ = shared_ = own_; }

  /// Adds the event, and begins the next. Without a message, the body is the fields as JSON.
  void finish(std::optional<Timestamp> time);
  /// Adds an event with bytes that could not be read, in place of the fields so far.
  void finish_unparsed(std::string_view bytes, std::string_view reason);

 private:
  struct Fields {
    AttributeList list;
    std::vector<uint64_t> hashes;
    std::string surplus;  ///< Members of a JSON object, for those that are too many.
  };

  static constexpr size_t no_message = SIZE_MAX;

  void begin();

  RequestEvents& events_;
  Fields own_;
  Fields shared_;
  Fields fields_;
  std::string message_;
  size_t message_rank_ = no_message;
  bool has_other_message_ = false;
};

}  // namespace weir
