#include "actors/plugins/forwarders/lines.hpp"

#include "messages/codecs/json/json.hpp"
#include "messages/codecs/native.hpp"
#include "messages/codecs/raw.hpp"

namespace weir {
namespace {

class LineForwarder final : public Forwarder {
 public:
  LineForwarder(bool json, Ref<protocol::LineClient> client)
      : json_(json), client_(std::move(client)) {}

  void send(const Delivery& delivery, const Attempt& attempt, Reply<> done) override {
    Lines lines;
    for (const Slice& slice : delivery) {
      if (json_ || native::has_any(*slice.events)) {
        const auto text = std::make_shared<std::string>();
        text->reserve(2 * slice.events->bytes().size() * slice.count() / slice.events->count());
        for_each_event({slice}, [&](const Event& event) { put_line(*text, event, json_); });
        lines.blocks.emplace_back(*text);
        lines.owners.push_back(text);
      } else {
        lines.blocks.push_back(slice.events->lines(slice.begin, slice.end));
        lines.owners.push_back(slice.events);
      }
      lines.count += slice.count();
      lines.bytes += lines.blocks.back().size();
    }
    client_.tell(&protocol::LineClient::write, std::move(lines), attempt, std::move(done));
  }

 private:
  bool json_;
  Ref<protocol::LineClient> client_;
};

}  // namespace

void put_line(std::string& out, const Event& event, bool json) {
  if (!json) put_raw(out, event);
  if (json) put_json_members(out += '{', native::Plain(event).event());
  out += json ? "}\n" : "\n";
}

Option line_format_option() {
  return choice_option(
      "format",
      "`raw` is the body and a newline, or for an OTLP metric Prometheus's lines; `json` "
      "is an object a line, with time, kind and attributes.",
      "raw", {"raw", "json"});
}

ForwarderFactory line_forwarder(const Setting& options, const Ref<protocol::LineClient>& client) {
  return forwarder_of<LineForwarder>(options["format"].text == "json", client);
}

}  // namespace weir
