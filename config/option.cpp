#include "config/option.hpp"

#include <algorithm>
#include <array>

namespace weir {
namespace {

template <class T>
Option with(Option option, T Option::*member, T value) {
  option.*member = std::move(value);
  return option;
}

}  // namespace

std::string_view name_of(PluginRole role) {
  constexpr auto names = std::to_array<std::string_view>(
      {"server", "gatherer", "parser", "filter", "forwarder", "fallbacker"});
  return names.at(static_cast<size_t>(role));
}

Option Option::list() && { return with(std::move(*this), &Option::arity, Arity::list); }
Option Option::map() && { return with(std::move(*this), &Option::arity, Arity::map); }
Option Option::as_secret() && { return with(std::move(*this), &Option::secret, true); }

Option OptionMaker::operator()(std::string name, std::string summary, IfAbsent absent,
                               Bounds<uint64_t> bounds) const {
  Option option{std::move(name), type, std::move(summary)};
  option.required = std::holds_alternative<Mandatory>(absent);
  if (auto* fallback = std::get_if<std::string>(&absent)) option.fallback = std::move(*fallback);
  option.least = bounds.least;
  option.most = bounds.most.value_or(UINT64_MAX);
  return option;
}

Option text_option(std::string name, std::string summary, IfAbsent absent, Option::Check check) {
  return with(
      OptionMaker{Option::Type::text}(std::move(name), std::move(summary), std::move(absent)),
      &Option::check, std::move(check));
}

Option choice_option(std::string name, std::string summary, IfAbsent absent,
                     std::vector<std::string> choices) {
  return with(
      OptionMaker{Option::Type::choice}(std::move(name), std::move(summary), std::move(absent)),
      &Option::choices, std::move(choices));
}

Option flag_option(std::string name, std::string summary) {
  return choice_option(std::move(name), std::move(summary), "false", {"true", "false"});
}

Option duration_option(std::string name, std::string summary, IfAbsent absent,
                       Bounds<Duration> bounds) {
  return OptionMaker{Option::Type::duration}(
      std::move(name), std::move(summary), std::move(absent),
      {static_cast<uint64_t>(bounds.least.count()),
       static_cast<uint64_t>(bounds.most.value_or(Duration::max()).count())});
}

Option section_option(std::string name, IfAbsent absent, std::vector<Option> fields) {
  return with(OptionMaker{Option::Type::section}(std::move(name), "", std::move(absent)),
              &Option::fields, std::move(fields));
}

Option plugin_option(std::string name, std::string summary, IfAbsent absent, PluginRole role,
                     std::vector<Option> shared) {
  Option option =
      OptionMaker{Option::Type::plugin}(std::move(name), std::move(summary), std::move(absent));
  option.role = role;
  return with(std::move(option), &Option::fields, std::move(shared));
}

Option client_tls_option() {
  return section_option("tls", {},
                        {text_option("ca", "Authorities to trust; `tls: {}` trusts the system's."),
                         text_option("cert", "A certificate to show, for mutual TLS."),
                         text_option("key", "Its key.")});
}

Option server_tls_option(Option ca) {
  return section_option(
      "tls", {},
      {text_option("cert", "The certificate's PEM file, with any intermediates.", mandatory),
       text_option("key", "Its key's PEM file.", mandatory), std::move(ca)});
}

const PluginInfo& info_of(const PluginCatalog& plugins, PluginRole role, std::string_view name) {
  return *std::ranges::find_if(plugins, [&](const PluginInfo& plugin) {
    return plugin.role == role && plugin.name == name;
  });
}

}  // namespace weir
