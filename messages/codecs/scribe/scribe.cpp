#include "messages/codecs/scribe/scribe.hpp"

#include <endian.h>

#include "messages/base/bytes.hpp"
#include "messages/base/text.hpp"

namespace weir::scribe {
namespace {

enum Type : uint8_t {
  stop = 0,
  flag = 2,
  i8 = 3,
  real = 4,
  i16 = 6,
  i32 = 8,
  i64 = 10,
  text = 11,
  structure = 12,
  map = 13,
  set = 14,
  list = 15
};
enum Purpose : uint8_t { call = 1, reply = 2, exception = 3, oneway = 4 };

constexpr uint32_t strict_version = 0x8001'0000;
constexpr int deepest = 32;

class ThriftReader {
 public:
  explicit ThriftReader(std::string_view bytes) : in_(bytes) {}

  [[nodiscard]] bool ok() const { return sound_ && in_.ok(); }
  uint8_t byte() { return in_.fixed<uint8_t>(); }
  uint32_t number() { return be32toh(in_.fixed<uint32_t>()); }
  std::string_view take(uint32_t size) { return in_.take(size); }

  /// `visit(type, id)` returns whether it has read the value.
  template <class Visitor>
  void read_fields(Visitor visit, int depth = 0) {
    for (uint8_t type = 0; ok() && (type = byte()) != Type::stop;) {
      if (!visit(type, be16toh(in_.fixed<uint16_t>()))) skip(type, depth + 1);
    }
  }

  void refuse() { sound_ = false; }

 private:
  void skip(uint8_t type, int depth) {
    if (depth > deepest) return refuse();
    switch (type) {
      case Type::flag:
      case Type::i8: take(1); break;
      case Type::i16: take(2); break;
      case Type::i32: take(4); break;
      case Type::real:
      case Type::i64: take(8); break;
      case Type::text: take(number()); break;
      case Type::structure: read_fields([](uint8_t, uint16_t) { return false; }, depth); break;
      case Type::map:
      case Type::set:
      case Type::list: {
        const std::string_view types = take(type == Type::map ? 2 : 1);
        for (uint32_t left = number(); left > 0 && ok(); --left) {
          for (const char item : types) skip(static_cast<uint8_t>(item), depth + 1);
        }
        break;
      }
      default: refuse();
    }
  }

  ByteReader in_;
  bool sound_ = true;
};

void put_number(std::string& out, uint32_t number) { put_fixed(out, htobe32(number)); }

void put_text(std::string& out, std::string_view words) {
  put_number(out, static_cast<uint32_t>(words.size()));
  out += words;
}

void put_field(std::string& out, Type type, uint8_t id) {
  out.append({static_cast<char>(type), '\0', static_cast<char>(id)});
}

Entry read_entry(ThriftReader& in) {
  Entry entry;
  in.read_fields([&](uint8_t type, uint16_t id) {
    if (type != Type::text || (id != 1 && id != 2)) return false;
    (id == 1 ? entry.category : entry.message) = in.take(in.number());
    return true;
  });
  return entry;
}

}  // namespace

uint64_t frame_size(std::string_view bytes) {
  return bytes.size() < sizeof(uint32_t) ? 0 : sizeof(uint32_t) + ThriftReader(bytes).number();
}

Result<Call> read_call(std::string_view message) {
  ThriftReader in(message);
  Call read;
  const uint32_t first = in.number();
  read.header.strict = (first & 0xFFFF'0000) == strict_version;
  read.header.method = in.take(read.header.strict ? in.number() : first);
  const uint32_t purpose = read.header.strict ? first & 0xFFU : in.byte();
  read.header.oneway = purpose == Purpose::oneway;
  read.header.sequence = in.number();
  in.read_fields([&](uint8_t type, uint16_t id) {
    if (read.header.method != "Log" || type != Type::list || id != 1) return false;
    const uint8_t item = in.byte();
    for (uint32_t left = in.number(); left > 0 && in.ok(); --left) {
      if (item != Type::structure) in.refuse();
      // An entry takes 32 bytes here, and an empty one a single byte on the wire.
      if (const Entry entry = read_entry(in); entry.message.data() != nullptr)
        read.entries.push_back(entry);
    }
    return true;
  });
  if (in.ok() && (purpose == Purpose::call || read.header.oneway)) return read;
  return fail(Code::invalid, "it is not a call in Thrift's framed binary protocol");
}

std::string answer(const Header& call, Outcome outcome) {
  constexpr uint32_t alive = 2;
  constexpr uint32_t unknown_method = 1;
  if (call.oneway) return "";
  const bool known = call.method == "Log" || call.method == "getStatus";
  const Purpose purpose = known ? Purpose::reply : Purpose::exception;
  std::string message;
  if (call.strict) put_number(message, strict_version | purpose);
  put_text(message, call.method);
  if (!call.strict) message.push_back(static_cast<char>(purpose));
  put_number(message, call.sequence);
  if (!known) {
    put_field(message, Type::text, 1);
    put_text(message, "unknown method " + quote(call.method));
  }
  put_field(message, Type::i32, known ? 0 : 2);
  put_number(message, !known                 ? unknown_method
                      : call.method == "Log" ? static_cast<uint32_t>(outcome)
                                             : alive);
  message.push_back(Type::stop);
  std::string frame;
  put_text(frame, message);
  return frame;
}

}  // namespace weir::scribe
