#include <fmt/core.h>

#include <condition_variable>

#include "actors/cluster/stream_reader.hpp"
#include "messages/base/lookup.hpp"
#include "messages/base/text.hpp"
#include "messages/codecs/json/json.hpp"
#include "messages/codecs/native.hpp"
#include "messages/codecs/text/binary_text.hpp"
#include "nodes/admin/commands.hpp"

namespace weir::admin {
namespace {

constexpr uint64_t largest_tail_bytes = 4 * mib;
constexpr size_t longest_tailed_body = 64 * kib;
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

struct TailPage {
  std::map<Id, Position> next;
  std::vector<std::pair<Timestamp, std::string>> events;
  uint64_t bytes = 0;
  uint64_t skipped = 0;
  bool resumed = false;  ///< Else what has expired was never the caller's to miss.

  void add(const Position& place, const Event& stored) {
    const native::Plain plain(stored);
    Event event = plain.event();
    std::string json = fmt::format(R"({{"partition":{},"offset":{},"size":{},)", place.partition,
                                   place.offset, event.body.size());
    event.body = shortened(event.body, longest_tailed_body);
    put_json_members(json, event);
    bytes += json.size();
    events.emplace_back(event.time, json + '}');
  }

  void add(const Chunk& chunk) {
    Position at = chunk.from;
    for (const Entry& entry : chunk.entries) {
      const uint64_t first = std::max(entry.first, chunk.from.offset);
      const uint64_t end = std::min(entry.end, chunk.end());
      const PayloadPtr payload = entry.batch ? entry.inflate().value_or(nullptr) : nullptr;
      if (!payload) {
        if (resumed || entry.batch || entry.gap == GapCause::damaged) skipped += end - first;
        continue;
      }
      payload->for_each(static_cast<uint32_t>(first - entry.first),
                        static_cast<uint32_t>(end - entry.first),
                        [&](uint32_t index, const Event& event) {
                          at.offset = entry.first + index;
                          if (bytes < largest_tail_bytes) {
                            add(at, event);
                          } else {
                            ++skipped;
                          }
                        });
    }
    at.offset = chunk.end();
    next[at.log] = at;
  }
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
  TailPage page{.resumed = request.after.has_value()};
  for (const Position& known : request.after.value_or(std::vector<Position>()))
    page.next[known.log] = known;
  for (const Position& tail : tails) {
    Position& from = page.next.try_emplace(tail.log, Position{.log = tail.log}).first->second;
    const uint64_t first = tail.offset - std::min(tail.offset, request.limit);
    if (from.offset > first) continue;
    if (request.after) page.skipped += first - from.offset;
    from = {tail.partition, tail.log, tail.epoch, first};
  }
  plan.known = values_of(page.next);
  BlockingReader reader(runtime, streams, plan);
  WEIR_TRY(reader.open());
  const StreamReader::Demand demand{1 * mib, request.limit, plan.now};
  auto chunk = reader.next(demand);
  for (; chunk && *chunk; chunk = reader.next(demand)) page.add(chunk->value());

  std::ranges::stable_sort(page.events, {}, [](const auto& event) { return event.first; });
  std::vector<Fact> events;
  for (auto& [time, json] : page.events) events.push_back({std::move(json)});
  const Row all = Row()
                      .add("events", Fact::list(events))
                      .add("skipped", Fact::count(page.skipped))
                      .add("next", Fact::of(to_hex(pack(values_of(page.next)))));
  return Answer{.json = all.fact().json, .warning = chunk ? "" : chunk.error().message};
}

}  // namespace weir::admin
