#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "actors/runtime/credit.hpp"
#include "actors/store/stores.hpp"

namespace weir::rpc {

/// One producer's publisher. Once a call of it fails, all later ones do, so none overtakes it.
struct PublisherState {
  StreamName stream;
  Id producer;
  std::optional<Error> broken;
};

/// Takes publish calls to the store. While one append is on its way, small calls for the same
/// partition gather into the next batch, so they share its compression and its fsync.
class Gatherer {
 public:
  struct Call {
    std::shared_ptr<PublisherState> publisher;
    uint64_t first_sequence = 0;
    PayloadPtr events;
    std::string_view frame;  ///< The events as the client compressed them, if it did.
    Reply<> done;
  };

  /// Has a task run on the gatherer's thread, for as long as the gatherer lives. Thread-safe.
  using Poster = std::function<void(Task)>;

  Gatherer(Stores& stores, Credit memory, Poster post)
      : stores_(stores), memory_(std::move(memory)), post_(std::move(post)) {}

  void publish(Call call);

 private:
  struct Waiting {
    Call call;
    Run run;
    BatchPtr batch;  ///< Set if it goes alone.
    Credit::Grant grant;
  };

  struct Lane {
    Credit credit;
    std::deque<Waiting> waiting;
    uint64_t waiting_bytes = 0;
    std::map<uint64_t, std::vector<Waiting>> in_flight;
    Attempt attempt;
  };

  using Key = std::pair<StreamName, uint64_t>;

  void dispatch(const Key& key);
  void send(const Key& key, Lane& lane, std::vector<Waiting> calls);
  void on_stored(const Key& key, uint64_t number, const Result<>& outcome);

  Stores& stores_;
  Credit memory_;
  Poster post_;
  std::map<Key, Lane> lanes_;
  uint64_t next_number_ = 0;
};

}  // namespace weir::rpc
