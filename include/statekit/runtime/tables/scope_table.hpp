// scope_table.hpp: the variables of one Scope and the link to its parent, behind one lock.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <shared_mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "statekit/core/base/hash_index.hpp"
#include "statekit/core/base/release.hpp"

namespace statekit {
class Scope;
class Variable;
}  // namespace statekit

namespace statekit::detail {

struct NameHash {
  using is_transparent = void;  // NOLINT(readability-identifier-naming)
  std::size_t operator()(std::string_view name) const { return hash_text(name, seed); }

  std::uint64_t seed = hash_seed(this);
};

/// No variable or parent is dropped under the lock, as its destructor may run a user's code.
struct ScopeTable {
  using Variables =
      std::unordered_map<std::string, std::shared_ptr<Variable>, NameHash, std::equal_to<>>;

  ScopeTable() = default;
  ScopeTable(const ScopeTable&) = delete;
  ScopeTable& operator=(const ScopeTable&) = delete;
  ~ScopeTable() {
    variables.clear();
    if (parent) release_without_recursion(std::move(parent));
  }

  std::shared_mutex lock;
  Variables variables;
  std::shared_ptr<Scope> parent;
  /// A scope on the heap that shares this table with one that no `shared_ptr` owns.
  std::weak_ptr<Scope> stand_in;
  std::uint64_t temporary_count = 0;
};

}  // namespace statekit::detail
