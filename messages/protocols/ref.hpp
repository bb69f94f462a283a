#pragma once

#include <concepts>
#include <memory>
#include <tuple>
#include <utility>

#include "messages/base/function.hpp"

namespace weir {

/// Whatever a letter can be delivered to.
class Recipient {
 public:
  virtual ~Recipient() = default;
};

using Letter = UniqueFunction<void(Recipient&)>;

class Mailbox {
 public:
  virtual ~Mailbox() = default;

  /// Thread-safe. Letters from one sender arrive in order; if the actor is down they are destroyed.
  virtual void post(Letter letter) = 0;
};

/// The address of an actor that speaks `Protocol`, an abstract class with one method a message.
/// It stays valid across the actor's restarts.
template <class Protocol>
class Ref {
 public:
  Ref() = default;
  explicit Ref(std::shared_ptr<Mailbox> mailbox) : mailbox_(std::move(mailbox)) {}

  template <std::derived_from<Protocol> Wider>
  Ref(const Ref<Wider>& wider) : mailbox_(wider.mailbox_) {}  // NOLINT(google-explicit-constructor)

  template <class Part, class... Parameters>
  requires std::derived_from<Protocol, Part>
  void tell(void (Part::*message)(Parameters...), std::decay_t<Parameters>... arguments) const {
    mailbox_->post([message, held = std::tuple(std::move(arguments)...)](Recipient& to) mutable {
      std::apply([&](auto&... each) { (dynamic_cast<Part&>(to).*message)(std::move(each)...); },
                 held);
    });
  }

 private:
  template <class>
  friend class Ref;

  std::shared_ptr<Mailbox> mailbox_;
};

}  // namespace weir
