#pragma once

#include <optional>
#include <string>
#include <string_view>

/// Bytes as text.
namespace weir {

std::string to_hex(std::string_view bytes);
/// `out` has room for two digits a byte.
void write_hex(std::string_view bytes, char* out);
std::optional<std::string> from_hex(std::string_view text);

std::string to_base64(std::string_view bytes);
/// Takes either alphabet, with or without padding.
std::optional<std::string> from_base64(std::string_view text);

}  // namespace weir
