// scope.hpp: named variables, with a parent in which lookups continue.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/runtime/tables/scope_table.hpp"
#include "statekit/runtime/variable.hpp"

namespace statekit {

/// Named variables, with a parent in which lookups continue. Any thread may call any member; what a
/// variable holds is the caller's to guard. A child keeps its parent alive, and a parent does not
/// know its children.
///
/// Where a scope that no `shared_ptr` owns must be handed out or kept alive, a scope on the heap
/// stands in for it: it has another address, but the very same variables and parent.
class Scope : public std::enable_shared_from_this<Scope> {
  using Table = detail::ScopeTable;

 public:
  /// Variables by their names.
  using Variables = std::map<std::string, std::shared_ptr<Variable>, std::less<>>;

  /// An empty root.
  Scope() = default;
  /// A child of `parent`, or a root if that is null.
  explicit Scope(std::shared_ptr<Scope> parent) { table_->parent = std::move(parent); }
  /// A child of `parent`, not a copy.
  explicit Scope(Scope& parent) : Scope(parent.handle()) {}  // NOLINT(*-explicit-constructor)
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  /// Leaves `other` an empty root. No other thread may be using it.
  Scope(Scope&& other)  // NOLINT(*-noexcept-move-*): it allocates.
      : enable_shared_from_this() {
    table_.swap(other.table_);
  }
  /// Takes the variables and the parent of `other`. This scope's children stay its children.
  Scope& operator=(Scope&& other) {  // NOLINT(*-noexcept-move-*): it refuses a cycle.
    if (table_ != other.table_) replace(other.local_vars(), other.parent());
    return *this;
  }
  ~Scope() = default;

  /// A child, which lives for as long as it is held.
  std::shared_ptr<Scope> new_scope() { return std::make_shared<Scope>(handle()); }

  /// The parent; null for a root.
  [[nodiscard]] std::shared_ptr<Scope> parent() const {
    const std::shared_lock guard(table_->lock);
    return table_->parent;
  }

  /// The top ancestor, or this scope.
  [[nodiscard]] std::shared_ptr<Scope> root() const {
    return nearest([](const Table& table) { return table.parent == nullptr; });
  }

  /// The nearest variable of this name, here or in an ancestor; null if there is none.
  [[nodiscard]] std::shared_ptr<Variable> get_var(std::string_view name) const;

  /// The local variable of this name; null if there is none.
  [[nodiscard]] std::shared_ptr<Variable> get_local_var(std::string_view name) const {
    const std::shared_lock guard(table_->lock);
    return find_in(*table_, name);
  }

  /// Whether `get_var` finds the name.
  [[nodiscard]] bool has_var(std::string_view name) const { return get_var(name) != nullptr; }

  /// The variable that `get_var` finds, or else a new, empty, local one.
  std::shared_ptr<Variable> create_var(std::string_view name) {
    std::shared_ptr<Variable> found = get_var(name);
    return found ? found : create_local_var(name);
  }

  /// The local variable of this name, or else a new, empty one, which shadows any of an ancestor.
  std::shared_ptr<Variable> create_local_var(std::string_view name);

  /// A new local variable, and the name made up for it, which shadows nothing.
  std::pair<std::string, std::shared_ptr<Variable>> create_temp_var();

  /// The nearest scope, this one included, that has the name or the variable; null if none has.
  [[nodiscard]] std::shared_ptr<Scope> find_scope(std::string_view name) const {
    return nearest([&](const Table& table) { return table.variables.contains(name); });
  }
  [[nodiscard]] std::shared_ptr<Scope> find_scope(const std::shared_ptr<Variable>& variable) const {
    return find_scope(variable.get());
  }
  [[nodiscard]] std::shared_ptr<Scope> find_scope(const Variable* variable) const;

  /// Removes a local variable, which lives on for whoever holds it. False if there was none.
  bool erase(std::string_view name);

  /// Removes several, and gives the number of variables removed.
  std::size_t erase(const std::vector<std::string>& names);
  std::size_t erase(std::initializer_list<std::string_view> names) {
    return erase(std::vector<std::string>(names.begin(), names.end()));
  }

  /// Removes all local variables but these. Gives the number removed.
  std::size_t erase_except(std::vector<std::shared_ptr<Variable>> kept);

  /// Renames a local variable, which stays the same object. Throws `NotFoundError` if there is
  /// none, and `Error` if a local variable has the new name.
  void rename(std::string_view name, std::string_view new_name);

  /// Renames it to a name that is made up, and gives that name.
  std::string rename(std::string_view name);

  /// The number of local variables.
  [[nodiscard]] std::size_t size() const {
    const std::shared_lock guard(table_->lock);
    return table_->variables.size();
  }

  /// The local variables whose names start with `prefix`, sorted by name.
  [[nodiscard]] Variables local_vars(std::string_view prefix = {}) const;

  /// The names of those that `local_vars` gives.
  [[nodiscard]] std::vector<std::string> local_var_names(std::string_view prefix = {}) const;

  /// Compares the variables' names and states, scope by scope up to the roots.
  friend bool operator==(const Scope& left, const Scope& right) {
    const auto same = [](const auto& ours, const auto& theirs) {
      return ours.first == theirs.first && *ours.second == *theirs.second;
    };
    std::shared_ptr<Scope> ours = left.handle();
    std::shared_ptr<Scope> theirs = right.handle();
    for (; ours && theirs && ours != theirs; ours = ours->parent(), theirs = theirs->parent()) {
      const Variables first = ours->local_vars();
      const Variables second = theirs->local_vars();
      if (!std::equal(first.begin(), first.end(), second.begin(), second.end(), same)) return false;
    }
    return ours == theirs;
  }

 private:
  friend detail::extension<Scope>;

  static std::shared_ptr<Variable> find_in(const Table& table, std::string_view name) {
    const auto found = table.variables.find(name);
    return found != table.variables.end() ? found->second : nullptr;
  }

  /// This scope, or its stand-in.
  [[nodiscard]] std::shared_ptr<Scope> handle() const;

  /// Locks one table at a time, upward, until one `matches`. Gives whether one did, and its scope
  /// unless that is this one.
  template <class Matches>
  std::pair<bool, std::shared_ptr<Scope>> search(const Matches& matches) const {
    std::shared_ptr<Scope> ancestor;
    do {
      Table& table = *(ancestor ? ancestor->table_ : table_);
      std::shared_lock guard(table.lock);
      if (matches(table)) return {true, std::move(ancestor)};
      std::shared_ptr<Scope> next = table.parent;
      guard.unlock();
      ancestor = std::move(next);
    } while (ancestor);
    return {};
  }

  template <class Matches>
  [[nodiscard]] std::shared_ptr<Scope> nearest(const Matches& matches) const {
    auto [found, ancestor] = search(matches);
    return found && !ancestor ? handle() : ancestor;
  }

  std::string unused_name();

  bool try_rename(std::string_view name, std::string new_name);

  void replace(const Variables& variables, std::shared_ptr<Scope> parent);

  std::shared_ptr<Table> table_ = std::make_shared<Table>();
};

namespace detail {

/// A variable to be written. One that only its scope holds has no identity to keep, so it stays in
/// its scope's message, and tied to the other variables there, even where shared objects travel
/// apart, as in a pickle.
struct ScopeEntry {
  std::shared_ptr<Variable> variable;
  bool is_shared = true;
};

template <>
struct extension<ScopeEntry> {
  static constexpr KindSet kinds = kind_set(Kind::Record);

  template <class Out>
  static void emit(Out& sink, const ScopeEntry& entry) {
    entry.is_shared ? detail::emit(sink, entry.variable) : detail::emit(sink, *entry.variable);
  }
};

/// A Scope as stored.
struct ScopeState {
  Scope::Variables variables;
  std::shared_ptr<Scope> parent;
};

}  // namespace detail

template <>
struct describe<detail::ScopeState> {
  static constexpr std::string_view name = "Scope";
  static constexpr auto fields =
      std::tuple{field("parent", &detail::ScopeState::parent).may_be_missing()};

  static void validate(const detail::ScopeState& state) {
    for (const auto& [key, variable] : state.variables) {
      if (variable) continue;
      throw ConversionError(
          ErrorDetails{.reason = "expected Variable, found None",
                       .path = detail::concat("variables", detail::name_in_path(key))});
    }
  }
};

namespace detail {

template <>
struct extension<Scope> {
  static constexpr KindSet kinds = kind_set(Kind::Record);
  static constexpr unsigned holds = extension<Variable>::holds;

  template <class Out>
  static void emit(Out& sink, const Scope& scope) {
    std::map<std::string, ScopeEntry> entries;
    std::shared_lock guard(scope.table_->lock);
    for (const auto& [name, variable] : scope.table_->variables) {
      const bool is_shared = variable.use_count() > 1 || scope.table_.use_count() > 1;
      entries.emplace(name, ScopeEntry{variable, is_shared});
    }
    guard.unlock();
    emit_as_record<ScopeState>(sink, entries, scope.parent());
  }

  template <class Source>
  static void fit(Source& source, Scope& out) {
    source.context().charge(1, sizeof(ScopeTable));
    ScopeState state;
    fit_record(source, state);
    if (source.context().mismatch_count() != 0) return;
    out.replace(state.variables, std::move(state.parent));
  }

  static bool equal(Comparison& /*comparison*/, const Scope& left, const Scope& right) {
    return left == right;
  }

  /// For a shallow copy: `out` gets the very variables and the parent of `scope`.
  static void share(const Scope& scope, Scope& out) {
    out.replace(scope.local_vars(), scope.parent());
  }
};

template <>
inline constexpr bool is_streamed<Scope> = true;

}  // namespace detail
}  // namespace statekit

#ifndef STATEKIT_COMPILED
#include "statekit/runtime/tables/scope.ipp"
#endif
