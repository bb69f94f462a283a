#include "sim/bench/trees.hpp"

#include <fmt/core.h>

#include <random>

#include "messages/base/bytes.hpp"
#include "nodes/client/tree.hpp"

namespace weir::bench {
namespace {

using client::TreeMessage;

constexpr uint64_t services = 10;
constexpr uint64_t types = 4;

/// Requests of a shop, with ids and times that do not compress.
class Traffic {
 public:
  explicit Traffic(uint64_t keys) : names_a_type_(keys / services / types) {}

  std::string next(Timestamp time) {
    time_ = time;
    TreeMessage root = transaction("URL", "GET /api/v1/resource-{}", 17);
    auto& children = std::get<TreeMessage::Span>(root.body).children;
    children.push_back(transaction("Cache", "get session-{}", 12, "redis:6379"));
    for (int i = 0; i < 3; ++i) {
      children.push_back(transaction("SQL", "SELECT table_{}", 14, "db:5432"));
      children.back().data = children.back().name + fmt::format(" WHERE id = {}", below(1'000'000));
    }
    children.push_back(transaction("Call", "Inventory/method{}", 15, "inventory:8080"));
    children.push_back({.type = "Cache", .name = below(5) == 0 ? "miss" : "hit"});
    if (below(20) == 0)
      children.push_back({.type = "Order",
                          .name = "placed",
                          .body = client::Business{"", "", id(), id(), {{"coupon", "SPRING"}}}});
    if (below(1000) == 0)
      children.push_back({.type = "Heartbeat", .body = std::vector{client::Figure{"cpu", "%", 9}}});
    const client::TracerOptions environment{.service = fmt::format("service-{}", below(services)),
                                            .host = "host-1"};
    return client::encode_tree(environment, "4711", {id(), "", id() + id()}, root);
  }

 private:
  uint64_t below(uint64_t end) { return random_() % end; }
  std::string id() { return fmt::format("{:016x}", random_()); }

  TreeMessage transaction(const char* type, const char* name, double scale, const char* peer = "") {
    const Duration duration(static_cast<int64_t>(std::lognormal_distribution(scale)(random_)));
    return {.type = type,
            .name = fmt::format(fmt::runtime(name), below(names_a_type_)),
            .success = below(100) != 0,
            .time = time_ += Duration(below(1'000'000)),
            .body = TreeMessage::Span{duration, "", peer}};
  }

  uint64_t names_a_type_;
  std::mt19937_64 random_{checksum("apm")};
  Timestamp time_;
};

}  // namespace

Frames make_trees(size_t count, uint64_t keys, Duration span) {
  Traffic traffic(keys);
  Frames trees;
  // So that the number of minutes, and with it of rows, is the same in every run.
  Timestamp time =
      std::chrono::floor<std::chrono::minutes>(std::chrono::system_clock::now()) - 1ms - span;
  for (size_t made = 0; made < count; ++made) {
    const std::string tree = traffic.next(time += span / static_cast<int64_t>(count));
    trees.add({EventKind::tree, std::chrono::floor<std::chrono::milliseconds>(time), {}, tree});
  }
  trees.close();
  return trees;
}

}  // namespace weir::bench
