#pragma once

#include "config/import/foreign_config.hpp"

/// Weir's counterparts of Fluent Bit's plugins. What has none is left out, and gives null.
namespace weir::importing::fluent_bit {

/// It adds to `servers` those that the gatherer names.
YAML::Node gatherer_of(const Block& input, const Block& parsers, YAML::Node servers);
/// Adds the parsers and filters that do the filter's work. `when` limits them, unless it is empty.
void add_filter(const Block& filter, const Block& parsers, const std::string& when,
                YAML::Node gatherer);
/// It may add a filter to the sender.
YAML::Node forwarder_of(const Block& output, const YAML::Node& gatherer, const YAML::Node& sender);

/// Adds the parsers that do the work of the one called `name`, on the attribute `from` if it is
/// given.
void add_parser(const Block& name, const Block& parsers, const std::string& from,
                YAML::Node gatherer);
void add_multiline_parsers(const Block& names, YAML::Node gatherer);
/// The expression for a key of a record, or for `$a['b']`.
std::string field_of(const std::string& key, const YAML::Node& gatherer);
/// A tag's pattern has only `*`. A path's has also `?` and sets in brackets.
enum class Wildcards : uint8_t { of_tags, of_paths };
/// The test that a field fits a pattern.
std::string matching(const std::string& field, const std::string& pattern, Wildcards kind);
/// `HOST:PORT`, with an IPv6 address in brackets.
std::string address_of(const std::string& host, const std::string& port);
/// A text in an expression.
std::string literal_of(std::string_view text);

}  // namespace weir::importing::fluent_bit
