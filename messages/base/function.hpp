#pragma once

#include <memory>
#include <type_traits>
#include <utility>

namespace weir {

template <class Signature>
class UniqueFunction;

/// Like `std::function`, for callables that can only be moved. C++23 has it as
/// `move_only_function`.
template <class Return, class... Arguments>
class UniqueFunction<Return(Arguments...)> {
 public:
  UniqueFunction() = default;

  template <class Callable>
  requires(!std::is_same_v<Callable, UniqueFunction> &&
           std::is_invocable_r_v<Return, Callable&, Arguments...>)
      UniqueFunction(Callable callable)  // NOLINT(google-explicit-constructor)
      : target_(std::make_unique<Holder<Callable>>(std::move(callable))) {}

  explicit operator bool() const { return target_ != nullptr; }

  Return operator()(Arguments... arguments) {
    return target_->call(std::forward<Arguments>(arguments)...);
  }

 private:
  struct Target {
    virtual ~Target() = default;
    virtual Return call(Arguments... arguments) = 0;
  };

  template <class Callable>
  struct Holder final : Target {
    explicit Holder(Callable held) : callable(std::move(held)) {}
    ~Holder() noexcept override {}  // NOLINT(*-equals-default): KJ's destructors may throw.
    Return call(Arguments... arguments) override {
      return callable(std::forward<Arguments>(arguments)...);
    }
    Callable callable;
  };

  std::unique_ptr<Target> target_;
};

using Task = UniqueFunction<void()>;

}  // namespace weir
