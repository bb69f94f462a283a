#pragma once

#include "nodes/admin/interpreter.hpp"
#include "nodes/admin/tail.hpp"
#include "nodes/admin/workers.hpp"
#include "nodes/query/apm/query_runner.hpp"

namespace weir::admin {

/// A tap on this node, or the way to one on another.
struct Tapping {
  std::shared_ptr<Tap> own;
  std::string node;
  std::string path;
  Id id;
};

/// Where the edges and other nodes hand in operators' requests. Those wait for actors, which an
/// edge's thread must not, so they run on threads of the command runner's own. Thread-safe.
class CommandRunner {
 public:
  explicit CommandRunner(NodeAccess node);

  [[nodiscard]] const NodeAccess& node() const { return node_; }

  [[nodiscard]] apm::QueryRunner& apm() { return apm_; }

  void run(std::vector<std::string> words, std::string input, Reply<Answer> done);
  void complete(std::vector<std::string> words, Reply<std::vector<std::string>> done);
  void metrics(Reply<std::string> done);
  void tap(std::string path, Reply<Tapping> done);
  void tail(TailOrder order, Reply<Answer> done);

  /// After this it refuses everything, and no longer touches the node.
  void close();

 private:
  /// A tap here that another node empties.
  struct PeerTap {
    std::shared_ptr<Tap> tap;
    Instant last_used;
  };

  /// A tap on a pipe sees its queue, and one on a sender its filter chain.
  [[nodiscard]] Result<std::shared_ptr<Tap>> attach(const std::string& path) const;
  Result<TapCatch> empty_tap(const std::string& path, const Id& id);

  NodeAccess node_;
  Interpreter interpreter_{node_};
  apm::QueryRunner apm_{node_.apm, node_.mesh.server, node_.mesh.calls, node_.mesh.topology,
                        node_.runtime};
  std::mutex taps_mutex_;
  std::map<Id, PeerTap> taps_;
  /// Apart, since an operator's command may wait for another node that is waiting for this one.
  Workers for_operators_{"admin", 8};
  Workers for_peers_{"admin-peers", 4};
  /// Apart, since anyone who may consume can keep these busy.
  Workers for_tails_{"tail", 16};
};

}  // namespace weir::admin
