#pragma once

#include "actors/pipe/forwarder.hpp"
#include "config/option.hpp"
#include "messages/protocols/ref.hpp"

/// What the forwarders that write one event a line have in common.
namespace weir {

Option line_format_option();

/// Appends an event's plain form and a newline.
void put_line(std::string& out, const Event& event, bool json);

/// A forwarder that formats events as `options` say, and hands them to `client`.
ForwarderFactory line_forwarder(const Setting& options, const Ref<protocol::LineClient>& client);

}  // namespace weir
