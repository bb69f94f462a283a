#include "nodes/alerts/notices.hpp"

#include "messages/codecs/json/json.hpp"

namespace weir::alerts {
namespace {

constexpr size_t usual_body_bytes = 256 * kib;

template <class Pairs>
void put_pairs(std::string& out, const Pairs& pairs) {
  out += '{';
  for (const auto& [name, text] : pairs) {
    put_json_string(put_json_name(out, name), text);
  }
  out += '}';
}

/// Without `tenant`, Alertmanager would take two tenants' alerts for one.
metrics::Labels outside_labels(const Alert& alert, const GroupState& state, const Origin& origin) {
  std::vector<metrics::Label> all = origin.labels.list();
  std::ranges::copy(alert.labels.list(), std::back_inserter(all));
  if (state.tenant != default_tenant) {
    const std::string_view own = alert.labels["tenant"];
    if (!own.empty()) all.push_back({"exported_tenant", own});
    all.push_back({"tenant", state.tenant});
  }
  return metrics::Labels(std::move(all));
}

/// An edited rule's old alerts are resolved, which must not end the new ones with the same labels.
std::set<metrics::Labels> firing_in(const GroupState& state) {
  std::set<metrics::Labels> firing;
  for (const auto& [id, rule] : state.rules) {
    for (const Alert& alert : rule.alerts.all()) {
      if (alert.state() == "firing") firing.insert(alert.labels);
    }
  }
  return firing;
}

/// Without the braces around them.
void put_members(std::string& out, const Alert& alert, const metrics::Labels& labels,
                 const RuleState& rule, std::optional<Timestamp> ends_at) {
  put_json_object(out += R"("labels":)", labels);
  put_json_object(out += R"(,"annotations":)", alert.annotations);
  put_json_string(out += R"(,"startsAt":)", format_timestamp(alert.fired_at.value_or(Timestamp())));
  if (ends_at) put_json_string(out += R"(,"endsAt":)", format_timestamp(*ends_at));
  put_json_string(out += R"(,"generatorURL":)", rule.link);
}

}  // namespace

void put_json_object(std::string& out, const metrics::Labels& labels) {
  put_pairs(out, labels.list());
}

void put_json_object(std::string& out, const Texts& texts) { put_pairs(out, texts); }

std::vector<std::string> alertmanager_bodies(const GroupState& state, const Origin& origin,
                                             Timestamp valid_until) {
  const std::set<metrics::Labels> firing = firing_in(state);
  std::vector<std::string> bodies;
  for (const auto& [id, rule] : state.rules) {
    for (const Alert& alert : rule.alerts.all()) {
      if (!alert.fired_at || (alert.resolved_at && firing.contains(alert.labels))) continue;
      if (bodies.empty() || bodies.back().size() > usual_body_bytes) bodies.emplace_back();
      std::string& out = bodies.back();
      out += out.empty() ? "[{" : ",{";
      put_members(out, alert, outside_labels(alert, state, origin), rule,
                  alert.resolved_at.value_or(std::max(valid_until, *alert.fired_at)));
      out += '}';
    }
  }
  for (std::string& body : bodies) body += ']';
  return bodies;
}

std::vector<PayloadPtr> events_of_changes(const GroupState& state, const Origin& origin) {
  const std::set<metrics::Labels> firing = firing_in(state);
  std::vector<PayloadPtr> payloads;
  PayloadBuilder builder;
  for (const auto& [id, rule] : state.rules) {
    for (const Alert& alert : rule.alerts.all()) {
      if ((alert.resolved_at ? alert.resolved_at : alert.fired_at) != state.evaluated_at ||
          (alert.resolved_at && firing.contains(alert.labels)))
        continue;
      const metrics::Labels labels = outside_labels(alert, state, origin);
      std::string body = fmt::format(R"({{"status":"{}",)", alert.state());
      put_members(body, alert, labels, rule, alert.resolved_at);
      body += fmt::format(R"(,"fingerprint":"{:016x}")", checksum(labels.encoded()));
      put_json_string(body += R"(,"value":)", alert.value);
      put_json_string(body += R"(,"group":)", state.name);
      AttributeList attributes;
      attributes.add("status", alert.state());
      for (const auto& [name, value] : labels.list())
        attributes.add("labels." + std::string(name), value);
      if (state.tenant != default_tenant)
        attributes.add(tenant_attribute, std::string_view(state.tenant));
      builder.add({EventKind::log, state.evaluated_at, attributes.view(), body += '}'});
      if (builder.full()) payloads.push_back(builder.finish());
    }
  }
  if (!builder.empty()) payloads.push_back(builder.finish());
  return payloads;
}

}  // namespace weir::alerts
