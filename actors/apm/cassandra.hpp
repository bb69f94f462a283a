#pragma once

#include "actors/apm/cql.hpp"
#include "actors/apm/exporter.hpp"
#include "actors/apm/settings.hpp"

namespace weir::apm {

/// Stores each tree under its trace's id, with an index from the tree's own id to the trace's.
class CassandraUploader final : public Uploader {
 public:
  explicit CassandraUploader(SettingsPtr settings) : settings_(std::move(settings)) {}

  Result<bool> send_some(Store& store, Timestamp now, Uploaded& uploaded) override;

 private:
  Result<> connect();
  Result<> send(const Volumes::Opened& bundle, Timestamp now, Uploaded& uploaded);

  SettingsPtr settings_;
  std::optional<CqlSession> session_;
  std::string insert_tree_;
  std::string insert_id_;
};

/// The trees of all analyzers that have the query's id, as their own or as their trace's.
Result<QueryResult> ask_cassandra(const Settings& settings, const Query& query);

}  // namespace weir::apm
