#include "messages/codecs/prometheus/remote_write.hpp"

#include "messages/codecs/prometheus/labelled.hpp"
#include "messages/codecs/text/utf8.hpp"
#include "messages/model/metric.hpp"

namespace weir::remote_write {
namespace {

using proto::Field;
using proto::Wire;

/// Every sample can repeat these, however often a request says them.
constexpr size_t most_name_bytes = 1 * kib;
constexpr size_t most_help_bytes = 4 * kib;
/// Of all the labels that the references in a request stand for.
constexpr uint64_t most_unfolded_bytes = 1 * gib;

/// A record as it grows. For pieces this small, `std::string` takes twice as long.
class RecordBuffer {
 public:
  [[nodiscard]] std::string_view view() const { return {bytes_.data(), size_}; }
  void cut_to(size_t size) { size_ = size; }

  void put(std::string_view bytes) {
    bytes.copy(room_for(bytes.size()), bytes.size());
    size_ += bytes.size();
  }

  void put_number(uint32_t number, uint64_t value, Wire wire = Wire::varint) {
    char* const first = room_for(16);
    char* out = first;
    *out++ = static_cast<char>(number << 3U | static_cast<uint32_t>(wire));
    if (wire == Wire::fixed64) {
      std::memcpy(out, &value, sizeof value);
      out += sizeof value;
    } else {
      out += protozero::add_varint_to_buffer(out, value);
    }
    size_ += out - first;
  }

  void put_bytes(uint32_t number, std::string_view bytes) {
    put_number(number, bytes.size(), Wire::length_delimited);
    put(bytes);
  }

 private:
  char* room_for(size_t more) {
    if (size_ + more >= bytes_.size()) [[unlikely]]
      bytes_.resize(2 * (size_ + more) + 1);
    return bytes_.data() + size_;
  }

  std::string bytes_;
  size_t size_ = 0;
};

[[gnu::noinline]] void put_family(RecordBuffer& out, std::string_view name, uint64_t type,
                                  std::string_view help, std::string_view unit) {
  out.put_bytes(Record::family, valid_utf8(name));
  out.put_bytes(Record::family_type, family_types.at(type < family_types.size() ? type : 0));
  for (const auto& [number, text] :
       {std::pair{Record::family_help, help}, {Record::family_unit, unit}}) {
    if (!text.empty()) out.put_bytes(number, valid_utf8(shortened(text, most_help_bytes)));
  }
}

/// Takes one request apart. It allocates nothing for a sample.
class Splitter {
 public:
  explicit Splitter(RequestEvents& incoming) : incoming_(incoming) {}

  [[gnu::flatten]] void read_first_version(std::string_view request) {
    enum : uint8_t { series_list = 1, metadata_list = 3 };
    bool has_metadata = false;
    walk(request, [&](const Field& field) {
      if (field.number == series_list && goes_on()) read_first_series(field.bytes);
      has_metadata |= field.number == metadata_list;
    });
    if (has_metadata) read_metadata_list(request, metadata_list);
  }

  [[gnu::flatten]] void read_second_version(std::string_view request) {
    enum : uint8_t { symbol_list = 4, series_list = 5 };
    walk(request, [&](const Field& field) {
      if (field.number != symbol_list) return;
      symbols_.push_back(field.bytes);
      is_utf8_.push_back(is_ascii(field.bytes) || is_utf8(field.bytes));
    });
    walk(request, [&](const Field& field) {
      if (field.number == series_list && goes_on()) read_second_series(field.bytes);
    });
  }

  [[nodiscard]] bool is_whole() const { return is_whole_; }
  [[nodiscard]] bool is_too_large() const { return unfolded_bytes_ > most_unfolded_bytes; }
  [[nodiscard]] Written written() const { return written_; }

 private:
  [[nodiscard]] bool goes_on() const {
    return is_whole_ && !incoming_.overflowed() && !is_too_large();
  }

  template <class Visitor>
  void walk(std::string_view message, Visitor visit) {
    if (!proto::for_each(message, visit)) is_whole_ = false;
  }

  void begin_series() {
    record_.cut_to(0);
    names_.clear();
    name_ = {};
    fault_ = nullptr;
    label_bytes_ = 0;
    is_sorted_ = true;
  }

  /// Returns whether it is the metric's name.
  [[gnu::always_inline]] bool note_label(std::string_view name, std::string_view value) {
    if (name.empty() || name.size() > most_name_bytes) [[unlikely]] {
      if (fault_ == nullptr) fault_ = "a label's name is empty, or longer than 1KiB";
      return false;
    }
    is_sorted_ = is_sorted_ && (names_.empty() || comes_before(names_.back(), name));
    if (names_.size() <= metric::most_labels) names_.emplace_back(name.data(), name.size());
    label_bytes_ += name.size() + value.size();
    if (!are_same(name, "__name__")) return false;
    name_ = value;
    return true;
  }

  void check_labels() {
    if (fault_ != nullptr) return;
    if (name_.empty()) fault_ = "it has no label __name__";
    if (names_.size() > metric::most_labels) fault_ = "it has more than 1000 labels";
    if (label_bytes_ > metric::most_label_bytes) fault_ = "its labels take more than 256KiB";
    if (is_sorted_ || fault_ != nullptr) return;
    std::ranges::sort(names_);
    if (std::ranges::adjacent_find(names_) != names_.end()) fault_ = "it has a label twice";
  }

  /// The labels' bytes are copied as they are, as many at once as stand together.
  void read_first_series(std::string_view series) {
    enum : uint8_t { sample = 2, histogram = 4 };
    begin_series();
    std::string_view run(series.data(), 0);
    // Samples come last, and then this is only they.
    const char* rest = nullptr;
    const auto copy = [&](std::string_view name, std::string_view value, std::string_view whole) {
      const bool is_name = note_label(name, value);
      if (!is_name && run.end() == whole.begin()) return void(run = {run.begin(), whole.end()});
      if (!run.empty()) record_.put(run);
      if (is_name) record_.put_bytes(Record::name, value);
      run = whole.substr(is_name ? whole.size() : 0);
    };
    const auto skip = [&](const Field& field) {
      if (rest == nullptr) rest = field.raw.data();
    };
    if (!for_each_labelled(series, copy, skip)) is_whole_ = false;
    record_.put(run);
    if (!is_ascii(record_.view())) check_texts(series);
    check_labels();
    if (rest != nullptr) add_samples({rest, series.data() + series.size()}, sample, histogram);
  }

  [[gnu::noinline]] void check_texts(std::string_view series) {
    const auto check = [&](std::string_view name, std::string_view value, std::string_view) {
      if (!is_utf8(name) || !is_utf8(value)) fault_ = "a label is not UTF-8";
    };
    for_each_labelled(series, check, [](const Field&) {});
    walk(series, [](const Field&) {});
  }

  std::string_view symbol(uint64_t reference) {
    if (reference < symbols_.size() && is_utf8_[reference]) return symbols_[reference];
    if (reference != 0) fault_ = "it refers to a symbol that is missing, or is not UTF-8";
    return {};
  }

  void read_second_series(std::string_view series) {
    enum : uint8_t { references = 1, sample = 2, histogram = 3, metadata = 5 };
    begin_series();
    texts_.clear();
    std::string_view said;
    bool has_samples = false;
    bool has_histograms = false;
    const auto refer = [&](uint64_t reference) {
      if (texts_.size() < 2 * metric::most_labels + 2) texts_.push_back(symbol(reference));
    };
    walk(series, [&](const Field& field) {
      if (field.number == metadata) said = field.bytes;
      has_samples |= field.number == sample;
      has_histograms |= field.number == histogram;
      if (field.number != references) return;
      if (!field.is_sized()) refer(field.bits);
      ByteReader in(field.bytes);
      while (!in.empty()) refer(in.varint());
      is_whole_ = is_whole_ && in.ok();
    });
    if (texts_.size() % 2 != 0) fault_ = "a label has no value";
    for (size_t i = 0; i + 1 < texts_.size(); i += 2) note_label(texts_[i], texts_[i + 1]);
    // Series that are rejected make no events, whose size would otherwise end the work.
    if ((unfolded_bytes_ += label_bytes_) > most_unfolded_bytes) return;
    check_labels();
    if (!has_samples && !has_histograms) return;
    for (size_t i = 0; fault_ == nullptr && i < texts_.size(); i += 2)
      put_label(texts_[i], texts_[i + 1]);
    if (!said.empty() && fault_ == nullptr) describe(said, has_samples);
    add_samples(series, sample, histogram);
  }

  void put_label(std::string_view name, std::string_view value) {
    if (are_same(name, "__name__")) return record_.put_bytes(Record::name, value);
    const auto size_of = [](std::string_view text) {
      return 1 + protozero::length_of_varint(text.size()) + text.size();
    };
    record_.put_number(Record::label, size_of(name) + size_of(value), Wire::length_delimited);
    record_.put_bytes(1, name);
    record_.put_bytes(2, value);
  }

  /// Version 2 describes each series. Of a family's neighbours, only the first keeps all of that.
  void describe(std::string_view metadata, bool has_samples) {
    std::array<uint64_t, 5> fields{};
    walk(metadata, [&](const Field& field) {
      if (field.number < fields.size()) fields.at(field.number) = field.bits;
    });
    const uint64_t number = fields[1] < family_types.size() ? fields[1] : 0;
    const std::string_view type = family_types.at(number);
    const std::string_view family = has_samples ? family_of(name_, type) : name_;
    const bool counts = type == "counter" || (family != name_ && type != "gaugehistogram");
    if (counts) record_.put_bytes(Record::type, "counter");
    const std::string_view help = symbol(fields[3]);
    const std::string_view unit = symbol(fields[4]);
    if ((number != 0 || !help.empty() || !unit.empty()) && std::exchange(family_, family) != family)
      put_family(record_, family, number, help, unit);
  }

  void add_samples(std::string_view fields, uint32_t sample, uint32_t histogram) {
    const size_t labels_end = record_.view().size();
    walk(fields, [&](const Field& field) {
      if ((field.number != sample && field.number != histogram) || !goes_on()) return;
      if (fault_ != nullptr) return reject(fault_);
      record_.cut_to(labels_end);
      field.number == sample ? add_float(field.bytes) : add_histogram(field.bytes);
    });
  }

  void add_float(std::string_view sample) {
    std::array<uint64_t, 4> fields{};
    walk(sample, [&](const Field& field) {
      if (field.number < fields.size()) fields.at(field.number) = field.bits;
    });
    record_.put_number(Record::value, fields[1], Wire::fixed64);
    if (add_event(fields[2], fields[3])) ++written_.samples;
  }

  [[gnu::noinline]] void add_histogram(std::string_view message) {
    const auto histogram = read_histogram(message);
    if (!histogram) return reject(histogram.error().message);
    metrics::is_stale(histogram->sum)
        ? record_.put_number(Record::value, std::bit_cast<uint64_t>(metrics::stale_marker),
                             Wire::fixed64)
        : record_.put_bytes(Record::histogram, message);
    if (add_event(proto::find(message, 15).bits, proto::find(message, 17).bits))
      ++written_.histograms;
  }

  bool add_event(uint64_t time, uint64_t start_time) {
    record_.put_number(Record::time, time);
    if (start_time != 0 && is_time(static_cast<int64_t>(start_time)))
      record_.put_number(Record::start_time, start_time * 1'000'000, Wire::fixed64);
    const uint64_t rejected = incoming_.rejected();
    const Event event{EventKind::metric, incoming_.arrival(), marks_.view(), record_.view()};
    if (!is_time(static_cast<int64_t>(time))) {
      reject("its time is centuries away; times are in milliseconds");
    } else if (event.size() > incoming_.max_event_bytes()) {
      reject("it is over node.max_event_size");
    } else {
      incoming_.add(event);
    }
    return incoming_.rejected() == rejected;
  }

  [[gnu::noinline]] void reject(std::string_view reason) {
    incoming_.reject(incoming_.rejected() > 0 ? ""
                                              : fmt::format("series {}: {}", quote(name_), reason));
  }

  [[gnu::noinline]] void read_metadata_list(std::string_view request, uint32_t number) {
    const AttributeList marks = native::mark(metadata_encoding);
    proto::for_each_item(request, number, [&](std::string_view metadata) {
      walk(metadata, [](const Field&) {});
      const std::string_view name = proto::find(metadata, 2).bytes;
      if (name.empty() || !goes_on()) return;
      record_.cut_to(0);
      put_family(record_, name, proto::find(metadata, 1).bits, proto::find(metadata, 4).bytes,
                 proto::find(metadata, 5).bytes);
      incoming_.add({EventKind::record, incoming_.arrival(), marks.view(), record_.view()});
    });
  }

  RequestEvents& incoming_;
  const AttributeList marks_ = native::mark(sample_encoding);
  bool is_whole_ = true;
  Written written_;
  uint64_t unfolded_bytes_ = 0;
  std::vector<std::string_view> symbols_;
  std::vector<bool> is_utf8_;  ///< For each symbol.
  std::string_view family_;    ///< The last that was described.

  // Of the series at hand:
  RecordBuffer record_;
  std::string_view name_;
  std::vector<std::string_view> names_;
  std::vector<std::string_view> texts_;  ///< Its labels' names and values by turns, in version 2.
  size_t label_bytes_ = 0;
  bool is_sorted_ = true;
  const char* fault_ = nullptr;
};

}  // namespace

std::string_view family_of(std::string_view series, std::string_view type) {
  if (!type.ends_with("histogram") && type != "summary") return series;
  for (const std::string_view suffix : {"_bucket", "_count", "_sum", "_gcount", "_gsum"}) {
    if (series.ends_with(suffix) && series != suffix)
      return series.substr(0, series.size() - suffix.size());
  }
  return series;
}

Result<Written> split(Version version, std::string_view request, RequestEvents& incoming) {
  incoming.expect(request.size());
  Splitter splitter(incoming);
  version == Version::one ? splitter.read_first_version(request)
                          : splitter.read_second_version(request);
  if (splitter.is_too_large()) return fail(Code::full, RequestEvents::overflow_reason);
  if (splitter.is_whole()) return splitter.written();
  return fail(Code::invalid, "it is not the protobuf of a {}",
              version == Version::one ? first_message : second_message);
}

}  // namespace weir::remote_write
