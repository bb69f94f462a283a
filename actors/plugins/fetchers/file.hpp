#pragma once

#include "actors/ingest/fetcher.hpp"
#include "actors/plugins/common/plugin.hpp"
#include "messages/codecs/text/lines.hpp"

namespace weir {

/// How a gatherer's text is to be split, for its `encoding` and its first parser.
LineSplitter::Style line_style_of(const Setting& gatherer);

/// What `tail_files` reads of its gatherer.
std::vector<Option> tailing_options();
using SourceWrapper = std::function<std::unique_ptr<Source>(std::unique_ptr<Source>)>;
Result<ActorSpec> tail_files(const std::vector<std::string>& patterns, const GathererPlan& plan,
                             Wiring& wiring, const SourceWrapper& wrap);

}  // namespace weir
