#pragma once

#include "actors/plugins/common/plugin.hpp"
#include "messages/codecs/text/lines.hpp"

namespace weir {

/// How a gatherer's text is to be split, for its `encoding` and its first parser.
LineSplitter::Style line_style_of(const Setting& gatherer);

}  // namespace weir
