#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "actors/io/grpc/grpc_client.hpp"

namespace weir {

/// The gRPC calls of one delivery. It stops at the first that fails, and remembers what the others
/// carried, so that the next try does not have the server count that again.
class CallGroup {
 public:
  /// The keys of what the server has accepted of deliveries that failed.
  struct Accepted {
    std::mutex mutex;
    std::unordered_set<uint64_t> keys;
  };

  /// Reads a successful call's answer. It may only report events as discarded.
  using Check = Result<> (*)(std::string_view answer);

  CallGroup(Ref<GrpcClient> client, std::shared_ptr<Accepted> accepted, Attempt attempt)
      : client_(std::move(client)), accepted_(std::move(accepted)), attempt_(std::move(attempt)) {}

  /// If so, it must be left out.
  bool was_accepted(uint64_t key);
  void add(GrpcClient::Request request, std::vector<uint64_t> keys, Check check = nullptr) {
    calls_.push_back({std::move(request), std::move(keys), check});
  }
  [[nodiscard]] size_t size() const { return calls_.size(); }

  static void run(CallGroup group, size_t at_once, Reply<> done);

 private:
  struct Call {
    GrpcClient::Request request;
    std::vector<uint64_t> keys;
    Check check = nullptr;
  };

  static void send_next(const std::shared_ptr<CallGroup>& group);
  void note(const Call& call, const Result<std::string>& answer);
  Result<> finish();

  Ref<GrpcClient> client_;
  /// Its mutex also guards what follows, once the calls are out.
  std::shared_ptr<Accepted> accepted_;
  Attempt attempt_;
  std::vector<Call> calls_;
  size_t next_ = 0;
  std::vector<uint64_t> arrived_;  ///< In this group or an earlier one.
  Result<> outcome_;
  Result<> discards_;
};

}  // namespace weir
