// callback.hpp: a callable that options can hold and still be constexpr.
#pragma once

#include <atomic>
#include <concepts>
#include <cstddef>
#include <type_traits>
#include <utility>

namespace statekit::detail {

/// Holds any callable of these arguments, which its copies share, or nothing.
template <class... Arguments>
class Callback {
 public:
  constexpr Callback() = default;

  template <std::invocable<Arguments...> Function>
    requires(!std::derived_from<Function, Callback>)
  Callback(Function function) {  // NOLINT(google-explicit-constructor): options take a lambda.
    // A null pointer or an empty std::function is no callback.
    if constexpr (std::is_pointer_v<Function> || requires { function.operator bool(); }) {
      if (!function) return;
    }
    shared_ = new Held<Function>(std::move(function));
  }

  constexpr Callback(const Callback& other) noexcept : shared_(other.shared_) {
    if (shared_ != nullptr) ++shared_->owners;
  }
  constexpr Callback& operator=(Callback other) noexcept {
    std::swap(shared_, other.shared_);
    return *this;
  }
  constexpr ~Callback() {
    if (shared_ != nullptr) release(shared_);
  }

  constexpr explicit operator bool() const noexcept { return shared_ != nullptr; }

  void operator()(Arguments... arguments) const {
    if (shared_ != nullptr) shared_->call(arguments...);
  }

 private:
  // Counted by hand, since with a shared_ptr no options could be constexpr.
  struct Shared {
    virtual ~Shared() = default;
    virtual void call(Arguments... arguments) = 0;
    std::atomic<std::size_t> owners{1};
  };

  template <class Function>
  struct Held final : Shared {
    explicit Held(Function held) : function(std::move(held)) {}
    void call(Arguments... arguments) override { function(arguments...); }
    Function function;
  };

  [[gnu::noinline]] static void release(Shared* shared) noexcept {
    if (--shared->owners == 0) delete shared;
  }

  Shared* shared_ = nullptr;
};

}  // namespace statekit::detail
