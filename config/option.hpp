#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "config/setting.hpp"

namespace weir {

enum class PluginRole : uint8_t { server, gatherer, parser, filter, forwarder, fallbacker };

std::string_view name_of(PluginRole role);

/// Describes one key of the config, for validation, defaults and the manual.
struct Option {
  enum class Type : uint8_t { text, name, choice, address, count, size, duration, section, plugin };

  /// One value, a list of them, or a map from names that the user chooses.
  enum class Arity : uint8_t { one, list, map };

  /// A further check of a scalar's text.
  using Check = std::function<Result<>(std::string_view)>;

  std::string name;
  Type type = Type::text;
  std::string summary;
  Arity arity = Arity::one;
  bool required = false;
  std::optional<std::string> fallback;  ///< As a user would write it.
  uint64_t least = 0;                   ///< For a count, a size or a duration in nanoseconds.
  uint64_t most = UINT64_MAX;
  std::vector<std::string> choices;
  std::vector<Option> fields;  ///< Of a section; or those that all plugins of the role share.
  PluginRole role = PluginRole::filter;

  Check check;
  /// Printed as a variable that is not set, so that neither it nor a stand-in can be used.
  bool secret = false;

  [[nodiscard]] Option list() &&;
  [[nodiscard]] Option map() &&;
  [[nodiscard]] Option as_secret() &&;
};

inline constexpr struct Mandatory {
} mandatory;

/// What holds for a key that is left out: nothing (`{}`), `mandatory`, or a default.
using IfAbsent = std::variant<std::monostate, Mandatory, std::string>;

template <class T>
struct Bounds {
  T least{};
  std::optional<T> most;
};

struct OptionMaker {
  Option operator()(std::string name, std::string summary, IfAbsent absent = {},
                    Bounds<uint64_t> bounds = {}) const;

  Option::Type type;
};

inline constexpr OptionMaker name_option{Option::Type::name};
inline constexpr OptionMaker address_option{Option::Type::address};
inline constexpr OptionMaker count_option{Option::Type::count};
inline constexpr OptionMaker size_option{Option::Type::size};
Option text_option(std::string name, std::string summary, IfAbsent absent = {},
                   Option::Check check = {});
Option choice_option(std::string name, std::string summary, IfAbsent absent,
                     std::vector<std::string> choices);
/// `true` or `false`, and false unless given.
Option flag_option(std::string name, std::string summary);
Option duration_option(std::string name, std::string summary, IfAbsent absent = {},
                       Bounds<Duration> bounds = {});
Option section_option(std::string name, IfAbsent absent, std::vector<Option> fields);
Option plugin_option(std::string name, std::string summary, IfAbsent absent, PluginRole role,
                     std::vector<Option> shared = {});

/// The section `tls` of what connects, and of what listens. Ports differ in what `ca` means.
Option client_tls_option();
Option server_tls_option(
    Option ca = text_option(
        "ca", "Turns mutual TLS on: clients need a certificate from these authorities."));

/// What the config needs to know of a plugin.
struct PluginInfo {
  PluginRole role = PluginRole::filter;
  std::string name;
  std::string summary;
  std::vector<Option> options;

  /// A check across options, once each is valid alone.
  std::function<Result<>(const Setting&)> check;

  /// For a forwarder that wants large batches: its sender's default `max_size` and `max_wait`.
  std::optional<std::pair<uint64_t, Duration>> batch;
  /// A parser or a filter that has a memory or writes to streams, and so cannot be a sender's.
  bool before_queue = false;
  bool derives = false;              ///< A filter that can add an event for each that it gets.
  bool local = false;                ///< A forwarder whose events stay on the node.
  bool keeps_tenants_apart = false;  ///< A forwarder that gets tenants' events unasked.
  /// The kinds of event that a gatherer yields, a filter derives or a forwarder carries. Empty
  /// for a forwarder that carries any.
  std::vector<std::string> kinds;
  /// In place of `kinds`, where they depend on the options.
  std::function<std::vector<std::string>(const Setting&)> kinds_with;
  bool by_type = false;  ///< A forwarder that sends each kind and encoding in requests of its own.
  std::vector<std::string> servers;  ///< The types that a gatherer's `server` can have.
  std::string parser;                ///< One that a gatherer runs first, with its own options.
};

using PluginCatalog = std::vector<PluginInfo>;

/// The plugin of this role and name, which must be in the catalog.
const PluginInfo& info_of(const PluginCatalog& plugins, PluginRole role, std::string_view name);

}  // namespace weir
