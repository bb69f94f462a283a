#include "actors/apm/service.hpp"

#include "actors/apm/cassandra.hpp"
#include "actors/apm/clickhouse/reports.hpp"
#include "actors/apm/clickhouse/rows.hpp"
#include "actors/apm/log_query.hpp"
#include "messages/protocols/apm/handover.hpp"

namespace weir::apm {
namespace {

enum class Place : uint8_t { here, clickhouse, clickhouse_rows, cassandra };

Place place_of(const Query& query, const Settings& settings) {
  if (query.dataset == Dataset::logs)
    return settings.clickhouse ? Place::clickhouse_rows : Place::here;
  if (query.dataset == Dataset::trees) return settings.cassandra ? Place::cassandra : Place::here;
  return settings.clickhouse ? Place::clickhouse : Place::here;
}

Ref<Exporter> exporter_to(Runtime& runtime, Place place) {
  constexpr std::array paths{"", "/apm/clickhouse", "/apm/clickhouse_rows", "/apm/cassandra"};
  return runtime.directory().ref<Exporter>(paths.at(static_cast<size_t>(place)));
}

}  // namespace

Service::Service(Runtime& runtime, const CallServer& server, std::shared_ptr<KeyValueStore> disk)
    : runtime_(runtime),
      store_(std::make_shared<Store>(std::move(disk), runtime.random())),
      analyzer_(runtime.directory().ref<Analyzer>("/apm/analyzer")) {
  configure(std::make_shared<Settings>());
  // An actor that is ending may call these after this object has gone.
  server.serve(record_call, [settings = settings_, analyzer = analyzer_](
                                const Caller&, Reply<> done, auto... arguments) {
    if (!(*settings.get())->runs_here)
      return done(fail(Code::not_found, "it runs no apm forwarder"));
    analyzer.tell(&Analyzer::record, std::move(arguments)..., std::move(done));
  });
  const auto from_caller = [this](auto message) {
    return [analyzer = analyzer_, message](const Caller& caller, auto done, auto... arguments) {
      analyzer.tell(message, caller.node, std::move(arguments)..., std::move(done));
    };
  };
  server.serve(claim_call, from_caller(&Analyzer::release_claim));
  server.serve(take_progress_call, from_caller(&Analyzer::take_progress));
  for (const auto& call : {take_piece_call, take_rows_call})
    server.serve(call, from_caller(&Analyzer::take_piece));
  server.serve(hand_over_call, [&runtime, watched = settings_, analyzer = analyzer_](const Caller&,
                                                                                     Reply<> done) {
    const SettingsPtr settings = *watched.get();
    for (const Place place : {Place::clickhouse, Place::clickhouse_rows}) {
      if (settings->clickhouse) exporter_to(runtime, place).tell(&Exporter::flush, {});
    }
    if (settings->cassandra) exporter_to(runtime, Place::cassandra).tell(&Exporter::flush, {});
    settings->has_store() ? analyzer.tell(&Analyzer::hand_over, std::move(done)) : done({});
  });
}

bool Service::shares_store_for(const Query& query) const {
  return place_of(query, *settings()) != Place::here;
}

void Service::settle(const Query& query, Reply<> done) const {
  if (!settings()->has_store()) return done({});
  const Place place = place_of(query, *settings());
  if (place != Place::here) {
    done = Reply<>([exporter = exporter_to(runtime_, place),
                    done = std::move(done)](const Result<>& folded) mutable {
      folded ? exporter.tell(&Exporter::flush, std::move(done)) : done(folded);
    });
  }
  // Datasets are written with every commit, and need no folding.
  query.dataset ? done({}) : analyzer_.tell(&Analyzer::flush, std::move(done));
}

bool Service::shares_store_for(const Search& search) const {
  return settings()->clickhouse && !search.after;
}

void Service::settle(const Search& search, Reply<> done) const {
  if (!settings()->has_store() || !shares_store_for(search)) return done({});
  exporter_to(runtime_, Place::clickhouse_rows).tell(&Exporter::flush, std::move(done));
}

Result<QueryResult> Service::answer(const Query& query) const {
  const SettingsPtr current = settings();
  if (!current->has_store()) return fail(Code::not_found, "it runs no apm forwarder");
  if (query.dataset > Dataset::business)
    return fail(Code::invalid, "this release does not know that query");
  if (query.only_settles) return QueryResult();
  if (query.dataset == Dataset::logs) {
    WEIR_LET(logs, find_logs(query, current->search, std::bind_front(&Service::search, this)));
    logs.of_all_nodes = shares_store_for(query);
    return std::move(logs);
  }
  const Timestamp now = runtime_.wall();
  switch (place_of(query, *current)) {
    case Place::clickhouse: return ask_clickhouse(*current, query, now);
    case Place::cassandra: return ask_cassandra(*current, query);
    default:
      return query.dataset ? store_->find_events(query, now) : store_->read_reports(query, now);
  }
}

Result<Found> Service::search(const Search& search, const logsql::Plan& plan,
                              Budget& budget) const {
  if (!settings()->has_store()) return fail(Code::not_found, "it runs no apm forwarder");
  if (search.signal > row_signals.back())
    return fail(Code::invalid, "this release does not know that query");
  if (const SettingsPtr current = settings(); current->clickhouse && !search.after)
    return search_clickhouse(*current, search, plan, budget, runtime_.wall());
  return store_->search(search, plan, budget, runtime_.wall());
}

Result<Selected> Service::select(const Select& select, Budget& budget) const {
  if (!settings()->has_store()) return fail(Code::not_found, "it runs no apm forwarder");
  if (select.what > Select::What::metadata)
    return fail(Code::invalid, "this release does not know that query");
  return store_->select(select, budget, runtime_.wall());
}

}  // namespace weir::apm
