#include <cxxabi.h>
#include <fmt/core.h>
#include <malloc.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <condition_variable>
#include <ctime>
#include <fstream>
#include <random>
#include <thread>

#include "messages/base/processors.hpp"
#include "messages/base/random.hpp"
#include "nodes/client/tree.hpp"

namespace weir::client {
namespace {

/// Beyond these, messages go as trees of their own, so that a long task takes no more memory and
/// all of it is counted.
constexpr size_t most_tree_bytes = size_t{256} << 10U;
constexpr size_t most_depth = 90;

constexpr size_t trace_id_size = 32;
constexpr size_t id_size = 16;

std::string new_id() {
  // Seeded again in a child process, which would repeat its parent's.
  thread_local std::pair<pid_t, std::mt19937_64> source;
  if (const pid_t process = ::getpid(); std::exchange(source.first, process) != process)
    source.second.seed(SystemRandom().next());
  return fmt::format("{:016x}", source.second());
}

TreeHead new_head(std::string parent_id = {}, std::string root_id = {}) {
  return {new_id(), std::move(parent_id),
          root_id.empty() ? new_id() + new_id() : std::move(root_id)};
}

/// "00-TRACE-PARENT-FLAGS"
std::optional<TreeHead> callee_of(std::string_view context) {
  constexpr size_t parent_at = 4 + trace_id_size;
  if (context.size() < parent_at + id_size + 3 || context[2] != '-' ||
      context[parent_at - 1] != '-')
    return std::nullopt;
  const std::string trace(context.substr(3, trace_id_size));
  const std::string parent(context.substr(parent_at, id_size));
  if ((trace + parent).find_first_not_of("0123456789abcdef") != std::string::npos ||
      trace.find_first_not_of('0') == std::string::npos)
    return std::nullopt;
  return new_head(parent, trace);
}

TreeMessage message_of(std::string_view type, std::string_view name, std::string_view data = {}) {
  return {.type = std::string(type),
          .name = std::string(name),
          .data = std::string(data),
          .time = std::chrono::system_clock::now()};
}

TracerOptions completed(TracerOptions options) {
  if (options.service.empty()) throw Error("a tracer needs its service's name", false);
  std::array<char, 256> host{};
  if (options.host.empty() && ::gethostname(host.data(), host.size() - 1) == 0)
    options.host = host.data();
  return options;
}

double cpu_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

std::vector<Figure> process_figures(double cpu_share) {
  const struct mallinfo2 heap = ::mallinfo2();
  std::vector<Figure> figures{
      {"cpu", "percent", 100 * cpu_share / processors()},
      {"heap", "used_bytes", static_cast<double>(heap.uordblks + heap.hblkhd)}};
  std::ifstream status("/proc/self/status");
  double number = 0;
  for (std::string word; status >> word;) {
    if (word == "VmRSS:" && status >> number)
      figures.push_back({"memory", "resident_bytes", 1024 * number});
    if (word == "Threads:" && status >> number) figures.push_back({"threads", "count", number});
  }
  return figures;
}

}  // namespace

struct Transaction::Node {
  struct Tree {
    TreeHead head;
    size_t bytes = 0;
  };

  Tracer::Impl* tracer = nullptr;
  std::shared_ptr<Node> outer;   ///< The thread's innermost when it began, of any tracer.
  std::shared_ptr<Node> parent;  ///< In its tree.
  std::shared_ptr<Tree> tree;
  size_t depth = 0;
  TreeMessage message;
  Instant began = std::chrono::steady_clock::now();
  std::string id;  ///< What a callee names as its parent.
  bool ended = false;

  TreeMessage::Span& span() { return std::get<TreeMessage::Span>(message.body); }

  /// For a part of the trace that is sent apart, below this.
  TreeHead head_of_part() { return new_head(named(), tree->head.root_id); }

  const std::string& named() {
    // A message that has gone cannot be given a name any more.
    if (id.empty()) id = parent && !ended ? (span().id = new_id()) : tree->head.id;
    return id;
  }
};

class Tracer::Impl {
 public:
  using NodePtr = std::shared_ptr<Transaction::Node>;

  explicit Impl(TracerOptions options)
      : options_(completed(std::move(options))),
        producer_({options_.stream, options_.connection, options_.buffer_bytes}) {
    if (options_.heartbeat > 0ms)
      heartbeats_ = std::jthread([this](const std::stop_token& stop) { send_heartbeats(stop); });
  }

  static NodePtr& innermost() {
    thread_local NodePtr node;
    // Transactions that overlap end in any order, and must not keep each other alive.
    for (NodePtr* link = &node; *link;) {
      if ((*link)->ended) {
        *link = NodePtr((*link)->outer);
      } else {
        link = &(*link)->outer;
      }
    }
    return node;
  }

  [[nodiscard]] NodePtr current() const {
    NodePtr node = innermost();
    while (node && (node->ended || node->tracer != this)) node = NodePtr(node->outer);
    return node;
  }

  void report(TreeMessage message) {
    const NodePtr parent = current();
    parent ? attach(*parent, std::move(message)) : send(new_head(), message);
  }

  void report_heartbeat(std::vector<Figure> figures) {
    TreeMessage message = message_of("Heartbeat", options_.host);
    message.body = std::move(figures);
    report(std::move(message));
  }

  void attach(Transaction::Node& parent, TreeMessage message) {
    if (parent.ended || (parent.tree->bytes += message.own_bytes()) > most_tree_bytes)
      return send(parent.head_of_part(), message);
    parent.span().children.push_back(std::move(message));
  }

  void send(const TreeHead& head, const TreeMessage& root) {
    thread_local const std::string thread = std::to_string(::gettid());
    try {
      const std::string body = encode_tree(options_, thread, head, root);
      producer_.try_send({.body = body, .kind = Kind::tree}) ? ++accepted_ : ++dropped_;
    } catch (const Error&) {
      ++dropped_;
    }
  }

  bool flush(std::chrono::milliseconds patience) {
    try {
      return producer_.flush(patience);
    } catch (const Error&) {
      return producer_.acknowledged() + producer_.left_out() >= accepted_;
    }
  }

  [[nodiscard]] uint64_t dropped() const { return dropped_ + producer_.left_out(); }

 private:
  void send_heartbeats(const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any stopped;
    for (double before = cpu_seconds(); !stopped.wait_for(lock, stop, options_.heartbeat,
                                                          [&] { return stop.stop_requested(); });) {
      const double now = cpu_seconds();
      auto figures = process_figures((now - std::exchange(before, now)) /
                                     std::chrono::duration<double>(options_.heartbeat).count());
      figures.push_back({"tracer", "dropped", static_cast<double>(dropped())});
      report_heartbeat(std::move(figures));
    }
  }

  const TracerOptions options_;
  Producer producer_;
  std::atomic<uint64_t> accepted_ = 0;
  std::atomic<uint64_t> dropped_ = 0;
  std::jthread heartbeats_;
};

Tracer::Tracer(TracerOptions options) : impl_(std::make_unique<Impl>(std::move(options))) {}
Tracer::~Tracer() { impl_->flush(1s); }

void Tracer::event(std::string_view type, std::string_view name, std::string_view data) {
  impl_->report(message_of(type, name, data));
}

void Tracer::error(std::string_view name, std::string_view detail) {
  TreeMessage message = message_of("Exception", name, detail);
  message.success = false;
  impl_->report(std::move(message));
}

void Tracer::error(const std::exception& exception) {
  const char* mangled = typeid(exception).name();
  const std::unique_ptr<char, decltype(&std::free)> name(
      abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr), std::free);
  error(name ? name.get() : mangled, exception.what());
}

void Tracer::business(Business data) {
  TreeMessage message = message_of(data.type, data.name);
  message.body = std::move(data);
  impl_->report(std::move(message));
}

void Tracer::heartbeat(std::vector<Figure> figures) { impl_->report_heartbeat(std::move(figures)); }
bool Tracer::flush(std::chrono::milliseconds patience) { return impl_->flush(patience); }
uint64_t Tracer::dropped() const { return impl_->dropped(); }

Transaction::Transaction(Tracer& tracer, std::string_view type, std::string_view name,
                         std::string_view context)
    : node_(std::make_shared<Node>(Node{tracer.impl_.get(), Tracer::Impl::innermost()})) {
  node_->message = message_of(type, name);
  node_->message.body = TreeMessage::Span();
  auto head = callee_of(context);
  const auto parent = head ? nullptr : tracer.impl_->current();
  if (parent && parent->depth < most_depth) {
    std::tie(node_->parent, node_->tree, node_->depth) =
        std::tuple(parent, parent->tree, parent->depth + 1);
  } else {
    node_->tree = std::make_shared<Node::Tree>(Node::Tree{head     ? *head
                                                          : parent ? parent->head_of_part()
                                                                   : new_head()});
  }
  Tracer::Impl::innermost() = node_;
}

std::string Transaction::context() {
  return fmt::format("00-{}-{}-01", trace_id(), node_->named());
}
std::string Transaction::trace_id() const { return node_->tree->head.root_id; }

void Transaction::fail(std::string_view status) {
  node_->message.success = false;
  set_status(status);
}

void Transaction::set_status(std::string_view status) { node_->message.status = status; }
void Transaction::set_data(std::string_view data) { node_->message.data = data; }
void Transaction::set_peer(std::string_view peer) { node_->span().peer = peer; }

void Transaction::end() noexcept {
  Node& node = *node_;
  if (std::exchange(node.ended, true)) return;
  node.span().duration = std::chrono::steady_clock::now() - node.began;
  if (std::uncaught_exceptions() > exceptions_ && node.message.success) fail("exception");
  Tracer::Impl::innermost();
  TreeMessage message = std::exchange(node.message, {.body = TreeMessage::Span()});
  node.parent ? node.tracer->attach(*node.parent, std::move(message))
              : node.tracer->send(node.tree->head, message);
}

}  // namespace weir::client
