#include "sim/bench/corpus.hpp"

#include <fmt/core.h>

#include <array>
#include <filesystem>

#include "messages/base/text.hpp"
#include "messages/codecs/json/json.hpp"
#include "sim/bench/harness.hpp"
#include "sim/simulator/seeded_random.hpp"

namespace weir::bench {
namespace {

std::vector<std::string> invent_lines() {
  constexpr std::array levels{"INFO", "INFO", "INFO", "INFO", "DEBUG", "WARN", "ERROR"};
  constexpr std::array paths{"/api/cart", "/api/orders", "/api/search", "/healthz",
                             "/static/app.js"};
  constexpr std::array statuses{200, 200, 200, 200, 201, 304, 404, 500};
  sim::SeededRandom random(1);
  Timestamp time = must(parse_timestamp("2026-01-01T00:00:00Z"));
  std::vector<std::string> lines(20'000);
  for (std::string& line : lines) {
    time += random.below(20) * 1ms;
    const std::array numbers{random.below(16), random.below(250), random.below(400),
                             random.below(20'000)};
    line = fmt::format("{} {} [worker-{}] shop.http.AccessLog", format_timestamp(time),
                       random.pick(levels), numbers[0]);
    line += fmt::format(" client=10.0.4.{} method=GET path={}", numbers[1], random.pick(paths));
    line += fmt::format(" status={} duration_ms={} bytes={}", random.pick(statuses), numbers[2],
                        numbers[3]);
  }
  return lines;
}

}  // namespace

Sources read_sources(const std::string& directory) {
  if (directory.empty()) return {{"shop", invent_lines()}};
  Sources sources;
  for (const auto& file : std::filesystem::directory_iterator(directory)) {
    if (file.path().extension() != ".log") continue;
    Source source{to_lower(split(file.path().stem().string(), '_').front())};
    for (const std::string& line : split(must(read_file(file.path(), 1 * gib)), '\n')) {
      if (!trim(line).empty()) source.lines.emplace_back(trim(line));
    }
    if (!source.lines.empty()) sources.push_back(std::move(source));
  }
  if (sources.empty()) throw std::runtime_error(directory + " has no .log file with lines");
  std::ranges::sort(sources, {}, &Source::name);
  return sources;
}

std::string freshened(std::string line, uint64_t salt) {
  const auto each_run = [&](const char* alphabet, size_t shortest, auto change) {
    for (size_t at = 0, end = 0; (at = line.find_first_of(alphabet, end)) != std::string::npos;) {
      end = std::min(line.find_first_not_of(alphabet, at), line.size());
      if (end - at >= shortest) change(std::string_view(&line[at], end - at), &line[end]);
    }
  };
  each_run("0123456789abcdef", 8, [&](std::string_view id, char* end) {
    if (std::ranges::all_of(id, is_digit)) return;
    uint64_t state = checksum(id, salt);
    std::generate(end - id.size(), end,
                  [&] { return "0123456789abcdef"[(state = checksum("", state)) % 16]; });
  });
  each_run("0123456789", 3, [&](std::string_view number, char* end) {
    fmt::format_to(end - 3, "{:03}", checksum(number, salt) % 1000);
  });
  return line;
}

std::string make_corpus(const Sources& sources, uint64_t count) {
  std::vector<std::string> lines;
  for (const Source& source : sources)
    lines.insert(lines.end(), source.lines.begin(), source.lines.end());
  std::string text;
  for (uint64_t i = 0; i < count; ++i)
    text += fmt::format("e{:08} {}\n", i, freshened(lines[i % lines.size()], i / lines.size()));
  return text;
}

std::string as_json_lines(std::string_view corpus) {
  std::string lines;
  for (size_t end = 0, n = 0; (end = corpus.find('\n')) != std::string_view::npos;
       corpus.remove_prefix(end + 1), ++n) {
    lines += fmt::format(
        R"({{"time":"2026-01-31T12:{:02}:{:02}.{:03}Z","level":"{}","service":"shop-{}",)"
        R"("http":{{"method":"GET","status":{}}},"took_ms":{},"message":)",
        n / 60'000 % 60, n / 1000 % 60, n % 1000, n % 20 == 19 ? "warn" : "info", n % 7,
        n % 50 == 0 ? 500 : 200, n * 7919 % 400);
    put_json_string(lines, corpus.substr(0, end));
    lines += "}\n";
  }
  return lines;
}

}  // namespace weir::bench
