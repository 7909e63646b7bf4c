// adapters.hpp: time points, bitsets, atomics, queues, stacks and valarrays, as other types.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "statekit/core/base/text.hpp"
#include "statekit/core/error.hpp"
#include "statekit/reflect/describe.hpp"
#include "statekit/reflect/types/shapes.hpp"

namespace statekit::detail {

template <class T>
concept HasNoFields =
    !requires { describe<T>::fields; } && !requires { typename describe<T>::bases; };

/// The clock's name stands for its epoch.
template <class Length>
struct TimePoint {
  std::string clock;
  Length since_epoch{};
};

template <class T>
concept StandardTimePoint = requires(const T& time) {
  typename T::clock;
  { time.time_since_epoch() } -> std::same_as<typename T::duration>;
} && InStandardLibrary<T> && HasNoFields<T>;

template <StandardTimePoint T>
struct BuiltInAdapter<T> {
  using Clock = typename T::clock;
  using State = TimePoint<typename T::duration>;

  static State get_state(const T& time) {
    return {std::string(type_name<Clock>), time.time_since_epoch()};
  }

  static T from_state(const State& state) {
    if (answers_to<Clock>(state.clock)) return T(state.since_epoch);
    throw ConversionError(ErrorDetails{.reason = concat("expected a time of ", type_name<Clock>,
                                                        ", found one of ", quote(state.clock)),
                                       .hint = "clocks count from different epochs"});
  }
};

template <class T>
concept StandardBitset =
    requires(T& bits) { bits.flip().to_ullong(); } && InStandardLibrary<T> && HasNoFields<T>;

template <StandardBitset T>
struct BuiltInAdapter<T> {
  static std::string get_state(const T& bits) { return bits.to_string(); }

  static T from_state(const std::string& text) {
    constexpr std::size_t size = T().size();
    if (text.size() == size && text.find_first_not_of("01") == std::string::npos) return T(text);
    throw ConversionError(concat("expected ", size, " bits, each 0 or 1, found ", text.size(),
                                 " characters: ", quote(text)));
  }
};

template <class T>
  requires StandardAtomic<T> && HasNoFields<T>
struct BuiltInAdapter<T> {
  static typename T::value_type get_state(const T& atomic) { return atomic.load(); }
  static T from_state(typename T::value_type content) { return T(std::move(content)); }
};

template <class T>
concept StandardValarray = requires(const T& numbers) {
  { numbers.cshift(1) } -> std::convertible_to<T>;
  T(std::size_t{1}).resize(1);
} && InStandardLibrary<T> && HasNoFields<T>;

template <StandardValarray T>
struct BuiltInAdapter<T> {
  using State = std::vector<typename T::value_type>;

  static State get_state(const T& numbers) { return State(begin(numbers), end(numbers)); }

  static T from_state(const State& state) {
    T numbers(state.size());
    std::copy(state.begin(), state.end(), begin(numbers));
    return numbers;
  }
};

template <class T>
concept Prioritised = requires { typename T::value_compare; };

/// A comparison that has state, or is a pointer, could not be restored.
template <class T>
concept StandardQueueOrStack =
    requires(T& waiting) {
      typename T::container_type;
      waiting.pop();
    } && InStandardLibrary<T> && HasNoFields<T> &&
    (!Prioritised<T> || (std::is_empty_v<typename T::value_compare> &&
                         std::is_default_constructible_v<typename T::value_compare>));

template <StandardQueueOrStack T>
struct BuiltInAdapter<T> {
  using State = typename T::container_type;

  static const State& get_state(const T& waiting) { return waiting.*Opened::content(); }

  static T from_state(State state) {
    if constexpr (Prioritised<T>) {
      // A heap is left as it is, so that elements of equal priority leave in the same order.
      const typename T::value_compare compare{};
      if (!std::is_heap(state.begin(), state.end(), compare))
        std::make_heap(state.begin(), state.end(), compare);
    }
    T waiting;
    waiting.*Opened::content() = std::move(state);
    return waiting;
  }

 private:
  /// The standard gives the container to derived classes.
  struct Opened : T {
    static constexpr State T::* content() { return &Opened::c; }
  };
};

}  // namespace statekit::detail

template <class Length>
struct statekit::describe<statekit::detail::TimePoint<Length>> {
  using Stored = detail::TimePoint<Length>;
  static constexpr auto fields = std::tuple{field("clock", &Stored::clock).required(),
                                            field("since_epoch", &Stored::since_epoch).required()};
};
