#include "actors/transform/filter.hpp"

#include <algorithm>

#include "messages/base/text.hpp"
#include "messages/base/units.hpp"

namespace weir {
namespace {

/// Whether it says nothing but where it came from.
bool is_blank_line(const Event& event) {
  if (event.kind != EventKind::log || (!event.body.empty() && event.body[0] > ' ') ||
      !trim(event.body).empty())
    return false;
  bool bare = true;
  event.attributes.for_each([&](const Attribute& attribute) {
    bare = bare && (attribute.name == "file" || attribute.name == "peer");
  });
  return bare;
}

}  // namespace

void EventDraft::reset(const Event& event) {
  event_ = plain_.emplace(event).event();
  changed_ = timed_ = false;
  derived_.clear();
  copies_.clear();
}

void EventDraft::set_body(std::string_view body) {
  body_.assign(body);
  event_.body = body_;
  changed_ = true;
}

void EventDraft::set_time(Timestamp time) {
  event_.time = time;
  changed_ = true;
}

void EventDraft::replace(const OwnedEvent& event) {
  event_.kind = event.kind;
  set_time(event.time);
  set_attributes(event.attributes);
  set_body(event.body);
}

void EventDraft::replace_stored(OwnedEvent stored) {
  replacement_ = std::move(stored);
  event_ = plain_.emplace(replacement_->view()).event();
  changed_ = true;
}

void EventDraft::set_attribute(std::string_view name, const Value& value) {
  event_.attributes = own_attributes().set(name, value).view();
}

void EventDraft::remove_attribute(std::string_view name) {
  event_.attributes = own_attributes().remove(name).view();
}

AttributeList& EventDraft::own_attributes() {
  // Views of the event stay valid: either the list is the draft's already, or they are of another.
  if (event_.attributes.encoded().data() != attributes_.view().encoded().data())
    attributes_.assign(event_.attributes);
  changed_ = true;
  return attributes_;
}

void EventDraft::set_attributes(const AttributeList& attributes) {
  attributes_.assign(attributes.view());
  event_.attributes = attributes_.view();
  changed_ = true;
}

struct FilterChain::Output {
  Filtered result;
  PayloadBuilder kept;
  std::vector<OwnedEvent> derived;  ///< From the current event, and past all filters.
  std::map<std::string, PayloadBuilder> routed;

  void keep(uint32_t index, const Event& event) {
    kept.add(event);
    result.indices.push_back(index);
  }

  void keep_derived(uint32_t index) {
    for (const OwnedEvent& event : derived) keep(index, event.view());
    derived.clear();
  }

  Filtered finish(PayloadPtr events) {
    result.events = std::move(events);
    for (auto& [stream, builder] : routed) result.routed[stream] = builder.finish();
    return std::move(result);
  }
};

FilterChain::FilterChain(std::vector<std::unique_ptr<Filter>> filters, size_t parsers)
    : filters_(std::move(filters)), parsers_(parsers) {
  while (first_timing_ < parsers_ && !filters_[first_timing_]->sets_time()) ++first_timing_;
  drops_blank_lines_ = parsers_ > 0 && std::ranges::none_of(filters_, &Filter::needs_blank_lines);
}

bool FilterChain::pass(EventDraft& draft, size_t from, Output& out) {
  for (size_t i = from; i < filters_.size(); ++i) {
    draft.timed_ = i > first_timing_;
    const bool kept = filters_[i]->apply(draft);
    for (const auto& [stream, copy] : draft.copies_) out.routed[stream].add(copy.view());
    if (i >= parsers_) out.result.derived += static_cast<uint32_t>(draft.derived_.size());
    for (const OwnedEvent& event : draft.derived_) pass_new(event, i + 1, draft.now(), out);
    draft.copies_.clear();
    draft.derived_.clear();
    if (!kept && i >= parsers_) ++out.result.removed;
    if (!kept) return false;
  }
  return true;
}

void FilterChain::pass_new(const OwnedEvent& event, size_t from, Timestamp now, Output& out) {
  EventDraft draft(event.view(), now);
  if (pass(draft, from, out)) out.derived.push_back(draft.stored());
}

FilterChain::Filtered FilterChain::run(const PayloadPtr& input, uint32_t begin, uint32_t end,
                                       Timestamp now, Filter* first) {
  bool untouched = begin == 0 && end == input->count();
  if (untouched && filters_.empty() && first == nullptr) return {input};
  Output out;
  EventDraft draft({}, now);
  input->for_each(begin, end, [&](uint32_t index, const Event& event) {
    draft.reset(event);
    if (first != nullptr) first->apply(draft);
    const bool blank = drops_blank_lines_ && is_blank_line(event);
    if (blank) ++out.result.removed;
    const bool kept = !blank && pass(draft, 0, out);
    if (untouched && kept && !draft.changed() && out.derived.empty()) return;
    if (std::exchange(untouched, false))
      input->for_each(0, index, std::bind_front(&Output::keep, &out));
    if (kept && draft.changed() && draft.is_native()) {
      out.keep(index, draft.stored().view());
    } else if (kept) {
      out.keep(index, draft.changed() ? draft.event() : event);
    }
    out.keep_derived(index);
  });
  return out.finish(untouched ? input : out.kept.finish());
}

FilterChain::Filtered FilterChain::age(Duration time, Timestamp now) {
  Output out;
  for (size_t i = 0; i < parsers_; ++i) {
    for (const OwnedEvent& event : filters_[i]->age(time)) pass_new(event, i + 1, now, out);
  }
  out.keep_derived(0);
  return out.finish(out.kept.finish());
}

std::vector<std::function<void()>> FilterChain::start_undo() {
  std::vector<std::function<void()>> steps;
  for (const auto& filter : filters_) {
    if (auto step = filter->start_undo()) steps.push_back(std::move(step));
  }
  return steps;
}

bool FilterChain::is_holding() const {
  return std::ranges::any_of(filters_, [](const auto& filter) { return filter->is_holding(); });
}

std::vector<Checkpoint> FilterChain::take_changes() {
  std::vector<Checkpoint> changes;
  for (size_t i = 0; i < parsers_; ++i) {
    for (Checkpoint& change : filters_[i]->take_changes())
      changes.push_back({std::to_string(i) + '/' + change.key, std::move(change.value)});
  }
  return changes;
}

void FilterChain::restore(const Checkpoint& checkpoint) {
  const size_t slash = checkpoint.key.find('/');
  const auto index = parse_count(checkpoint.key.substr(0, slash));
  if (index && *index < parsers_)
    filters_[*index]->restore({checkpoint.key.substr(slash + 1), checkpoint.value});
}

}  // namespace weir
