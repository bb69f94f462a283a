#include <fmt/core.h>

#include <condition_variable>
#include <deque>

#include "actors/cluster/stream_reader.hpp"
#include "messages/base/lookup.hpp"
#include "messages/base/text.hpp"
#include "messages/codecs/json/json.hpp"
#include "messages/codecs/native.hpp"
#include "messages/codecs/text/binary_text.hpp"
#include "messages/logsql/words.hpp"
#include "nodes/admin/commands.hpp"

namespace weir::admin {
namespace {

constexpr uint64_t largest_tail_bytes = 4 * mib;
constexpr size_t longest_tailed_body = 64 * kib;
constexpr uint64_t most_searched_events = 100'000;  ///< Of each partition, for a text.
constexpr Duration tail_timeout = 10s;

/// A stream's reader that runs on the calling thread, while that waits for its answers.
class BlockingReader {
 public:
  BlockingReader(const Runtime& runtime, const StreamAccess& streams, StreamReader::Plan plan)
      : reader_(streams, std::move(plan), runtime.memory().delivery, [inbox = inbox_](Task task) {
          const std::lock_guard lock(inbox->mutex);
          if (inbox->open) inbox->tasks.push_back(std::move(task));
          inbox->changed.notify_one();
        }) {}
  BlockingReader(const BlockingReader&) = delete;
  BlockingReader& operator=(const BlockingReader&) = delete;

  ~BlockingReader() {
    std::vector<Task> dropped;
    const std::lock_guard lock(inbox_->mutex);
    inbox_->open = false;
    dropped.swap(inbox_->tasks);
  }

  Result<std::vector<Position>> open() {
    return wait<std::vector<Position>>([&](auto done) { reader_.open(std::move(done)); });
  }

  Result<std::optional<Chunk>> next(StreamReader::Demand demand) {
    return wait<std::optional<Chunk>>([&](auto done) { reader_.next(demand, std::move(done)); });
  }

 private:
  struct Inbox {
    std::mutex mutex;
    std::condition_variable changed;
    std::vector<Task> tasks;
    bool open = true;
  };

  template <class T, class Sender>
  Result<T> wait(Sender send) {
    if (std::chrono::steady_clock::now() > deadline_)
      return fail(Code::unavailable, "not all was read in " + format_duration(tail_timeout));
    const auto outcome = std::make_shared<std::optional<Result<T>>>();
    send(Reply<T>([outcome](Result<T> answer) { *outcome = std::move(answer); }));
    while (!*outcome) {
      std::unique_lock lock(inbox_->mutex);
      if (!inbox_->changed.wait_until(lock, deadline_, [&] { return !inbox_->tasks.empty(); }))
        return fail(Code::unavailable, "no answer in " + format_duration(tail_timeout));
      std::vector<Task> tasks = std::exchange(inbox_->tasks, {});
      lock.unlock();
      for (Task& task : tasks) task();
    }
    return std::move(**outcome);
  }

  const Instant deadline_ = std::chrono::steady_clock::now() + tail_timeout;
  std::shared_ptr<Inbox> inbox_ = std::make_shared<Inbox>();
  StreamReader reader_;
};

/// The newest events of each log that have the text.
class TailPage {
 public:
  /// `tails` are the ends of the logs that there are.
  TailPage(const TailRequest& request, const std::vector<Position>& tails)
      : request_(request), text_(logsql::folded(request.text)) {
    for (const Position& known : request.after.value_or(std::vector<Position>()))
      next_[known.log] = known;
    for (const Position& tail : tails) begin(tail);
  }

  [[nodiscard]] std::vector<Position> next() const { return values_of(next_); }

  [[nodiscard]] bool is_whole() const {
    return request_.before && std::ranges::all_of(logs_, [&](const auto& entry) {
             return next_.at(entry.first).offset >= entry.second.end;
           });
  }

  void add(const Chunk& chunk) {
    Position at = chunk.from;
    Log& log = logs_[at.log];
    const uint64_t last = request_.before ? std::min(chunk.end(), log.end) : chunk.end();
    for (const Entry& entry : chunk.entries) {
      const uint64_t first = std::max(entry.first, chunk.from.offset);
      const uint64_t end = std::min(entry.end, last);
      if (first >= end) continue;
      const PayloadPtr payload = entry.batch ? entry.inflate().value_or(nullptr) : nullptr;
      if (!payload) {
        // What expired before a first look was never the caller's to miss.
        const bool was_known = request_.after || request_.before;
        if (was_known || entry.batch || entry.gap == GapCause::damaged) skipped_ += end - first;
        continue;
      }
      payload->for_each(static_cast<uint32_t>(first - entry.first),
                        static_cast<uint32_t>(end - entry.first),
                        [&](uint32_t index, const Event& event) {
                          at.offset = entry.first + index;
                          add(log, at, event);
                        });
    }
    at.offset = last;
    next_[at.log] = at;
  }

  [[nodiscard]] Row finish() {
    std::vector<Tailed> all;
    for (auto& [id, log] : logs_) std::ranges::move(log.events, std::back_inserter(all));
    std::ranges::stable_sort(all, {}, &Tailed::time);
    std::vector<Fact> events;
    for (Tailed& event : all) events.push_back({std::move(event.json)});
    return Row().add("events", Fact::list(events)).add("skipped", Fact::count(skipped_));
  }

 private:
  struct Tailed {
    Timestamp time;
    std::string json;
  };

  struct Log {
    uint64_t end = 0;  ///< It counts only with `before`.
    std::deque<Tailed> events;
    uint64_t bytes = 0;
  };

  void begin(const Position& tail) {
    uint64_t& end = logs_[tail.log].end = request_.before ? 0 : tail.offset;
    for (const Position& stop : request_.before.value_or(std::vector<Position>())) {
      if (stop.log == tail.log) end = std::min(stop.offset, tail.offset);
    }
    const uint64_t reach = text_.empty() ? request_.limit : most_searched_events;
    const uint64_t first = end - std::min(end, reach);
    const auto [from, is_new] = next_.try_emplace(tail.log, Position{.log = tail.log});
    if (from->second.offset > first || (request_.before && !is_new)) return;
    if (request_.after) skipped_ += first - from->second.offset;
    from->second = {tail.partition, tail.log, tail.epoch, first};
  }

  void add(Log& log, const Position& place, const Event& stored) {
    const native::Plain plain(stored);
    Event event = plain.event();
    if (!text_.empty() && logsql::folded(event.body).find(text_) == std::string::npos) return;
    std::string json = fmt::format(R"({{"partition":{},"offset":{},"size":{},)", place.partition,
                                   place.offset, event.body.size());
    event.body = shortened(event.body, longest_tailed_body);
    put_json_members(json, event);
    const size_t bytes = log.events.emplace_back(Tailed{event.time, json + '}'}).json.size();
    log.bytes += bytes;
    bytes_ += bytes;
    if (log.events.size() > request_.limit) drop_oldest(log, request_.after.has_value());
    const auto bytes_of = [](const auto& entry) { return entry.second.bytes; };
    while (bytes_ > largest_tail_bytes)
      drop_oldest(std::ranges::max_element(logs_, {}, bytes_of)->second, true);
  }

  void drop_oldest(Log& log, bool is_missed) {
    skipped_ += is_missed ? 1 : 0;
    log.bytes -= log.events.front().json.size();
    bytes_ -= log.events.front().json.size();
    log.events.pop_front();
  }

  const TailRequest& request_;
  std::string text_;
  std::map<Id, Position> next_;
  std::map<Id, Log> logs_;
  uint64_t bytes_ = 0;
  uint64_t skipped_ = 0;
};

}  // namespace

Result<Answer> read_tail(const Runtime& runtime, const StreamAccess& streams,
                         const TailRequest& request) {
  StreamReader::Plan plan{.stream = request.stream,
                          .start = Start{.at = Start::At::latest},
                          .follow = false,
                          .now = runtime.wall(),
                          .tier = request.tier};
  WEIR_LET(tails, BlockingReader(runtime, streams, plan).open());
  TailPage page(request, tails);
  plan.known = page.next();
  BlockingReader reader(runtime, streams, plan);
  WEIR_TRY(reader.open());
  const StreamReader::Demand demand{1 * mib, request.text.empty() ? request.limit : UINT64_MAX,
                                    plan.now};
  auto chunk = reader.next(demand);
  for (; chunk && *chunk; chunk = reader.next(demand)) {
    page.add(chunk->value());
    if (page.is_whole()) break;
  }
  const Row all = page.finish()
                      .add("from", Fact::of(to_hex(pack(plan.known))))
                      .add("next", Fact::of(to_hex(pack(page.next()))));
  return Answer{.json = all.fact().json, .warning = chunk ? "" : chunk.error().message};
}

}  // namespace weir::admin
