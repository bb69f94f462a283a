#pragma once

#include <grpcpp/completion_queue.h>
#include <grpcpp/support/async_stream.h>
#include <grpcpp/support/byte_buffer.h>

#include <deque>
#include <mutex>
#include <thread>

#include "actors/io/grpc/grpc.hpp"

/// What gRPC's server and client sides have in common.
namespace weir {

/// Runs what a completion queue reports, on a thread of its own and under one lock. Whoever starts
/// an operation holds that lock too.
class GrpcLoop {
 public:
  using Completion = UniqueFunction<void(bool ok)>;

  /// Once for the process, before any other use of the library.
  static void prepare_library();

  explicit GrpcLoop(std::unique_ptr<grpc::CompletionQueue> queue);

  [[nodiscard]] grpc::CompletionQueue* queue() const { return queue_.get(); }
  static void* tag(Completion completion) { return new Completion(std::move(completion)); }

  [[nodiscard]] std::unique_lock<std::recursive_mutex> lock() { return std::unique_lock(mutex_); }
  /// No operation may start once it is.
  [[nodiscard]] bool closed() const { return closed_; }
  /// Waits for the operations in hand, so their calls must have been cancelled.
  void close();

 private:
  std::unique_ptr<grpc::CompletionQueue> queue_;
  std::recursive_mutex mutex_;
  bool closed_ = false;
  std::thread thread_;
};

/// Takes the text over without a copy.
grpc::ByteBuffer buffer_of(std::string text);

/// Reads and queued writes on one call. Its user holds the loop's lock.
class GrpcDuplex : public std::enable_shared_from_this<GrpcDuplex> {
 public:
  explicit GrpcDuplex(GrpcLoop& loop) : loop_(loop) {}
  virtual ~GrpcDuplex() = default;

  void read(Reply<GrpcMessage> done);
  void write(std::string message, Reply<> done);
  /// Queues an operation that counts as a write. `start` gets its tag.
  void enqueue(UniqueFunction<void(void* tag)> start, Reply<> done = {});

 private:
  virtual grpc::internal::AsyncReaderInterface<grpc::ByteBuffer>& reader() = 0;
  virtual grpc::internal::AsyncWriterInterface<grpc::ByteBuffer>& writer() = 0;
  void start_next();

  GrpcLoop& loop_;
  grpc::ByteBuffer incoming_;
  std::deque<std::pair<UniqueFunction<void(void*)>, Reply<>>> writes_;
  bool broken_ = false;
};

}  // namespace weir
