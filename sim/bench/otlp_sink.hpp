#pragma once

#include <atomic>
#include <mutex>
#include <thread>

#include "actors/io/grpc/grpc.hpp"
#include "actors/io/socket.hpp"
#include "sim/bench/harness.hpp"

namespace weir::bench {

/// An OTLP server that only counts, and takes `delay` for each request.
class OtlpSink {
 public:
  explicit OtlpSink(bool over_http = false, Duration delay = {})
      : over_http_(over_http), delay_(delay) {}

  [[nodiscard]] const Address& address() const { return address_; }
  /// Weir's, that sends here.
  [[nodiscard]] std::string forwarder() const;
  /// Runs the OpenTelemetry Collector from `receiver`, through its queue on disk, to here.
  [[nodiscard]] std::vector<std::string> collector_command(const Scratch& scratch,
                                                           std::string_view signal,
                                                           std::string_view receiver,
                                                           std::string_view options) const;
  /// Throws if more come.
  void await(uint64_t count) const;

  std::atomic<uint64_t> bytes = 0;

 private:
  void count(std::string_view request);
  void in_a_thread(Task task);
  void take(const std::shared_ptr<GrpcServerCall>& call);
  void serve_http(const Descriptor& socket);
  void accept(const std::stop_token& stop);

  bool over_http_;
  Duration delay_;
  std::atomic<uint64_t> records_ = 0;  ///< Spans or logs.
  Address address_ = free_address();
  std::mutex mutex_;
  std::vector<std::jthread> threads_;
  Descriptor listener_ = must(listen_on(address_));
  std::unique_ptr<GrpcServer> server_ =
      GrpcServer::start({64 * mib, 1h}, [this](const auto& call) { take(call); });
  std::jthread acceptor_{[this](const std::stop_token& stop) { accept(stop); }};
};

}  // namespace weir::bench
