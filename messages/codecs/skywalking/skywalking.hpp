#pragma once

#include <map>
#include <string>
#include <vector>

#include "messages/codecs/native.hpp"
#include "messages/model/request_events.hpp"

/// SkyWalking's native protocol, and Envoy's, which its back end also takes.
namespace weir::skywalking {

/// One type of message that is queued.
struct Record {
  std::string_view encoding;
  EventKind kind = EventKind::record;
  std::string_view definition;  ///< Empty if it is opaque.
  /// Fields that a message inherits from those before it in its stream.
  std::vector<uint32_t> inherited;
  std::string_view topic;  ///< Where OAP reads it from Kafka, if it does.
};

struct Method {
  enum class Mode : uint8_t {
    unary,       ///< One record.
    stream,      ///< A record a message.
    collection,  ///< One message with a list of records.
    gathered,    ///< The messages of a stream together are one record.
    proxied,
    proxied_stream,
  };

  std::string path;
  std::string_view signal;  ///< What a gatherer's `signals` calls it.
  Mode mode = Mode::unary;
  std::string_view encoding;
};

/// With the paths that older agents use. A record is sent on by the first one of its encoding.
const std::vector<Method>& methods();

/// Each is null if the encoding is not SkyWalking's.
const Record* record_of(std::string_view encoding);
const Method* method_of(std::string_view encoding);
const native::Form* form_of(std::string_view encoding);

const proto::Schema& schema();

inline constexpr std::string_view segment_encoding = "skywalking.segment";
inline constexpr std::string_view log_encoding = "skywalking.log";
inline constexpr std::string_view meters_encoding = "skywalking.meters";
inline constexpr std::string_view jvm_encoding = "skywalking.jvm";
inline constexpr std::string_view clr_encoding = "skywalking.clr";
inline constexpr std::string_view properties_encoding = "skywalking.properties";
inline constexpr std::string_view ping_encoding = "skywalking.ping";

/// Turns the messages of one call into events that can each stand alone.
class CallDecoder {
 public:
  CallDecoder(std::string_view encoding, Method::Mode mode)
      : record_(*record_of(encoding)), mode_(mode) {}

  Result<> take(std::string_view message, RequestEvents& incoming);
  /// Gives up what it has gathered.
  void finish(RequestEvents& incoming);
  [[nodiscard]] size_t held_bytes() const { return gathered_.size(); }

 private:
  Result<> add(std::string_view message, RequestEvents& incoming);
  void gather(std::string_view meter, RequestEvents& incoming);
  std::string completed(std::string_view message, const std::vector<uint32_t>& inherited);

  const Record& record_;
  Method::Mode mode_;
  std::map<uint32_t, std::string> inheritance_;
  std::string gathered_;
};

/// The event itself if it is SkyWalking's, else a LogData made of it, of `service` if it names
/// none.
OwnedEvent as_log(const Event& event, std::string_view service);

/// Records may share a stream only if this is the same for them, since none then inherits what is
/// not its own. For meters it names the instance.
std::string stream_key(const Record& record, std::string_view message);

/// The key that SkyWalking's agents give the record in Kafka.
std::string kafka_key(const Record& record, std::string_view message);

/// Which record a message from one of OAP's topics is, with or without a namespace. Null if none.
const Record* record_in_topic(std::string_view topic, std::string_view key);

const std::vector<Record>& records();

}  // namespace weir::skywalking
