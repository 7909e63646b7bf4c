// futures.hpp: background saves that give a future. Only a file that starts one compiles these.
#pragma once

#include <exception>
#include <filesystem>
#include <future>
#include <memory>
#include <typeinfo>
#include <utility>

#include "statekit/binary/background/snapshot.hpp"

namespace statekit::detail {

/// A future cannot tell whether it was asked, but its error can tell that it was read.
template <class Base>
class WatchedError final : public Base {
 public:
  /// A copy of `failure`, if that is exactly a `Base`. Otherwise `failure` itself.
  static std::exception_ptr from(const std::exception_ptr& failure) {
    try {
      std::rethrow_exception(failure);
#ifdef __cpp_rtti
    } catch (const Base& error) {
      const bool is_exact = typeid(error) == typeid(Base);
      return is_exact ? std::make_exception_ptr(WatchedError(error, failure)) : failure;
#endif
    } catch (...) {
      return failure;
    }
  }

  [[nodiscard]] const char* what() const noexcept override {
    forget_failure(failure_);
    return Base::what();
  }

 private:
  WatchedError(const Base& error, std::exception_ptr failure)
      : Base(error), failure_(std::move(failure)) {}

  std::exception_ptr failure_;
};

/// Has a thread call `write` with the path, as it is to be understood now.
template <class Write>
std::future<void> start_writing(const std::filesystem::path& path, Write write) {
  std::promise<void> promise;
  std::future<void> future = promise.get_future();
  const std::filesystem::path place = fixed_path(path);
  start_save(
      place, [place, write = std::move(write)] { write(place); },
      [promise = std::move(promise)](const std::exception_ptr& failure) mutable {
        if (!failure) return promise.set_value();
        promise.set_exception(
            WatchedError<IoError>::from(WatchedError<EncodeError>::from(failure)));
      });
  return future;
}

/// As `save_message`, to a file.
template <class T>
std::future<void> start_saving_message(const std::filesystem::path& path, const T& state,
                                       const SaveOptions& options, Losses& losses) {
  return detail::start_writing(
      path,
      [snapshot = detail::snapshot_message(state, options.limits, losses),
       durable = options.durable, progress = options.progress](const std::filesystem::path& place) {
        snapshot->commit_message(AtomicFile(place, progress, durable), durable);
      });
}

}  // namespace statekit::detail
