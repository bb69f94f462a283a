#include "actors/io/reactor.hpp"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <array>

namespace weir {

Reactor::Reactor()
    : poller_(::epoll_create1(EPOLL_CLOEXEC)), stop_signal_(::eventfd(0, EFD_CLOEXEC)) {
  when(Event::readable, stop_signal_.get(), {});
  thread_ = std::thread([this] { run(); });
}

Reactor::~Reactor() {
  ::eventfd_write(stop_signal_.get(), 1);
  thread_.join();
}

void Reactor::when(Event event, int socket, Task task) {
  const std::lock_guard lock(mutex_);
  tasks_[socket] = std::move(task);
  epoll_event wanted{(event == Event::readable ? EPOLLIN : EPOLLOUT) | EPOLLONESHOT,
                     {.fd = socket}};
  require(::epoll_ctl(poller_.get(), EPOLL_CTL_MOD, socket, &wanted) == 0 ||
              ::epoll_ctl(poller_.get(), EPOLL_CTL_ADD, socket, &wanted) == 0,
          "the kernel watches a socket");
}

void Reactor::run() {
  pthread_setname_np(pthread_self(), "reactor");
  std::array<epoll_event, 256> events{};
  while (true) {
    const int count = ::epoll_wait(poller_.get(), events.data(), events.size(), -1);
    for (int i = 0; i < count; ++i) {
      const int socket = events.at(i).data.fd;
      if (socket == stop_signal_.get()) return;
      std::unique_lock lock(mutex_);
      auto due = tasks_.extract(socket);
      lock.unlock();
      if (due) due.mapped()();
    }
  }
}

}  // namespace weir
