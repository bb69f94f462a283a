// Runtimes' metrics as heartbeats, under the same names whichever agent sent them.

#include <array>

#include "messages/base/units.hpp"
#include "messages/codecs/apm/flat.hpp"
#include "messages/codecs/native.hpp"
#include "messages/codecs/protobuf/protobuf.hpp"
#include "messages/codecs/skywalking/skywalking.hpp"
#include "messages/model/metric.hpp"

namespace weir::apm {
namespace {

using proto::find;

struct Mapping {
  std::string_view metric;
  std::string_view group;
  std::string_view name;
  double scale = 1;
  std::string_view part = metric::value;
};

constexpr auto mappings = std::to_array<Mapping>({
    {"jvm.cpu.recent_utilization", "cpu", "percent", 100},
    {"process.cpu.utilization", "cpu", "percent", 100},
    {"instance_pvm_process_cpu_utilization", "cpu", "percent"},
    {"jvm.memory.used", "heap", "used_bytes"},
    {"jvm.memory.committed", "heap", "committed_bytes"},
    {"v8js.memory.heap.used", "heap", "used_bytes"},
    {"go.memory.used", "heap", "used_bytes"},
    {"dotnet.gc.last_collection.heap.size", "heap", "used_bytes"},
    {"process.memory.usage", "memory", "resident_bytes"},
    {"instance_pvm_process_mem_utilization", "memory", "percent"},
    {"jvm.gc.duration", "gc", "total_count", 1, "metric.count"},
    {"jvm.gc.duration", "gc", "total_ms", 1000, "metric.sum"},
    {"v8js.gc.duration", "gc", "total_count", 1, "metric.count"},
    {"v8js.gc.duration", "gc", "total_ms", 1000, "metric.sum"},
    {"dotnet.gc.collections", "gc", "total_count"},
    {"cpython.gc.collections", "gc", "total_count"},
    {"instance_pvm_gc_time", "gc", "ms"},
    {"jvm.thread.count", "threads", "count"},
    {"process.thread.count", "threads", "count"},
    {"dotnet.thread_pool.thread.count", "threads", "count"},
    {"instance_pvm_thread_active_count", "threads", "count"},
    {"go.goroutine.count", "threads", "goroutines"},
});

/// A figure comes as a point for each pool, collector or state, one after the other.
void add_part(FlatEvents& flat, const Reading& part) {
  constexpr size_t reach = 4;
  const auto identity = [](const Reading& it) {
    return std::tie(it.time, it.service, it.host, it.group, it.name);
  };
  for (size_t back = 1; back <= std::min(reach, flat.readings.size()); ++back) {
    Reading& earlier = flat.readings[flat.readings.size() - back];
    if (identity(earlier) == identity(part)) return void(earlier.value += part.value);
  }
  if (!flat.is_overfull()) flat.readings.push_back(part);
}

Timestamp time_of(uint64_t milliseconds, Timestamp otherwise) {
  if (milliseconds == 0 || milliseconds > latest_milliseconds) return otherwise;
  return Timestamp(std::chrono::milliseconds(milliseconds));
}

double whole_at(std::string_view message, uint32_t number) {
  return static_cast<double>(static_cast<int64_t>(find(message, number).bits));
}

void add_virtual_machine(FlatEvents& flat, const Event& event, bool is_java) {
  proto::for_each_item(event.body, 1, [&](std::string_view sample) {
    const Timestamp time = time_of(find(sample, 1).bits, event.time);
    const auto add = [&](std::string_view group, std::string_view name, double value) {
      add_part(flat,
               {time, find(event.body, 2).bytes, find(event.body, 3).bytes, group, name, value});
    };
    add("cpu", "percent", std::bit_cast<double>(find(find(sample, 2).bytes, 2).bits));
    if (!is_java) {
      const std::string_view gc = find(sample, 3).bytes;
      add("heap", "used_bytes", whole_at(gc, 4));
      return add("gc", "count", whole_at(gc, 1) + whole_at(gc, 2) + whole_at(gc, 3));
    }
    proto::for_each_item(sample, 3, [&](std::string_view memory) {
      if (find(memory, 1).bits == 0) return;
      add("heap", "used_bytes", whole_at(memory, 4));
      add("heap", "committed_bytes", whole_at(memory, 5));
    });
    proto::for_each_item(sample, 5, [&](std::string_view gc) {
      add("gc", "count", whole_at(gc, 2));
      add("gc", "ms", whole_at(gc, 3));
    });
    add("threads", "count", whole_at(find(sample, 6).bytes, 1));
  });
}

void add_meters(FlatEvents& flat, const Event& event) {
  Reading reading{event.time};
  proto::for_each_item(event.body, 1, [&](std::string_view meter) {
    // Only the first need say whose they are.
    if (const proto::Field service = find(meter, 3); !service.bytes.empty())
      reading = {time_of(find(meter, 5).bits, event.time), service.bytes, find(meter, 4).bytes};
    const std::string_view single = find(meter, 1).bytes;
    for (const Mapping& mapping : mappings) {
      if (mapping.metric != find(single, 1).bytes || flat.is_overfull()) continue;
      flat.readings.push_back({reading.time, reading.service, reading.host, mapping.group,
                               mapping.name,
                               mapping.scale * std::bit_cast<double>(find(single, 3).bits)});
    }
  });
}

}  // namespace

void add_otlp_vitals(FlatEvents& flat, const Event& event) {
  const std::string_view name = find(find(native::envelope_of(event.attributes), 3).bytes, 1).bytes;
  for (const Mapping& mapping : mappings) {
    if (mapping.metric != name) continue;
    const native::Plain point(event);
    const Attributes& attributes = point.event().attributes;
    const auto value = parse_number(text_at(attributes, mapping.part));
    if (!value || text_at(attributes, "jvm.memory.type") == "non_heap") continue;
    const FlatEvents::Resource& resource = resource_of(flat, event);
    add_part(flat, {point.event().time, resource.service, resource.host, mapping.group,
                    mapping.name, *value * mapping.scale});
  }
}

void add_skywalking_vitals(FlatEvents& flat, const Event& event, std::string_view encoding) {
  if (encoding == skywalking::meters_encoding) add_meters(flat, event);
  if (encoding == skywalking::jvm_encoding || encoding == skywalking::clr_encoding)
    add_virtual_machine(flat, event, encoding == skywalking::jvm_encoding);
}

}  // namespace weir::apm
