#include "messages/codecs/otlp/from_plain.hpp"

#include "messages/codecs/otlp/otlp.hpp"
#include "messages/codecs/protobuf/any_value.hpp"
#include "messages/codecs/text/utf8.hpp"
#include "messages/model/log_fields.hpp"

namespace weir::otlp {
namespace {

template <class Visitor>
void for_each_under_otlp_names(EventKind kind, const Attributes& attributes, Visitor visit) {
  static const std::vector<std::string>& levels = schema()["Severity"].choices;
  const LogFields fields = log_fields_of(attributes);
  const std::string trace_id = full_trace_id(fields.trace_id);
  int64_t level = kind == EventKind::log ? fields.severity.number : 0;
  const std::string_view severity = fields.level.empty() ? levels.at(level) : fields.level;
  auto missing = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{"resource.service.name", fields.service},
       {"resource.host.name", fields.host},
       {"trace_id", trace_id},
       {"span_id", fields.span_id.size() == 16 ? fields.span_id : ""},
       {"severity", level == 0 ? "" : severity}});
  attributes.for_each([&](const Attribute& own) {
    if (!trace_id.empty() && are_same(own.name, "trace_id")) return;
    for (auto& [name, text] : missing) {
      if (are_same(name, own.name)) text = {};
    }
    if (are_same(own.name, "resource.service.instance.id")) missing[1].second = {};
    if (are_same(own.name, "severity_level")) level = 0;
    visit(own.name, own.value);
  });
  for (const auto& [name, text] : missing) {
    if (!text.empty()) visit(name, text);
  }
  if (level > 0) visit("severity_level", level);
}

/// The member of a LogRecord that an attribute stands for, if any.
const proto::Member* member_for(std::string_view attribute) {
  static const auto bound = [] {
    const native::Form& form = *form_of(signal_of(EventKind::log)->encoding, "");
    std::vector<std::pair<std::string_view, const proto::Member*>> all;
    for (const proto::Binding& binding : form.bindings) {
      if (!binding.name.empty())
        all.emplace_back(binding.name, form.definition->find(binding.member));
    }
    return all;
  }();
  for (const auto& [name, member] : bound) {
    if (are_same(name, attribute)) return member;
  }
  return nullptr;
}

}  // namespace

AttributeList with_otlp_names(const Attributes& attributes) {
  AttributeList all;
  for_each_under_otlp_names(EventKind::span, attributes,
                            std::bind_front(&AttributeList::add, &all));
  return all;
}

void PlainLog::assign(const Event& plain) {
  enum : uint8_t { time = 1, body = 5, attributes = 6, scope_name = 1, scope_version, scope_pairs };
  constexpr std::string_view in_resource = "resource.";
  constexpr std::string_view in_scope = "scope.attributes.";
  for (std::string* message : {&resource, &scope, &record}) message->clear();
  proto::put_number(record, time, proto::Wire::fixed64, to_nanoseconds(plain.time));
  if (!plain.body.empty()) proto::put_any(record, body, plain.body);
  const auto add = [&](std::string_view name, const Value& value) {
    // Of Weir's own attributes, only the tenant is meant for the destination.
    if (name.starts_with("weir.") && name != tenant_attribute) return;
    if (name.starts_with(in_resource))
      return proto::put_pair(resource, 1, name.substr(in_resource.size()), value);
    if (name.starts_with(in_scope))
      return proto::put_pair(scope, scope_pairs, name.substr(in_scope.size()), value);
    if (const bool is_name = are_same(name, "scope.name");
        is_name || are_same(name, "scope.version"))
      return proto::put_bytes(scope, is_name ? scope_name : scope_version,
                              valid_utf8(to_text(value)));
    const proto::Member* member = member_for(name);
    const std::string field = member == nullptr ? "" : proto::write_scalar(value, *member);
    field.empty() ? proto::put_pair(record, attributes, name, value) : void(record += field);
  };
  for_each_under_otlp_names(EventKind::log, plain.attributes, add);
}

}  // namespace weir::otlp
