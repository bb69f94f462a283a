#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weir {

/// Percent-encodes all but unreserved characters and those in `keep`.
std::string url_encoded(std::string_view text, std::string_view keep = "");
/// `+` is a space in a query or a form, but not in a path.
/// A percent sign that starts no escape stands for itself.
std::string url_decoded(std::string_view text, bool plus_is_space = false);

/// The names and values of a query or a form, in order.
std::vector<std::pair<std::string, std::string>> parameters_of(std::string_view query);

}  // namespace weir
