// steps.ipp: the compiled part of steps.hpp.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <exception>
#include <string_view>
#include <utility>

#include "statekit/binary/background/steps.hpp"
#include "statekit/core/os/store.hpp"

namespace statekit::detail {

inline constexpr std::string_view step_prefix = "step-";

/// Padded, so that a listing shows the files in order.
inline std::string name_of_step(std::int64_t step) {
  if (step < 0) throw ConversionError(concat("expected a step of 0 or more, found ", step));
  constexpr std::size_t width = 8;
  const std::string digits = concat(step);
  return concat(step_prefix, std::string(width - std::min(width, digits.size()), '0'), digits,
                ".sk");
}

/// Nothing unless the name is exactly one that `name_of_step` gives.
inline std::optional<std::int64_t> step_of_name(std::string_view name) {
  if (!name.starts_with(step_prefix)) return std::nullopt;
  std::int64_t step = -1;
  std::from_chars(name.data() + step_prefix.size(), name.data() + name.size(), step);
  if (step < 0 || name != name_of_step(step)) return std::nullopt;
  return step;
}

inline Steps::Options checked_options(const Steps::Options& options) {
  const auto require_count = [](const char* name, std::int64_t count) {
    if (count >= 1) return;
    throw ConversionError(concat("expected ", name, " to be 1 or more, found ", count));
  };
  require_count("keep", options.keep.value_or(1));
  require_count("keep_every", options.keep_every.value_or(1));
  return options;
}

STATEKIT_STRUCTOR Steps::Steps(const std::filesystem::path& folder, const Options& options)
    : options_(checked_options(options)),
      store_(std::make_shared<FolderStore>(fixed_path(folder))) {}

STATEKIT_STRUCTOR Steps::Steps(std::shared_ptr<const Store> store, const Options& options)
    : options_(checked_options(options)), store_(std::move(store)) {}

STATEKIT_FUNC std::string Steps::locate(std::int64_t step) const {
  return store_->locate(name_of_step(step));
}

STATEKIT_FUNC std::vector<std::int64_t> Steps::stored() const {
  std::vector<std::int64_t> steps;
  for (const std::string& name : store_->names()) {
    if (const std::optional<std::int64_t> step = step_of_name(name)) steps.push_back(*step);
  }
  std::sort(steps.begin(), steps.end());
  return steps;
}

STATEKIT_FUNC bool Steps::has(std::int64_t step) const {
  const std::vector<std::int64_t> steps = stored();
  return std::binary_search(steps.begin(), steps.end(), step);
}

STATEKIT_FUNC std::vector<std::int64_t> Steps::list() const {
  std::vector<std::int64_t> steps = stored();
  const auto lock = lock_saves();
  for (const std::int64_t step : damaged_) std::erase(steps, step);
  return steps;
}

STATEKIT_FUNC bool Steps::is_damaged(std::int64_t step) const {
  return std::find(damaged_.begin(), damaged_.end(), step) != damaged_.end();
}

STATEKIT_FUNC void Steps::set_damaged(std::int64_t step, bool damaged) {
  const auto lock = lock_saves();
  std::erase(damaged_, step);
  if (damaged) damaged_.push_back(step);
}

STATEKIT_FUNC std::vector<std::int64_t> Steps::needless_after(std::int64_t newest) const {
  if (!options_.keep) return {};
  const std::vector<std::int64_t> steps = stored();
  std::vector<std::int64_t> needless;
  const auto lock = lock_saves();
  std::int64_t kept = 1;
  // Later steps, as a run that went back has, are no older than this one: they stay, uncounted.
  for (auto at = std::lower_bound(steps.begin(), steps.end(), newest); at != steps.begin();) {
    const std::int64_t step = *--at;
    if (kept < *options_.keep) {
      kept += is_damaged(step) ? 0 : 1;
    } else if (!options_.keep_every || step % *options_.keep_every != 0) {
      needless.push_back(step);
    }
  }
  return needless;
}

STATEKIT_FUNC void Steps::catch_up(std::int64_t next) {
  const std::vector<std::int64_t> steps = list();
  const auto after = std::lower_bound(steps.begin(), steps.end(), next);
  if (after == steps.begin()) return;
  const std::vector<std::int64_t> needless = needless_after(*(after - 1));
  if (needless.empty() || !is_whole(*(after - 1))) return;
  store_->sync();
  for (const std::int64_t step : needless) store_->remove(name_of_step(step));
}

STATEKIT_FUNC void Steps::write(std::int64_t step, const Snapshot& snapshot,
                                const Progress& progress) {
  try {
    if (options_.keep && !has_written_.exchange(true)) catch_up(step);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it is tried again below.
  }
  store_->write(
      name_of_step(step), [&](Output& output) { snapshot.commit_message(std::move(output), true); },
      progress);
  set_damaged(step, false);
  std::exception_ptr failure;  // One file that cannot be removed must not keep the others.
  for (const std::int64_t old : needless_after(step)) {
    try {
      store_->remove(name_of_step(old));
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

STATEKIT_FUNC bool Steps::is_whole(std::int64_t step) const {
  const FileContent content = store_->read(name_of_step(step));
  try {
    const LoadOptions options{.limits = {any_depth, max_uint64}};
    const Input input{content.bytes, content.owner};
    Reader reader(input, options);
    return reader.read_body([&] {
      reader.skip();
      return true;
    });
  } catch (const DecodeError&) {
    return false;
  }
}

STATEKIT_FUNC void Steps::read(std::optional<std::int64_t> step, const Read& load,
                               const Warn& warn) {
  const auto refuse = [&](const std::string& wanted) {
    throw NotFoundError(ErrorDetails{.reason = concat("expected ", wanted, ", found none"),
                                     .file = store_->locate("")});
  };
  if (step) {
    const std::string place = locate(*step);
    if (!has(*step)) refuse(concat("a checkpoint of step ", *step));
    return load(place);
  }
  std::exception_ptr damage;
  for (std::vector<std::int64_t> left = stored(); !left.empty();) {
    const std::int64_t newest = left.back();
    left.pop_back();
    try {
      load(locate(newest));
      return set_damaged(newest, false);
    } catch (const DecodeError& error) {
      if (is_whole(newest)) throw;
      set_damaged(newest, true);
      if (!damage) damage = std::current_exception();
      warn(
          concat("passing over the damaged checkpoint ", name_of_step(newest), ": ", error.what()));
    } catch (const IoError&) {
      if (has(newest)) throw;
      left = stored();  // Another process has saved since, and removed this one.
    }
  }
  if (damage) std::rethrow_exception(damage);
  refuse("a checkpoint");
}

STATEKIT_FUNC void print_warning(const std::string& text) {
  std::fprintf(stderr, "statekit: %s\n", text.c_str());
}

}  // namespace statekit::detail
