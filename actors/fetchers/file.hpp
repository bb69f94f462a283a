#pragma once

#include "actors/plugin.hpp"
#include "messages/codecs/lines.hpp"

namespace weir {

Plugin file_gatherer();

/// How a gatherer's text is to be split, for its `encoding` and its first parser.
LineSplitter::Style line_style_of(const Setting& gatherer);

}  // namespace weir
