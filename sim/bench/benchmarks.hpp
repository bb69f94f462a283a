#pragma once

#include <string>

#include "sim/bench/corpus.hpp"

namespace weir::bench {

/// Each prints its figures as a Markdown table: the median of `runs`.
void measure_throughput(const std::string& corpus, int runs);
void measure_peers(const std::string& corpus, int runs);
void measure_parsing(const std::string& corpus, int runs);
void measure_kafka(const std::string& corpus, int runs);
void measure_gatherers(const std::string& corpus, int runs);
void measure_scale(const std::string& corpus, int runs);
void measure_latency(const std::string& corpus, int runs);
void measure_transport(const std::string& corpus, int runs);
void measure_otlp(int runs);
void measure_slow(int runs);
void measure_apm(int runs);
void measure_analyzers(int runs);
void measure_report(int runs);
void measure_search(const Sources& sources, uint64_t lines, int runs);
void measure_metrics(int runs);
void measure_threads(const std::string& corpus);
void measure_idle();
void measure_backlog();
void measure_layouts(const std::string& corpus);

}  // namespace weir::bench
