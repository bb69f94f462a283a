#include "messages/codecs/protobuf/proto_json.hpp"

#include <fmt/core.h>

#include <cmath>

#include "messages/base/text.hpp"
#include "messages/base/units.hpp"
#include "messages/codecs/json/json.hpp"
#include "messages/codecs/json/json_scanner.hpp"
#include "messages/codecs/text/binary_text.hpp"
#include "messages/codecs/text/utf8.hpp"

namespace weir::proto {
namespace {

/// Writes protobuf while it reads JSON.
class Transcoder {
 public:
  explicit Transcoder(std::string_view json)
      : json_(json), most_bytes_(std::max<size_t>(2 * json.size(), 4 * mib)) {
    out_.reserve(json.size() / 2);
  }

  Result<std::string> run(const Definition& definition, std::string* warning) {
    if (json_.peek() != '{') return fail(Code::invalid, "it is not a JSON object");
    WEIR_TRY(read_message(definition, 0));
    WEIR_TRY(json_.finish());
    if (warning != nullptr) *warning = std::move(warning_);
    return std::move(out_);
  }

 private:
  Result<> read_message(const Definition& definition, int depth) {
    if (depth >= deepest) return refuse("it is nested too deeply");
    Result<> outcome;
    json_.members([&](std::string_view key) {
      const Member* member = definition.find(key);
      if (member == nullptr) return json_.skip();
      if (const auto read = read_member(definition, *member, depth); !read)
        outcome = fail(read.error().within(member->name));
    });
    return outcome;
  }

  Result<> read_member(const Definition& owner, const Member& member, int depth) {
    if (!member.repeated) return read_value(owner, member, depth);
    if (json_.peek() != '[') return json_.value(storage_) ? refuse("expected a list") : Result<>();
    const size_t start = out_.size();
    const size_t misfits = misfits_;
    Result<> outcome;
    json_.items([&] { outcome = read_value(owner, member, depth); });
    // Numbers mean something by their places, so the rest must not move up.
    if (member.wire() != Wire::length_delimited && misfits_ > misfits) out_.resize(start);
    return outcome;
  }

  Result<> read_value(const Definition& owner, const Member& member, int depth) {
    if (out_.size() > most_bytes_) return refuse("it has too many numbers; send fewer at once");
    if (member.type == Type::message && json_.peek() == '{') {
      const size_t start = begin_message(out_, member.number, 1);
      WEIR_TRY(read_message(*member.of, depth + 1));
      end_message(out_, start, 1);
      return {};
    }
    const auto value = json_.value(storage_);
    if (!value || put_scalar(out_, member, *value)) return {};
    if (member.type == Type::message) {
      std::string any;
      if (!is_any(member.of)) return refuse("expected an object");
      put_scalar(any, member.of->members.front(), *value);
      put_bytes(out_, member.number, any);
      return {};
    }
    // What does not fit its member goes into a wider one beside it, if there is any.
    for (const char* name : {"stringValue", "asDouble"}) {
      const Member* wider = owner.find(name);
      if (wider != nullptr && put_scalar(out_, *wider, *value)) return {};
    }
    if (misfits_++ == 0)
      warning_ = fmt::format("{} is no value for {}, and was left out",
                             quote(to_text(*value).substr(0, 300)), member.name);
    return {};
  }

  /// False if the value does not fit.
  static bool put_scalar(std::string& out, const Member& member, const Value& value) {
    if (member.type == Type::message) return false;
    if (member.wire() != Wire::length_delimited) {
      const auto bits = member.bits_of(value);
      if (bits) put_number(out, member.number, member.wire(), *bits);
      return bits.has_value();
    }
    const auto* given = std::get_if<std::string_view>(&value);
    const std::string spelt = given == nullptr ? to_text(value) : "";
    const std::string_view text = given == nullptr ? spelt : *given;
    if (member.type == Type::text) {
      is_ascii(text) || is_utf8(text) ? put_bytes(out, member.number, text)
                                      : put_bytes(out, member.number, valid_utf8(text));
      return true;
    }
    auto bytes = member.type == Type::bytes ? std::nullopt : from_hex(text);
    if (!bytes) bytes = from_base64(text);
    if (!bytes && member.type == Type::bytes) return false;
    // Zipkin's and Jaeger's trace ids may have 64 bits.
    if (bytes && member.type == Type::id16 && bytes->size() == 8) bytes->insert(0, 8, '\0');
    // An id that is neither gets a wrong length, and so costs only its own record.
    put_bytes(out, member.number, bytes.value_or("?"));
    return true;
  }

  Result<> refuse(const char* reason) {
    if (!json_.ok()) return {};
    json_.stop(reason);
    return fail(Code::invalid, reason);
  }

  JsonScanner json_;
  size_t most_bytes_;  ///< A 0 in a list of numbers grows from two bytes to nine.
  std::string out_;
  std::string storage_;
  std::string warning_;
  size_t misfits_ = 0;
};

void write_number(std::string& out, uint64_t bits, const Member& member) {
  const Value value = member.value_of(bits);
  const auto* real = std::get_if<double>(&value);
  if (real != nullptr && !std::isfinite(*real)) {
    out += std::isnan(*real) ? R"("NaN")" : *real > 0 ? R"("Infinity")" : R"("-Infinity")";
  } else if (real != nullptr && *real == 0 && std::signbit(*real)) {
    out += "-0.0";
  } else if (member.type == Type::uint64 || member.type == Type::fixed64) {
    out += fmt::format(R"("{}")", bits);
  } else if (member.type == Type::int64 || member.type == Type::sfixed64) {
    out += '"' + to_text(value) + '"';
  } else {
    out += to_text(value);
  }
}

void write_message(std::string& out, std::string_view message, const Definition& definition,
                   int depth);

/// Returns whether there was anything to write.
bool write_member(std::string& out, const std::vector<Field>& fields, const Member& member,
                  int depth) {
  const size_t start = out.size();
  const auto begin_value = [&] {
    if (member.repeated) return out.push_back(out.size() == start ? '[' : ',');
    out.resize(start);
  };
  for (const Field& field : fields) {
    const bool packed = member.repeated && field.is_sized();
    if (field.number != member.number || (field.wire != member.wire() && !packed)) continue;
    if (member.wire() != Wire::length_delimited) {
      for (const uint64_t bits : numbers_in(field, member)) {
        begin_value();
        write_number(out, bits, member);
      }
      continue;
    }
    begin_value();
    if (member.type == Type::message) {
      write_message(out, field.bytes, *member.of, depth + 1);
    } else if (member.type == Type::text) {
      put_json_string(out, field.bytes);
    } else {
      put_json_string(out,
                      member.type == Type::bytes ? to_base64(field.bytes) : to_hex(field.bytes));
    }
  }
  if (member.repeated && out.size() > start) out.push_back(']');
  return out.size() > start;
}

void write_message(std::string& out, std::string_view message, const Definition& definition,
                   int depth) {
  out.push_back('{');
  const std::vector<Field> fields = fields_of(depth < deepest ? message : "");
  for (const Member& member : definition.members) {
    const size_t start = out.size();
    out.append(out.back() == '{' ? "\"" : ",\"").append(member.name).append("\":");
    if (!write_member(out, fields, member, depth)) out.resize(start);
  }
  out.push_back('}');
}

}  // namespace

Result<std::string> from_json(std::string_view json, const Definition& definition,
                              std::string* warning) {
  return Transcoder(json).run(definition, warning);
}

std::string to_json(std::string_view message, const Definition& definition) {
  std::string json;
  write_message(json, message, definition, 0);
  return json;
}

std::string to_json(const std::vector<Field>& fields, const Member& member) {
  std::string json;
  write_member(json, fields, member, 0);
  return json;
}

}  // namespace weir::proto
