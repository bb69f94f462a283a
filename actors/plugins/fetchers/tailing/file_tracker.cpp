#include "actors/plugins/fetchers/tailing/file_tracker.hpp"

#include <algorithm>

#include "messages/base/text.hpp"
#include "messages/protocols/packing.hpp"

namespace weir {
namespace {

constexpr const char* began_key = "began";
using Began = std::tuple<std::string, Timestamp>;

constexpr size_t most_past_outputs = 1024;

}  // namespace

Result<> FileTracker::restore(const std::vector<Checkpoint>& checkpoints) {
  std::map<uint64_t, TailedFile> stored;
  for (const Checkpoint& checkpoint : checkpoints) {
    const std::string bytes = checkpoint.value.value_or("");
    const Error damaged{Code::damaged,
                        "a stored offset is damaged; under a new name the pipe reads all anew"};
    if (checkpoint.key == began_key) {
      const auto began = unpack<Began>(bytes);
      if (!began) return fail(damaged);
      std::tie(began_with_, began_at_) = *began;
    } else if (const auto number = parse_count(checkpoint.key)) {
      auto file = TailedFile::decode(bytes);
      if (!file) return fail(damaged);
      stored.emplace(*number, std::move(*file));
    }
  }
  for (auto& [number, file] : stored) {
    next_number_ = number;
    if (file.lineage.serial == 0) file.lineage.serial = number + 1;
    Tracked& tracked = add(std::move(file));
    if (tracked.file.dormant) tracked.place = Place::missing;
  }
  changed_.clear();
  most_dormant_ = std::max<size_t>(most_dormant_, std::ranges::count_if(files_, [](auto& one) {
                                     return one.second.file.dormant;
                                   }));
  return {};
}

std::vector<Checkpoint> FileTracker::take_checkpoints() {
  std::vector<Checkpoint> checkpoints;
  if (std::exchange(began_changed_, false))
    checkpoints.push_back({began_key, pack(Began(began_with_, began_at_))});
  for (const uint64_t number : std::exchange(changed_, {})) {
    const auto found = files_.find(number);
    checkpoints.push_back({std::to_string(number)});
    if (found != files_.end()) checkpoints.back().value = found->second.file.encode();
  }
  return checkpoints;
}

bool FileTracker::begin(Timestamp now) {
  const std::string patterns = pack(std::tuple(settings_.patterns, settings_.excluded));
  if (std::exchange(began_with_, patterns) == patterns) return false;
  began_at_ = now;
  return began_changed_ = true;
}

FileTracker::Tracked& FileTracker::add(TailedFile file) {
  const uint64_t number = next_number_++;
  Tracked& tracked = files_.emplace(number, Tracked{number, std::move(file)}).first->second;
  Family& family = families_[tracked.file.lineage.origin];
  family.members.push_back(&tracked);
  family.horizon = std::max(family.horizon, tracked.file.lineage.horizon);
  changed_.insert(number);
  return tracked;
}

void FileTracker::forget(Tracked& tracked) {
  const uint64_t number = tracked.number;
  std::erase(families_.at(tracked.file.lineage.origin).members, &tracked);
  changed_.insert(number);
  open_.erase(number);
  files_.erase(number);
}

FileTracker::Family& FileTracker::rename_family(const std::string& origin,
                                                const std::string& path) {
  auto entry = families_.extract(origin);
  entry.key() = path;
  for (Tracked* member : entry.mapped().members) {
    member->file.change_origin(path);
    member->searches = 0;
    changed_.insert(member->number);
  }
  return families_.insert(std::move(entry)).position->second;
}

/// It remembers as many as it has ever followed at once, so that a whole folder can come back.
void FileTracker::forget_oldest_dormant() {
  std::vector<Tracked*> dormant;
  for (auto& [number, tracked] : files_) {
    if (tracked.file.dormant) dormant.push_back(&tracked);
  }
  most_dormant_ = std::max(most_dormant_, files_.size() - dormant.size());
  if (dormant.size() <= most_dormant_) return;
  std::ranges::stable_sort(dormant, {}, &Tracked::left_at);
  for (size_t i = most_dormant_; i < dormant.size(); ++i) forget(*dormant[i - most_dormant_]);
}

void FileTracker::record_use(Tracked& tracked, bool changed) {
  if (changed) changed_.insert(tracked.number);
  TailedFile& file = tracked.file;
  // A compressed file would have to be inflated from its start again; few are read at once.
  const bool keep = file.compressed()
                        ? !file.finished()
                        : open_.contains(tracked.number) || open_.size() < settings_.max_files;
  if (!keep || tracked.place == Place::missing) file.close();
  if (file.is_open()) {
    open_.insert(tracked.number);
  } else {
    open_.erase(tracked.number);
  }
}

std::set<FileIdentity> FileTracker::outputs_at(const std::set<std::string>& paths) {
  std::set<FileIdentity> outputs(past_outputs_.begin(), past_outputs_.end());
  for (const std::string& path : paths) {
    const auto facts = examine(path);
    // Without a birth time, a recycled inode would pass for the old output.
    if (!facts || !outputs.insert(facts->identity).second || facts->identity.born_ns == 0) continue;
    past_outputs_.push_back(facts->identity);
    if (past_outputs_.size() > most_past_outputs + paths.size()) past_outputs_.pop_front();
  }
  return outputs;
}

}  // namespace weir
