#include "actors/runtime/cell.hpp"

#include <algorithm>

namespace weir {

bool is_within(std::string_view path, std::string_view ancestor) {
  return ancestor == "/" || path == ancestor ||
         (path.starts_with(ancestor) && path[ancestor.size()] == '/');
}

ActorStatus Cell::status() const {
  ActorStatus status = probe_.status();
  if (paused() && status.state == ActorState::running) status.state = ActorState::paused;
  return status;
}

void Cell::post(Letter letter) {
  if (const auto running = process()) running->post(std::move(letter));
}

void Cell::post_control(Letter letter) {
  if (const auto running = process()) running->post_control(std::move(letter));
}

void Cell::set_paused(bool paused) {
  paused_ = paused;
  // Any letter makes the actor look at those that it has kept.
  post_control([](Recipient& /*actor*/) {});
}

void Cell::offload(BlockingPool& pool, Task job) {
  std::unique_lock lock(mutex_);
  const WorkQueue& work = work_ ? *work_ : work_.emplace(pool);
  lock.unlock();
  // The job keeps the cell, and so its queue, for an actor that a reload takes away and puts back.
  work.post([self = shared_from_this(), job = std::move(job)]() mutable { job(); });
}

std::shared_ptr<Process> Cell::process() const {
  const std::lock_guard lock(mutex_);
  return process_;
}

void Cell::occupy(std::shared_ptr<Process> process) {
  const std::lock_guard lock(mutex_);
  process_.swap(process);
}

void Cell::vacate(const Process& process) {
  std::shared_ptr<Process> released;  // After the lock, since an actor may end with it.
  const std::lock_guard lock(mutex_);
  if (process_.get() == &process) released.swap(process_);
}

std::shared_ptr<Cell> Directory::at(const std::string& path) {
  const std::lock_guard lock(mutex_);
  auto cell = known_[path].lock();
  if (!cell) known_[path] = cell = std::make_shared<Cell>(path, clock_);
  return cell;
}

std::shared_ptr<Cell> Directory::enlist(const std::string& path) {
  auto cell = at(path);
  const std::lock_guard lock(mutex_);
  return listed_[path] = cell;
}

void Directory::delist(const std::string& path) {
  const auto cells = below(path);
  const std::lock_guard lock(mutex_);
  for (const auto& cell : cells) listed_.erase(cell->path());
  std::erase_if(known_, [](const auto& entry) { return entry.second.expired(); });
}

std::shared_ptr<Cell> Directory::find(const std::string& path) const {
  const std::lock_guard lock(mutex_);
  const auto found = listed_.find(path);
  return found == listed_.end() ? nullptr : found->second;
}

std::vector<std::shared_ptr<Cell>> Directory::below(std::string_view path) const {
  const std::lock_guard lock(mutex_);
  std::vector<std::shared_ptr<Cell>> cells;
  for (auto at = listed_.lower_bound(std::string(path));
       at != listed_.end() && at->first.starts_with(path); ++at) {
    if (is_within(at->first, path)) cells.push_back(at->second);
  }
  return cells;
}

std::vector<ActorStatus> Directory::statuses() const {
  std::vector<ActorStatus> all;
  for (const auto& cell : below("/")) all.push_back(cell->status());
  std::stable_sort(all.begin(), all.end(),
                   [](const auto& left, const auto& right) { return left.place < right.place; });
  return all;
}

}  // namespace weir
