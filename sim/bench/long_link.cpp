#include "sim/bench/long_link.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

#include <deque>

#include "actors/io/socket.hpp"

namespace weir::bench {
namespace {

constexpr Duration stop_interval = 50ms;

bool becomes_readable(int descriptor, Duration wait) {
  pollfd watched{descriptor, POLLIN, 0};
  const timespec timeout{0, std::clamp<Duration>(wait, 0s, stop_interval).count()};
  return ::ppoll(&watched, 1, &timeout, nullptr) > 0;
}

}  // namespace

LongLink::LongLink(Address target, Duration one_way)
    : target_(std::move(target)),
      one_way_(one_way),
      listener_(must(listen_on(address_))),
      acceptor_([this](const std::stop_token& stop) { accept(stop); }) {}

LongLink::~LongLink() {
  acceptor_ = {};
  for (const File& socket : sockets_) ::shutdown(socket.descriptor(), SHUT_RDWR);
}

void LongLink::accept(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    if (!becomes_readable(listener_.get(), stop_interval)) continue;
    Descriptor accepted(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    auto dialled = connect_to(target_, 1s);
    if (!accepted || !dialled) continue;
    const File* near = &sockets_.emplace_back("a link", std::move(accepted));
    const File* far = &sockets_.emplace_back("a link", std::move(*dialled));
    for (const auto& ends : {std::pair(near, far), std::pair(far, near)}) {
      const int on = 1;
      ::setsockopt(ends.first->descriptor(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
      ::fcntl(ends.first->descriptor(), F_SETFL, 0);
      copiers_.emplace_back(
          [this, ends](const std::stop_token& own) { copy(own, *ends.first, *ends.second); });
    }
  }
}

void LongLink::copy(const std::stop_token& stop, const File& from, const File& to) {
  std::deque<std::pair<Instant, std::string>> on_the_way;
  std::string buffer(256 * kib, '\0');
  while (!stop.stop_requested()) {
    if (becomes_readable(from.descriptor(),
                         on_the_way.empty() ? stop_interval : on_the_way.front().first - now())) {
      const ssize_t size = ::read(from.descriptor(), buffer.data(), buffer.size());
      if (size <= 0) break;
      carried_ += size;
      on_the_way.emplace_back(now() + one_way_, buffer.substr(0, size));
    }
    for (; !on_the_way.empty() && on_the_way.front().first <= now(); on_the_way.pop_front()) {
      if (!to.write(on_the_way.front().second)) return;
    }
  }
  ::shutdown(to.descriptor(), SHUT_RDWR);
}

}  // namespace weir::bench
