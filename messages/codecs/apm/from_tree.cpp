#include "messages/base/text.hpp"
#include "messages/codecs/apm/flat.hpp"
#include "messages/schemas/apm.capnp.h"
#include "messages/schemas/wire.hpp"

namespace weir::apm {
namespace {

using In = schema::TreeMessage;

constexpr int deepest_tree = 100;
constexpr unsigned most_fields = 256;
constexpr size_t longest_value = size_t{16} << 10U;

class TreeReader {
 public:
  /// What it reads is a `copy` of the event's body.
  TreeReader(FlatEvents& flat, const Event& event, const char* copy)
      : flat_(flat), tree_{event}, copy_(copy) {}

  void read(schema::Tree::Reader in) {
    tree_ = {tree_.source,
             view(in.getService()),
             view(in.getHost()),
             view(in.getIp()),
             view(in.getThread()),
             view(in.getId()),
             view(in.getParentId()),
             view(in.getRootId()),
             static_cast<uint32_t>(flat_.messages.size())};
    if (tree_.service.empty()) tree_.service = unknown_service;
    read(in.getRoot(), no_parent, tree_.source.time);
    flat_.finish(tree_);
    for (const auto& [message, index] : business_) add_business(message, flat_.messages[index]);
  }

 private:
  /// The same text in the event, which outlasts the copy.
  [[nodiscard]] std::string_view view(capnp::Text::Reader text) const {
    return text.size() == 0 ? "" : tree_.source.body.substr(text.begin() - copy_, text.size());
  }

  void read(In::Reader in, uint32_t parent, Timestamp parents_time) {
    const auto index = static_cast<uint32_t>(flat_.messages.size());
    if (flat_.is_overfull()) return;
    const Timestamp time = in.getTime() == 0 ? parents_time : from_nanoseconds(in.getTime());
    Message& message = flat_.messages.emplace_back(Message{Message::Kind::event,
                                                           in.getSuccess(),
                                                           parent,
                                                           time,
                                                           {},
                                                           view(in.getType()),
                                                           view(in.getName()),
                                                           view(in.getStatus()),
                                                           view(in.getData())});
    if (in.isHeartbeat()) {
      message.kind = Message::Kind::heartbeat;
      for (const auto figure : in.getHeartbeat()) {
        if (flat_.is_overfull()) return;
        flat_.readings.push_back({time, tree_.service, tree_.host, view(figure.getGroup()),
                                  view(figure.getName()), figure.getValue()});
      }
    } else if (in.isBusiness()) {
      message.kind = Message::Kind::business;
      business_.emplace_back(in.getBusiness(), index);
    }
    if (!in.isTransaction()) return;
    const auto transaction = in.getTransaction();
    message.kind = Message::Kind::transaction;
    message.duration = Duration(transaction.getDuration());
    message.id = view(transaction.getId());
    message.peer = view(transaction.getPeer());
    for (const auto child : transaction.getChildren()) read(child, index, time);
  }

  void add_business(In::Business::Reader in, const Message& message) {
    const Tree& tree = flat_.trees.back();
    OwnedEvent& row = flat_.business.emplace_back(
        Event{EventKind::record, message.time, {}, shortened(message.data, longest_value)});
    for (const auto& [name, text] :
         std::initializer_list<std::pair<std::string_view, std::string_view>>{
             {"service", tree.service},
             {"host", tree.host},
             {"type", message.type},
             {"name", message.name},
             {"status", message.status},
             {business::user_id, view(in.getUserId())},
             {business::business_id, view(in.getBusinessId())},
             {"trace_id", tree.trace_id},
             {"tree_id", tree.id}})
      row.attributes.add(name, shortened(text, longest_name));
    const auto given = in.getFields();
    for (unsigned i = 0; i < std::min(given.size(), most_fields); ++i)
      row.attributes.add(std::string(business::field_prefix)
                             .append(shortened(view(given[i].getName()), longest_name)),
                         shortened(view(given[i].getValue()), longest_value));
  }

  FlatEvents& flat_;
  Tree tree_;
  const char* copy_;
  std::vector<std::pair<In::Business::Reader, uint32_t>> business_;
};

}  // namespace

Result<> add_own_tree(FlatEvents& flat, const Event& event) {
  const auto refuse = [](std::string_view cause) {
    return fail(Code::invalid, "it is not a Tree of apm.capnp: " + std::string(cause));
  };
  if (event.body.size() < 2 * sizeof(capnp::word) || event.body.size() % sizeof(capnp::word) != 0)
    return refuse("its size is no whole number of words");
  // The reader needs aligned words. Most trees fit where the last one was, which is still cached.
  thread_local std::array<capnp::word, 2048> usual;
  const size_t count = event.body.size() / sizeof(capnp::word);
  auto large = count > usual.size() ? kj::heapArray<capnp::word>(count) : nullptr;
  const kj::ArrayPtr<capnp::word> words(count > usual.size() ? large.begin() : usual.data(), count);
  event.body.copy(words.asChars().begin(), event.body.size());
  try {
    capnp::FlatArrayMessageReader message(
        words, {.traversalLimitInWords = 4 * words.size(), .nestingLimit = 2 * deepest_tree + 8});
    TreeReader(flat, event, words.asChars().begin()).read(message.getRoot<schema::Tree>());
    return {};
  } catch (const kj::Exception& exception) {
    return refuse(exception.getDescription().cStr());
  }
}

}  // namespace weir::apm
