#include "sim/simulator/fabric.hpp"

namespace weir::sim {

class Fabric::Port final : public Network {
 public:
  Port(Fabric& fabric, std::string host) : fabric_(fabric), host_(std::move(host)) {}

  void accept(Acceptor acceptor) override { fabric_.acceptors_[host_] = std::move(acceptor); }
  std::shared_ptr<Link> dial(const Address& address) override {
    return fabric_.dial(host_, address.host);
  }
  std::shared_ptr<Link> dial_seed(const Address& address) override { return dial(address); }
  void close() override { fabric_.acceptors_.erase(host_); }

 private:
  Fabric& fabric_;
  std::string host_;
};

std::unique_ptr<Network> Fabric::attach(const std::string& host) {
  return std::make_unique<Port>(*this, host);
}

void Fabric::heal() {
  blocked_.clear();
  isolated_.clear();
  for (auto& [name, host] : hosts_) host.delay = {};
}

void Fabric::reset(const std::string& host) {
  for (const auto& weak : std::exchange(hosts_[host].wires, {})) {
    if (const auto wire = weak.lock()) wire->cut();
  }
}

bool Fabric::passes(const std::string& from, const std::string& to) const {
  return from == to ||
         (!isolated_.contains(from) && !isolated_.contains(to) && !blocked_.contains({from, to}));
}

std::shared_ptr<Link> Fabric::dial(const std::string& from, const std::string& to) {
  auto [near, far] = Wire::connect(world_);
  near->set_route([this, from, to] { return passes(from, to); });
  far->set_route([this, from, to] { return passes(to, from); });
  for (const auto& [end, host] : {std::pair(near, from), std::pair(far, to)}) {
    std::erase_if(hosts_[host].wires, std::mem_fn(&std::weak_ptr<Wire>::expired));
    hosts_[host].wires.push_back(end);
    end->set_toll([&one = hosts_[from], &other = hosts_[to]](size_t bytes) {
      one.bytes += bytes;
      other.bytes += bytes;
      return std::max(one.delay, other.delay);
    });
  }
  // Otherwise the far end is dropped, which is a refusal or, if nothing gets back, a black hole.
  const auto acceptor = acceptors_.find(to);
  if (acceptor != acceptors_.end() && passes(from, to)) acceptor->second(far, from);
  return near;
}

}  // namespace weir::sim
