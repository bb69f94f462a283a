#include "actors/replication/stored_home.hpp"

#include "messages/codecs/capnp/bus_text.hpp"
#include "messages/model/control/bus_event.hpp"

namespace weir {
namespace {

std::optional<Home> home_in(const Etcd::Key& key) {
  const auto event = decode_bus_event(key.value);
  const Home* home = event ? std::get_if<Home>(&event->body) : nullptr;
  return home == nullptr ? std::nullopt : std::optional(*home);
}

}  // namespace

Homes homes_in(const EtcdView& view) {
  Homes homes;
  for (const auto& [name, key] : view.keys) {
    if (const auto home = name.starts_with(etcd_keys::homes) ? home_in(key) : std::nullopt)
      homes.emplace(home->stream, *home);
  }
  return homes;
}

StoredHome::StoredHome(const EtcdView& view, Home known)
    : etcd_(view.is_current ? view.etcd : nullptr),
      key_(view.at(etcd_keys::home(known.stream))),
      home_(std::move(known)) {
  const std::optional<Home> stored = home_in(key_);
  is_in_etcd_ = stored && !home_.supersedes(*stored);
  is_in_etcd_ ? void(home_ = stored.value()) : home_.in_sync.clear();
}

void StoredHome::replace(Home next, Reply<Home> done) const {
  if (!etcd_) return done(fail(Code::unavailable, "etcd is out of reach"));
  next.guarded = true;
  next.revision = home_.revision + 1;
  etcd_->swap(
      {etcd_keys::home(next.stream), key_.revision, encode({EventType::stream_assigned, next})},
      converting<bool>(std::move(done), [next](bool swapped) -> Result<Home> {
        if (swapped) return next;
        return fail(Code::stale, "the stream's home has just changed");
      }));
}

}  // namespace weir
