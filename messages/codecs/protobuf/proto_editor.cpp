#include "messages/codecs/protobuf/proto_editor.hpp"

#include <cmath>
#include <map>

#include "messages/base/text.hpp"
#include "messages/codecs/protobuf/any_value.hpp"
#include "messages/codecs/protobuf/proto_json.hpp"
#include "messages/codecs/text/binary_text.hpp"
#include "messages/codecs/text/utf8.hpp"

namespace weir::proto {
namespace {

bool is_same(const Value& left, const Value& right) {
  const auto* one = std::get_if<double>(&left);
  const auto* other = std::get_if<double>(&right);
  return left == right ||
         (one != nullptr && other != nullptr && std::isnan(*one) && std::isnan(*other));
}

bool is_pair(const Member& member) {
  return member.repeated && member.of != nullptr && member.of->members.front().name == "key";
}

bool is_scalar(const Member& member) {
  return !member.repeated && (member.type != Type::message || is_any(member.of));
}

Value read_scalar(const Field& field, const Member& member, std::string& storage) {
  if (member.type == Type::text) return field.bytes;
  if (is_any(member.of)) return read_any(field.bytes, storage);
  if (field.is_sized()) return std::string_view(storage = to_hex(field.bytes));
  if (member.type == Type::choice && field.bits < member.of->choices.size())
    return std::string_view(storage = to_lower(member.of->choices[field.bits]));
  return member.value_of(field.bits);
}

/// Shows one message to the editor, and collects its changes.
class MessageEdit {
 public:
  MessageEdit(std::string_view message, std::string prefix, Editor& editor)
      : fields_(fields_of(message)), prefix_(std::move(prefix)), editor_(editor) {}

  std::optional<std::string> run(const Definition& definition,
                                 const std::vector<Binding>& bindings) {
    for (const Binding& binding : bindings) {
      const Member& member = *definition.find(binding.member);
      const std::string name = prefix_ + std::string(binding.name);
      if (!binding.inner.empty()) {
        edit_messages(member, name, binding.inner);
      } else if (is_pair(member)) {
        edit_pairs(member, name);
      } else {
        is_scalar(member) ? edit_scalar(member, name) : edit_whole(member, name);
      }
    }
    if (replaced_.empty() && appended_.empty()) return std::nullopt;
    std::string message;
    for (const Field& field : fields_)
      message += replaced_.contains(&field) ? replaced_.at(&field) : field.raw;
    return message + appended_;
  }

 private:
  static bool is_of(const Field& field, const Member& member) {
    return field.number == member.number && field.wire == member.wire();
  }

  void edit_messages(const Member& member, const std::string& name,
                     const std::vector<Binding>& inner) {
    size_t count = 0;
    for (const Field& field : fields_) {
      if (!is_of(field, member)) continue;
      const std::string prefix = member.repeated ? name + std::to_string(count) + '.' : name;
      if (const auto edited = MessageEdit(field.bytes, prefix, editor_).run(*member.of, inner))
        replaced_[&field] = wrap(member.number, *edited);
      ++count;
    }
    if (count > 0 || member.repeated || editor_.additions.empty()) return;
    if (const auto made = MessageEdit("", name, editor_).run(*member.of, inner))
      put_bytes(appended_, member.number, *made);
  }

  void edit_scalar(const Member& member, const std::string& name) {
    for (const Field& field : fields_) {
      if (!is_of(field, member) || (field.is_sized() && field.bytes.empty())) continue;
      std::string storage;
      const Value value = read_scalar(field, member, storage);
      const auto wanted = editor_.visit(name, value, true);
      if (!wanted || !is_same(*wanted, value))
        replaced_[&field] = wanted ? write_scalar(*wanted, member) : "";
    }
    std::erase_if(editor_.additions, [&](const Attribute& added) {
      const std::string field = added.name == name ? write_scalar(added.value, member) : "";
      appended_ += field;
      return !field.empty();
    });
  }

  void edit_whole(const Member& member, const std::string& name) {
    const std::string json = to_json(fields_, member);
    const Value value = std::string_view(json);
    if (json.empty() || editor_.visit(name, value, true) == value) return;
    for (const Field& field : fields_) {
      if (field.number == member.number) replaced_[&field].clear();
    }
  }

  void edit_pairs(const Member& member, const std::string& prefix) {
    const Member& held = member.of->members.at(1);
    for (const Field& field : fields_) {
      if (!is_of(field, member)) continue;
      std::string storage;
      const Field old = find(field.bytes, held.number);
      const Value value = read_scalar(old, held, storage);
      const auto wanted =
          editor_.visit(prefix + std::string(find(field.bytes, 1).bytes), value, false);
      if (wanted && is_same(*wanted, value)) continue;
      replaced_[&field] =
          wanted
              ? wrap(member.number, without(field.bytes, held.number) + write_scalar(*wanted, held))
              : "";
    }
    std::erase_if(editor_.additions, [&](const Attribute& added) {
      if (!added.name.starts_with(prefix) || added.name == body_name) return false;
      put_bytes(
          appended_, member.number,
          wrap(1, valid_utf8(added.name.substr(prefix.size()))) + write_scalar(added.value, held));
      return true;
    });
  }

  std::vector<Field> fields_;
  std::string prefix_;
  Editor& editor_;
  std::map<const Field*, std::string> replaced_;
  std::string appended_;
};

}  // namespace

std::optional<std::string> edit(std::string_view message, const Definition& definition,
                                const std::vector<Binding>& bindings, Editor& editor) {
  return MessageEdit(message, "", editor).run(definition, bindings);
}

std::string write_scalar(const Value& value, const Member& member) {
  std::string field;
  if (member.type == Type::text) {
    // Protobuf's strings must be UTF-8.
    put_bytes(field, member.number, valid_utf8(to_text(value)));
  } else if (is_any(member.of)) {
    put_any(field, member.number, value);
  } else if (member.wire() == Wire::length_delimited) {
    const std::string id = from_hex(to_text(value)).value_or("");
    if (id.size() == (member.type == Type::id8 ? 8 : 16)) put_bytes(field, member.number, id);
  } else if (const auto bits = member.bits_of(value)) {
    put_number(field, member.number, member.wire(), *bits);
  }
  return field;
}

}  // namespace weir::proto
