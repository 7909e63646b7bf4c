// on_demand.hpp: a value that is made when a thread first asks for it.
#pragma once

#include <mutex>
#include <optional>

namespace statekit::formats::detail {

template <class T>
class OnDemand {
 public:
  /// If `make` throws, the next call tries again.
  template <class Make>
  const T& get(const Make& make) const {
    const std::lock_guard lock(mutex_);
    if (!made_) made_.emplace(make());
    return *made_;
  }

 private:
  mutable std::mutex mutex_;
  mutable std::optional<T> made_;
};

}  // namespace statekit::formats::detail
