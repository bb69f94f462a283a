#include "sim/bench/log_lines.hpp"

#include <fmt/core.h>

#include "messages/base/text.hpp"
#include "messages/codecs/json/json.hpp"
#include "messages/logsql/words.hpp"

namespace weir::bench {

LogLines::LogLines(Sources sources, uint64_t count)
    : sources_(std::move(sources)),
      count_(count),
      first_ms_((std::chrono::system_clock::now() - 3000s).time_since_epoch() / 1ms) {}

std::string LogLines::next_body() {
  std::string body;
  for (const uint64_t end = std::min(made_ + 4000, count_); made_ < end; ++made_) {
    const auto& [service, lines] = random_.pick(sources_);
    std::string message = freshened(lines[made_ / sources_.size() % lines.size()], made_);
    if (made_ == count_ / 7) message.append(1, ' ').append(needle);
    if (made_ % lines_a_trace == 0)
      trace_ = fmt::format("{:016x}{:016x}", random_.below(UINT64_MAX), random_.below(UINT64_MAX));
    if (made_ == count_ / 3) trace_id = trace_;
    const bool is_error = random_.one_in(50);
    if (is_error) ++errors_by_service[service];
    if (message.find("failed") != std::string::npos &&
        contains(logsql::words_in(message), "failed"))
      ++with_word;
    if (message.find("onnect") != std::string::npos) ++with_piece;
    const uint64_t host = random_.below(5);
    body += fmt::format(
        R"({{"time":{0},"service":"{1}","level":"{2}","host":"{1}-{3}","trace_id":"{4}","took_ms":{5},"message":)",
        first_ms_ + made_ * 2'900'000 / count_, service, is_error ? "error" : "info", host, trace_,
        random_.below(900));
    put_json_string(body, message);
    body += "}\n";
  }
  bytes += body.size();
  return body;
}

}  // namespace weir::bench
