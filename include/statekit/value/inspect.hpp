// inspect.hpp: counting, selecting from and comparing trees by their dotted names.
//
//   const Value run = statekit::formats::load("last.ckpt");
//   const Value weights = statekit::select(run, "state_dict");
//   for (const Difference& each : statekit::diff(before, weights)) std::cout << each.name << '\n';
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "statekit/core/limits.hpp"
#include "statekit/core/progress.hpp"
#include "statekit/value/value.hpp"

namespace statekit {

/// What `totals` counts. What has several names counts once for each. A sum that 64 bits cannot
/// hold stays at the most.
struct Totals {
  std::uint64_t leaves = 0;    ///< All but the containers that hold something.
  std::uint64_t tensors = 0;   ///< The leaves that are tensors.
  std::uint64_t elements = 0;  ///< The elements of those tensors.
  std::uint64_t bytes = 0;     ///< The size of those elements.
};

/// Counts what is in a tree. It reads no tensor's elements, and looks at each shared part once.
Totals totals(const Value& tree);

/// The part that has this dotted name; among flat keys, a dict of all that start with it, without
/// that start. If there are both and the part is a dict, the two are joined; any other part
/// comes alone. Throws a `NotFoundError` that suggests a name.
Value select(const Value& tree, std::string_view name);

/// How `diff` compares.
struct DiffOptions {
  /// Numbers are alike if they differ by no more than `atol + rtol * |before|`. With both at zero,
  /// tensors are compared by their bits.
  double atol = 0;
  /// The relative part of that tolerance.
  double rtol = 0;
  /// `max_bytes` bounds what the names may expand to.
  Limits limits{};
  /// Follows the bytes of the tensors in `before`, and may throw to cancel.
  Progress progress{};
  /// Compares the numbers in tensors of one shape and two dtypes. With a tolerance, those within it
  /// are alike. Without one the dtype is a difference, whose summary tells what else is.
  bool across_dtypes = false;
};

/// A leaf that `diff` found added, removed or changed.
struct Difference {
  std::string name;             ///< `(root)` for a tree that is one leaf.
  std::optional<Value> before;  ///< Empty if it was added.
  std::optional<Value> after;   ///< Empty if it was removed.
  /// For tensors whose elements were compared, how many differ and by how much. For records of two
  /// types, their names. Otherwise empty.
  std::string summary{};
};

/// Compares leaves by their dotted names, so that a nested tree equals its flat form, and an enum
/// member its name or its value. The result is in the order of `before`, and then of `after`.
std::vector<Difference> diff(const Value& before, const Value& after,
                             const DiffOptions& options = {});

}  // namespace statekit

#ifndef STATEKIT_COMPILED
#include "statekit/value/tree/inspect.ipp"
#endif
