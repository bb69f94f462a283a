// The part of WholeMesh that checks APM.

#include <fmt/core.h>

#include "actors/apm/service.hpp"
#include "messages/metrics/chunk.hpp"
#include "sim/simulator/whole_mesh.hpp"
#include "sim/simulator/workload.hpp"

namespace weir::sim {

std::vector<WholeMesh::Team> WholeMesh::teams() {
  if (layout_.apm_copies == 1) return {with_role("analyzer")};
  std::vector<Team> all(layout_.apm_copies);
  for (MeshMachine* node : with_role("analyzer")) {
    if (!node->running()) continue;
    const auto topology = node->state().topology.get();
    const Member* self = topology->find(node->name());
    if (self != nullptr && self->apm_copy > 0) all.at(self->apm_copy - 1).push_back(node);
  }
  return all;
}

void WholeMesh::expect_once(const Team& team, uint64_t found, std::string_view promise) {
  if (found <= most_trees_counted()) return;
  std::string shares;
  for (MeshMachine* node : team)
    shares += fmt::format("; {} has {} trees, {} rows and {} deltas", node->name(),
                          trees_counted_by(*node, false), rows_found_by(*node),
                          deltas_counted_by({node}));
  world_.expect(false, fmt::format("{}: {} of {}{}", promise, found, most_trees_counted(), shares));
}

void WholeMesh::check_analyzer(MeshMachine& node) {
  for (const Team& team : teams()) {
    expect_once(team, trees_counted(team, false), "APM counts no tree twice");
    if (random().one_in(4)) expect_once(team, rows_found(team), "a search finds no event twice");
  }
  // Runs are too short to fill a part.
  if (random().one_in(4) && node.awake())
    std::ignore = node.machine().apm().store()->index(world_.runtime().wall(), true);
  if (random().one_in(4) && node.awake())
    std::ignore = node.machine().apm().store()->close_head(world_.runtime().wall(), true);
}

/// An analyzer goes while events flow. Those that come later must be counted without it.
void WholeMesh::try_loss_of_analyzer() {
  Team team = random().pick(teams());
  MeshMachine* victim = random().pick(team);
  std::erase(team, victim);
  const Home home = home_at(fleet_.broker(), trees);
  if (team.empty() || victim->machine().profile().roles.size() > 1 || home.retired ||
      home.may_have_repeats())
    return;
  world_.note("the loss of the analyzer " + victim->name());
  constexpr uint64_t more = 20;
  for (Client& client : tree_clients_) client.produce_more(more);
  world_.run_for(random().up_to(1s));
  random().one_in(2) ? fleet_.kill(*victim, true) : victim->set_frozen(true);
  world_.run_for(30s);
  const uint64_t owed = trees_counted(team, true) + more * tree_clients_.size();
  for (Client& client : tree_clients_) client.produce_more(more);
  for (int second = 0; second < 30 && trees_counted(team, true) < owed; ++second)
    world_.run_for(1s);
  world_.expect(trees_counted(team, true) >= owed, "a dead analyzer's share moves on");
  fleet_.converge([&] { return missing(); });
}

/// A failover can leave a tree on two collectors, and only a merge or one analyzer sees both.
uint64_t WholeMesh::most_trees_counted() {
  if (with_role("analyzer").size() > 1 && (!layout_.merges_trees || merge_changed_))
    return witness_.offsets_given(trees, Tier::local);
  uint64_t produced = 0;
  for (const Client& client : tree_clients_) produced += client.total();
  return produced;
}

uint64_t WholeMesh::trees_counted_by(MeshMachine& node, bool settled) {
  const Timestamp now = world_.runtime().wall();
  const apm::Query query{.tenant = std::string(default_tenant),
                         .since = now - 3h,
                         .until = now + 3h,
                         .reports = {apm::Report::transaction, apm::Report::log}};
  if (settled && node.awake()) {
    std::ignore = node.machine().ask(
        [&](Reply<> done) { node.machine().apm().settle(query, std::move(done)); });
  }
  if (!node.awake()) return 0;
  uint64_t counted = 0;
  const apm::QueryResult found = node.machine().apm().answer(query).value_or(apm::QueryResult());
  for (const auto& group : found.groups.all()) counted += group.series.figures.count;
  return counted;
}

uint64_t WholeMesh::deltas_counted_by(const Team& nodes) {
  std::vector<std::string> chunks;
  for (MeshMachine* node : nodes) {
    if (!node->awake()) continue;
    Budget budget(1 * gib, forever);
    const apm::Select select{
        std::string(default_tenant), {}, {{"__name__", {}, EventName::deltas}}};
    const apm::Selected found =
        node->machine().apm().select(select, budget).value_or(apm::Selected());
    samples_purged_ |= join(found.warnings, "").find("purged early") != std::string::npos;
    for (const auto& series : found.series)
      chunks.insert(chunks.end(), series.chunks.begin(), series.chunks.end());
  }
  metrics::Samples samples;
  metrics::read_chunks(chunks, INT64_MIN, INT64_MAX, samples);
  return samples.floats.empty() ? 0 : static_cast<uint64_t>(samples.floats.back().value);
}

uint64_t WholeMesh::trees_counted(const Team& team, bool settled) {
  uint64_t counted = 0;
  for (MeshMachine* node : team) counted += trees_counted_by(*node, settled);
  return counted + deltas_counted_by(team);
}

uint64_t WholeMesh::rows_found_by(MeshMachine& node) {
  const logsql::Plan plan = logsql::Plan::compile({"* | stats count() rows"}).value();
  uint64_t count = 0;
  for (const apm::Signal signal : apm::row_signals) {
    if (!node.awake()) return 0;
    Budget budget(1 * gib, forever);
    auto found = node.machine().apm().search({std::string(default_tenant), signal}, plan, budget);
    if (!found) continue;
    rows_purged_ |= found->purged_until.has_value();
    const logsql::Rows rows = plan.merge(std::move(found->rows), budget, {}).value();
    count += parse_count(logsql::value_of(rows.at(0), "rows")).value();
  }
  return count;
}

uint64_t WholeMesh::rows_found(const Team& team) {
  uint64_t count = 0;
  for (MeshMachine* node : team) count += rows_found_by(*node);
  return count + deltas_counted_by(team);
}

void WholeMesh::check_departure(MeshMachine& node) {
  if (!node.running() || !node.state().progress.get()->handed_over) return;
  departed_.insert(&node);
  review_casualties();
  world_.expect(trees_counted_by(node, false) == 0, node.name() + " takes no reports with it");
  world_.expect(rows_found_by(node) == 0, node.name() + " takes no logs or spans with it");
  world_.expect(deltas_counted_by({&node}) == 0, node.name() + " takes no samples with it");
}

std::string WholeMesh::missing_trees() {
  for (const Team& team : teams()) {
    if (std::string lacking = missing_trees(team); !lacking.empty()) return lacking;
  }
  return "";
}

std::string WholeMesh::missing_trees(const Team& team) {
  const uint64_t counted = trees_counted(team, true);
  const bool owes_deltas = !samples_purged_ || !fleet_.has_filled_disks;
  uint64_t owed = 0;
  for (const Client& client : tree_clients_) {
    if (client.acknowledged() < client.total()) return client.source() + " awaits acknowledgements";
    for (EventName event; event.number < client.total(); ++event.number) {
      if (owes_deltas || !event.is_delta())
        owed += witness_.is_forfeited(client.id(), event.number) ? 0 : 1;
    }
  }
  expect_once(team, counted, "APM counts no tree twice");
  const auto admits_gap = [](MeshMachine* node) {
    const auto topology = node->state().topology.get();
    const Member* self = topology->find(node->name());
    return self != nullptr && self->apm_has_gap;
  };
  // A copy that is founded late gets only what the stream still has, and queries must know that.
  const bool may_lack = layout_.apm_copies > 1 && drained_ && fleet_.has_filled_disks &&
                        !team.empty() && std::ranges::all_of(team, admits_gap);
  if (counted < owed && !may_lack)
    return fmt::format("APM has counted {} of {} events", counted, owed);
  rows_purged_ = false;
  const uint64_t found = rows_found(team);
  if (found < counted && rows_purged_ && fleet_.has_filled_disks) return "";
  return found != counted ? fmt::format("a search finds {} of {} events", found, counted) : "";
}

}  // namespace weir::sim
