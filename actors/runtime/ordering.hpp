#pragma once

#if defined(__has_feature) && !defined(__SANITIZE_THREAD__)
#if __has_feature(thread_sanitizer)
#define WEIR_THREAD_SANITIZER
#endif
#elif defined(__SANITIZE_THREAD__)
#define WEIR_THREAD_SANITIZER
#endif

#ifdef WEIR_THREAD_SANITIZER
#include <sanitizer/tsan_interface.h>
#endif

/// Tells ThreadSanitizer of the order that an uninstrumented library gives to work on two threads.
namespace weir::ordering {

inline void hand_over([[maybe_unused]] void* object) {
#ifdef WEIR_THREAD_SANITIZER
  __tsan_release(object);
#endif
}

inline void take_over([[maybe_unused]] void* object) {
#ifdef WEIR_THREAD_SANITIZER
  __tsan_acquire(object);
#endif
}

/// Comes after every earlier turn with the same object.
class Turn {
 public:
  explicit Turn(void* object) : object_(object) { take_over(object_); }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() { hand_over(object_); }

 private:
  void* object_;
};

}  // namespace weir::ordering
