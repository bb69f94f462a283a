#include "actors/io/reactor.hpp"

#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <utility>

#include "messages/base/log.hpp"

namespace weir {
namespace {

constexpr std::array<uint32_t, 2> epoll_flags{EPOLLIN, EPOLLOUT};

uint32_t awaited_once(const std::array<Task, 2>& waits) {
  return (waits[0] ? epoll_flags[0] : 0) | (waits[1] ? epoll_flags[1] : 0) | EPOLLONESHOT;
}

void run_guarded(Task task) {
  try {
    if (task) task();
  } catch (const std::exception& exception) {
    log::error("a task of the socket loop failed: {}", exception.what());
  }
}

}  // namespace

Reactor::Reactor(size_t threads)
    : poller_(::epoll_create1(EPOLL_CLOEXEC)),
      clock_(::timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)),
      stop_signal_(::eventfd(0, EFD_CLOEXEC)) {
  // The clock wakes one thread each time that it is set, and the stop wakes all.
  require(watch(EPOLL_CTL_ADD, clock_.get(), EPOLLIN | EPOLLET) &&
              watch(EPOLL_CTL_ADD, stop_signal_.get(), EPOLLIN),
          "the kernel makes a socket loop");
  while (threads_.size() < threads) threads_.emplace_back([this] { run(); });
}

Reactor::~Reactor() {
  ::eventfd_write(stop_signal_.get(), 1);
  for (std::thread& thread : threads_) thread.join();
  // One by one, since what a task holds may call back as it is destroyed.
  while (!sockets_.empty() || !timers_.empty()) {
    if (!sockets_.empty()) std::ignore = sockets_.extract(sockets_.begin());
    if (!timers_.empty()) std::ignore = timers_.extract(timers_.begin());
  }
}

bool Reactor::watch(int operation, int descriptor, uint32_t events) const {
  epoll_event wanted{events, {.fd = descriptor}};
  return ::epoll_ctl(poller_.get(), operation, descriptor, &wanted) == 0;
}

void Reactor::when(Event event, int socket, Task task) {
  const auto slot = static_cast<size_t>(event);
  Waits replaced;  // Destroyed after the lock.
  const std::lock_guard lock(sockets_mutex_);
  Waits& waits = sockets_[socket];
  replaced.at(slot) = std::exchange(waits.at(slot), std::move(task));
  if (watch(EPOLL_CTL_MOD, socket, awaited_once(waits))) return;
  // It is new, so the other task is of a closed socket that had its number.
  replaced.at(1 - slot) = std::exchange(waits.at(1 - slot), {});
  require(watch(EPOLL_CTL_ADD, socket, awaited_once(waits)), "the kernel watches a socket");
}

void Reactor::forget(int socket) {
  Waits dropped;  // Destroyed after the lock.
  const std::lock_guard lock(sockets_mutex_);
  if (auto found = sockets_.extract(socket)) dropped = std::move(found.mapped());
  watch(EPOLL_CTL_DEL, socket, 0);
}

Reactor::Waits Reactor::take_ready(int socket, uint32_t events) {
  Waits ready;
  const std::lock_guard lock(sockets_mutex_);
  const auto found = sockets_.find(socket);
  if (found == sockets_.end()) return ready;
  Waits& waits = found->second;
  for (size_t slot = 0; slot < waits.size(); ++slot) {
    if ((events & (epoll_flags.at(slot) | EPOLLERR | EPOLLHUP)) != 0)
      std::swap(ready.at(slot), waits.at(slot));
  }
  if (waits[0] || waits[1]) watch(EPOLL_CTL_MOD, socket, awaited_once(waits));
  return ready;
}

void Reactor::post(Task task) { schedule(Instant::clock::now(), std::move(task)); }

void Reactor::Timer::set(Duration delay, Task task) {
  cancel();
  key_ = reactor_.schedule(Instant::clock::now() + delay, std::move(task));
}

void Reactor::Timer::cancel() {
  if (key_ == TimerKey()) return;
  Task dropped;  // Destroyed after the lock.
  const std::lock_guard lock(reactor_.timers_mutex_);
  if (auto found = reactor_.timers_.extract(std::exchange(key_, {})))
    dropped = std::move(found.mapped());
}

Reactor::TimerKey Reactor::schedule(Instant due, Task task) {
  const std::lock_guard lock(timers_mutex_);
  const auto added = timers_.emplace(TimerKey(due, ++timers_made_), std::move(task)).first;
  if (added == timers_.begin()) set_clock();
  return added->first;
}

void Reactor::set_clock() {
  if (timers_.empty()) return;
  // Relative, since libfaketime shifts an absolute time even on this clock. Zero would stop it.
  const Duration delay =
      std::max<Duration>(timers_.begin()->first.first - Instant::clock::now(), Duration(1));
  const itimerspec setting{{}, {delay / 1s, (delay % 1s).count()}};
  ::timerfd_settime(clock_.get(), 0, &setting, nullptr);
}

Task Reactor::take_due() {
  Task task;
  const std::lock_guard lock(timers_mutex_);
  if (!timers_.empty() && timers_.begin()->first.first <= Instant::clock::now())
    task = std::move(timers_.extract(timers_.begin()).mapped());
  set_clock();
  return task;
}

void Reactor::run() {
  pthread_setname_np(pthread_self(), "sockets");
  // One event at a time, so that none waits behind a busy thread while another is free.
  for (epoll_event event{};;) {
    if (::epoll_wait(poller_.get(), &event, 1, -1) != 1) continue;
    const int descriptor = event.data.fd;
    if (descriptor == stop_signal_.get()) return;
    if (descriptor == clock_.get()) {
      run_guarded(take_due());
    } else {
      for (Task& task : take_ready(descriptor, event.events)) run_guarded(std::move(task));
    }
  }
}

}  // namespace weir
