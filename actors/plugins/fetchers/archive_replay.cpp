#include "actors/plugins/fetchers/archive_replay.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "messages/base/text.hpp"
#include "messages/codecs/json/json_reader.hpp"
#include "messages/protocols/packing.hpp"

namespace weir::archive {
namespace {

using Place = std::tuple<Timestamp, std::string, uint64_t>;

/// JSON can take six bytes for one, and base64 repeats them all.
constexpr uint64_t worst_growth = 8;

}  // namespace

Result<> Replay::restore(const std::vector<Checkpoint>& checkpoints) {
  if (checkpoints.empty()) return {};
  const auto place = unpack<Place>(checkpoints.front().value.value_or(""));
  if (!place)
    return fail(Code::damaged, "its stored place is damaged; another 'from' starts a new replay");
  minute_ = minute_of(std::get<0>(*place));
  std::tie(std::ignore, file_, lines_done_) = *place;
  under_way_ = true;
  return {};
}

void Replay::move_to(Minute minute) {
  if (minute == minute_) return;
  if (under_way_ && !finished()) {
    complaints_.push_back(
        {Code::not_found,
         fmt::format("{}: the minutes from {} to before {} are gone, with what was unread",
                     settings_.location, path_of(minute_), path_of(minute))});
  }
  minute_ = minute;
  file_.clear();
}

Result<bool> Replay::list_minute() {
  // A minute is complete once a later one exists.
  while (minutes_.size() < 2) {
    WEIR_LET(found, minutes_from(*store_, minutes_.empty() ? minute_ : minutes_.back() + 1min));
    if (found.empty() && minutes_.empty()) {
      WEIR_LET(newest, newest_minute(*store_));
      if (!newest) return fail(Code::not_found, "there is no archive there yet");
    }
    if (found.empty()) break;
    minutes_.insert(minutes_.end(), found.begin(), found.end());
  }
  if (!minutes_.empty()) move_to(minutes_.front());
  if (minutes_.size() < 2 || finished()) return false;
  WEIR_LET(names, store_->list(path_of(minute_)));
  if (names.empty()) {
    // A directory that is gone lists nothing too, and so does all of a disk that is not mounted.
    const std::filesystem::path path = path_of(minute_);
    WEIR_LET(siblings, store_->list(path.parent_path()));
    if (!contains(siblings, path.filename())) {
      minutes_.clear();
      return false;
    }
  }
  std::erase_if(names, [&](const std::string& name) { return name < file_ || !format_of(name); });
  std::ranges::sort(names);
  files_.emplace(names.begin(), names.end());
  return true;
}

Result<bool> Replay::open_next() {
  if (!files_) return list_minute();
  if (files_->empty()) {
    files_.reset();
    file_.clear();
    minutes_.pop_front();
    minute_ += 1min;
    under_way_ = true;
    return true;
  }
  if (std::exchange(file_, files_->front()) != files_->front()) lines_done_ = 0;
  WEIR_LET(bytes, store_->get(fmt::format("{}/{}", path_of(minute_), file_)));
  inflater_ = Inflater::of(format_of(file_).value(), std::move(bytes));
  files_->pop_front();
  unread_.clear();
  lines_seen_ = 0;
  return true;
}

void Replay::take_line(std::string_view line, PayloadBuilder& events, Timestamp wall) {
  if (++lines_seen_ <= lines_done_) return;
  lines_done_ = lines_seen_;
  if (line.empty()) return;
  const auto read = read_json_event(line, events);
  if (read) return;
  AttributeList flag;
  flag.add(unparsed_attribute, std::string_view(read.error().message));
  events.add({EventKind::log, wall, flag.view(), line});
}

Result<> Replay::read_lines(PayloadBuilder& events, Timestamp wall) {
  const size_t before = unread_.size();
  WEIR_LET(more, inflater_->read(unread_, Payload::target_bytes));
  if (!more) unread_.push_back('\n');
  size_t begin = 0;
  for (size_t end = unread_.find('\n', before); end != std::string::npos;
       begin = end + 1, end = unread_.find('\n', begin))
    take_line(std::string_view(unread_).substr(begin, end - begin), events, wall);
  unread_.erase(0, begin);
  if (!more) inflater_.reset();
  if (unread_.size() <= worst_growth * settings_.max_event_bytes) return {};
  return fail(Code::invalid, "line {} is over node.max_event_size", lines_seen_ + 1);
}

Source::Fetched Replay::fetch(Instant /*now*/, Timestamp wall) {
  if (finished()) return {};
  PayloadBuilder events;
  const auto more = inflater_ ? read_lines(events, wall).map([] { return true; }) : open_next();
  Fetched fetched{.more = more.value_or(false), .complaints = std::exchange(complaints_, {})};
  if (!more) {
    fetched.problem = more.error().within(
        file_.empty() ? settings_.location
                      : fmt::format("{}/{}/{}", settings_.location, path_of(minute_), file_));
    // It looks again, and so goes on once the file is mended or removed.
    inflater_.reset();
    files_.reset();
  }
  if (events.empty()) return fetched;
  fetched.events = events.finish();
  fetched.checkpoints = {{"place", pack(Place(minute_, file_, lines_done_))}};
  return fetched;
}

Details Replay::inspect() const {
  return {{"archive", settings_.location},
          {"state", finished() ? "finished"
                    : files_   ? "reading"
                               : "waiting for the minute to be complete"},
          {"minute", path_of(minute_)}};
}

}  // namespace weir::archive
