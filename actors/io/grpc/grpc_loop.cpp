#include "actors/io/grpc/grpc_loop.hpp"

#include <absl/synchronization/mutex.h>
#include <grpc/grpc.h>
#include <grpc/support/log.h>
#include <grpcpp/impl/grpc_library.h>

#include "actors/runtime/ordering.hpp"

namespace weir {
namespace {

[[maybe_unused]] const grpc::internal::GrpcLibraryInitializer initializer;

GrpcMessage text_of(const grpc::ByteBuffer& buffer) {
  std::vector<grpc::Slice> slices;
  std::string text;
  if (!buffer.Dump(&slices).ok()) return std::nullopt;
  text.reserve(buffer.Length());
  for (const grpc::Slice& slice : slices)
    text.append(reinterpret_cast<const char*>(slice.begin()), slice.size());
  return text;
}

}  // namespace

grpc::ByteBuffer buffer_of(std::string text) {
  auto* owner = new std::string(std::move(text));
  const grpc::Slice slice(
      owner->data(), owner->size(),
      [](void* held) {
        ordering::take_over(held);
        delete static_cast<std::string*>(held);
      },
      owner);
  ordering::hand_over(owner);
  return {&slice, 1};
}

void GrpcLoop::prepare_library() {
  static std::once_flag once;
  std::call_once(once, [] {
    // Its own log would let any caller write to ours without limit. Calls report their errors.
    gpr_set_log_function([](gpr_log_func_args*) {});
    // Debian's build checks the order of every lock.
    absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
    // Never undone, since its shutdown runs on a thread that would race with the process's exit.
    grpc_init();
  });
}

GrpcLoop::GrpcLoop(std::unique_ptr<grpc::CompletionQueue> queue)
    : queue_(std::move(queue)), thread_([this] {
        pthread_setname_np(pthread_self(), "grpc");
        void* tag = nullptr;
        for (bool ok = false; queue_->Next(&tag, &ok);) {
          const auto held = lock();
          const std::unique_ptr<Completion> completion(static_cast<Completion*>(tag));
          (*completion)(ok);
        }
      }) {}

void GrpcLoop::close() {
  {
    const auto held = lock();
    closed_ = true;
  }
  queue_->Shutdown();
  thread_.join();
}

void GrpcDuplex::read(Reply<GrpcMessage> done) {
  if (loop_.closed()) return;
  reader().Read(&incoming_,
                GrpcLoop::tag([self = shared_from_this(), done = std::move(done)](bool ok) mutable {
                  GrpcMessage message = ok ? text_of(self->incoming_) : std::nullopt;
                  self->incoming_.Clear();
                  done(std::move(message));
                }));
}

void GrpcDuplex::write(std::string message, Reply<> done) {
  if (broken_) return done(fail(Code::unavailable, "the call has ended"));
  enqueue(
      [this, buffer = buffer_of(std::move(message))](void* tag) { writer().Write(buffer, tag); },
      std::move(done));
}

void GrpcDuplex::enqueue(UniqueFunction<void(void*)> start, Reply<> done) {
  writes_.emplace_back(std::move(start), std::move(done));
  if (writes_.size() == 1) start_next();
}

void GrpcDuplex::start_next() {
  if (broken_ || loop_.closed()) writes_.clear();
  if (writes_.empty()) return;
  writes_.front().first(GrpcLoop::tag([self = shared_from_this()](bool ok) {
    Reply<> done = std::move(self->writes_.front().second);
    self->writes_.pop_front();
    self->broken_ = !ok;
    self->start_next();
    done(ok ? Result<>() : fail(Code::unavailable, "the call has ended"));
  }));
}

}  // namespace weir
