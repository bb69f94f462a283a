#pragma once

#include "actors/runtime/call_client.hpp"
#include "nodes/alerts/group_state.hpp"

/// What nodes ask of each other about rules. Groups go by their keys.
namespace weir::alerts {

/// A node's word that it can evaluate a group.
struct Offer {
  std::string digest;  ///< Of the rules, and of where their alerts go. Empty if it only asks.
  bool is_unmerged = false;
};

inline auto fields(Offer& it) { return std::tie(it.digest, it.is_unmerged); }

using Offers = std::map<std::string, Offer>;
using Copies = std::map<std::string, Copy>;

struct GroupReport {
  RuleGroup group;
  GroupState state;
};

inline auto fields(GroupReport& it) { return std::tie(it.group, it.state); }

/// Answers with those of the groups that the node can evaluate too. It then keeps the caller's
/// copies current, if it is the one that does.
inline constexpr Call<Offers(Offers)> offer_call{"alerts.offer"};
/// Has the node stop evaluating these groups, and answers with what it has of them.
inline constexpr Call<Copies(std::vector<std::string>)> claim_call{"alerts.claim"};
/// `Code::stale` if the caller is no longer the one that evaluates the group.
inline constexpr Call<void(std::string, GroupState)> keep_call{"alerts.keep"};
/// A tenant's groups, or with no name all. Of those that the node does not evaluate, only the
/// names.
inline constexpr Call<std::vector<GroupReport>(std::string)> report_call{"alerts.report"};
/// The node's /metrics.
inline constexpr Call<std::string()> metrics_call{"alerts.metrics"};

/// A node that takes longer counts as down.
inline constexpr Duration longest_wait = 5s;

/// `done`, made to fail after `longest_wait` at the latest.
template <class T>
Reply<T> impatient(const Actor& actor, Reply<T> done) {
  const auto once = std::make_shared<Reply<T>>(std::move(done));
  actor.after(longest_wait,
              [once] { (*once)(fail(Code::unavailable, "it did not answer in time")); });
  return actor.reply<T>([once](Result<T> outcome) { (*once)(std::move(outcome)); });
}

/// Calls the nodes side by side, and answers with the outcomes in their order.
template <class T, class... Parameters, class... Arguments>
void call_each(const Actor& actor, const CallClient& calls, const std::vector<std::string>& nodes,
               Call<T(Parameters...)> method, Reply<std::vector<Result<T>>> done,
               const Arguments&... arguments) {
  const Gather<T> all(std::move(done));
  for (const std::string& node : nodes)
    calls.call(node, method, Attempt(), impatient(actor, all.reply()), arguments...);
}

}  // namespace weir::alerts
