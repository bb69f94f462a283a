#pragma once

#include <map>
#include <memory>

#include "messages/base/address.hpp"
#include "messages/base/time.hpp"
#include "messages/model/copy.hpp"
#include "messages/protocols/reply.hpp"

namespace weir {

/// The section `failover` of a config.
struct FailoverPlan {
  std::vector<Address> etcd;
  Duration after{};
  std::string prefix;
  std::string user;
  std::string password;
  bool uses_tls = false;
  std::string ca;
  std::string cert;
  std::string key;

  bool operator==(const FailoverPlan&) const = default;
};

/// The seam to etcd: the few requests that failover needs, on the keys below one prefix, which
/// they are named without. All but `await_change` are answered within seconds. After an error, a
/// change may have been made, or may still be made later. Nothing blocks. Thread-safe.
class Etcd {
 public:
  struct Key {
    std::string value;
    int64_t revision = 0;  ///< Of its last change. 0 if there is no such key.

    bool operator==(const Key&) const = default;
  };

  using Keys = std::map<std::string, Key, std::less<>>;

  struct Listing {
    int64_t revision = 0;
    Keys keys;
  };

  struct Swap {
    std::string key;
    int64_t revision = 0;  ///< That the key must have.
    std::string value;
    int64_t lease = 0;  ///< With which the key ends. 0 for none.
  };

  virtual ~Etcd() = default;

  /// It has every change that was answered before.
  virtual void list(Reply<Listing> done) = 0;
  /// Answers once a key may have changed after `revision`, as when that has been compacted. It
  /// fails within seconds if etcd can no longer tell.
  virtual void await_change(int64_t revision, Attempt attempt, Reply<> done) = 0;
  /// False if the key has another revision.
  virtual void swap(Swap request, Reply<bool> done) = 0;
  virtual void grant(Duration life, Reply<int64_t> done) = 0;
  /// False if the lease has ended.
  virtual void renew(int64_t lease, Reply<bool> done) = 0;
};

/// What a node last heard from etcd.
struct EtcdView {
  [[nodiscard]] Etcd::Key at(std::string_view key) const {
    const auto found = keys.find(key);
    return found == keys.end() ? Etcd::Key() : found->second;
  }

  std::shared_ptr<Etcd> etcd;  ///< Null on a node that does not use it.
  bool is_current = false;     ///< Whether it has `keys`, and is told of their changes.
  Etcd::Keys keys;
  int64_t lease = 0;  ///< This node's. 0 while it has none.

  bool operator==(const EtcdView&) const = default;
};

/// `docs/internals/failover.md` says what they hold.
namespace etcd_keys {

inline constexpr const char* broker = "broker";
inline constexpr std::string_view homes = "homes/";
inline std::string home(const std::string& stream) { return std::string(homes) + stream; }
inline std::string node(const std::string& name) { return "nodes/" + name; }

}  // namespace etcd_keys

/// Whether that node holds its lease, on the same disk.
inline bool is_alive(const EtcdView& view, const Copy& copy) {
  return view.at(etcd_keys::node(copy.node)).value == copy.id;
}
}  // namespace weir
