// scope.ipp: the compiled part of scope.hpp.
#pragma once

#include "statekit/runtime/scope.hpp"

namespace statekit {

STATEKIT_FUNC std::shared_ptr<Variable> Scope::get_var(std::string_view name) const {
  std::shared_ptr<Variable> found;
  search([&](const Table& table) { return (found = find_in(table, name)) != nullptr; });
  return found;
}

STATEKIT_FUNC std::shared_ptr<Variable> Scope::create_local_var(std::string_view name) {
  const std::lock_guard guard(table_->lock);
  if (std::shared_ptr<Variable> found = find_in(*table_, name)) return found;
  return table_->variables.emplace(name, std::make_shared<Variable>()).first->second;
}

STATEKIT_FUNC std::pair<std::string, std::shared_ptr<Variable>> Scope::create_temp_var() {
  auto variable = std::make_shared<Variable>();
  for (;;) {
    std::string name = unused_name();
    const std::lock_guard guard(table_->lock);
    if (table_->variables.emplace(name, variable).second) return {name, variable};
  }
}

STATEKIT_FUNC std::shared_ptr<Scope> Scope::find_scope(const Variable* variable) const {
  return nearest([&](const Table& table) {
    return std::any_of(table.variables.begin(), table.variables.end(),
                       [&](const auto& entry) { return entry.second.get() == variable; });
  });
}

STATEKIT_FUNC bool Scope::erase(std::string_view name) {
  Table::Variables::node_type erased;
  const std::lock_guard guard(table_->lock);
  const auto found = table_->variables.find(name);
  if (found != table_->variables.end()) erased = table_->variables.extract(found);
  return !erased.empty();
}

STATEKIT_FUNC std::size_t Scope::erase(const std::vector<std::string>& names) {
  std::size_t count = 0;
  for (const std::string& name : names) count += erase(name) ? 1U : 0U;
  return count;
}

STATEKIT_FUNC std::size_t Scope::erase_except(std::vector<std::shared_ptr<Variable>> kept) {
  std::sort(kept.begin(), kept.end());
  std::vector<Table::Variables::node_type> erased;
  const std::lock_guard guard(table_->lock);
  erased.reserve(table_->variables.size());
  for (auto entry = table_->variables.begin(); entry != table_->variables.end();) {
    const auto at = entry++;
    if (std::binary_search(kept.begin(), kept.end(), at->second)) continue;
    erased.push_back(table_->variables.extract(at));
  }
  return erased.size();
}

STATEKIT_FUNC void Scope::rename(std::string_view name, std::string_view new_name) {
  if (try_rename(name, std::string(new_name))) return;
  throw Error(detail::concat("expected a free name for the variable ", detail::quote(name),
                             ", found ", detail::quote(new_name), ", which is taken"));
}

STATEKIT_FUNC std::string Scope::rename(std::string_view name) {
  for (;;) {
    std::string new_name = unused_name();
    if (try_rename(name, new_name)) return new_name;
  }
}

STATEKIT_FUNC Scope::Variables Scope::local_vars(std::string_view prefix) const {
  Variables found;
  const std::shared_lock guard(table_->lock);
  for (const auto& entry : table_->variables) {
    if (entry.first.starts_with(prefix)) found.insert(entry);
  }
  return found;
}

STATEKIT_FUNC std::vector<std::string> Scope::local_var_names(std::string_view prefix) const {
  std::vector<std::string> names;
  for (const auto& entry : local_vars(prefix)) names.push_back(entry.first);
  return names;
}

STATEKIT_FUNC std::shared_ptr<Scope> Scope::handle() const {
  if (const auto owned = weak_from_this().lock()) return std::const_pointer_cast<Scope>(owned);
  const std::lock_guard guard(table_->lock);
  std::shared_ptr<Scope> stand_in = table_->stand_in.lock();
  if (!stand_in || stand_in->table_ != table_) {
    stand_in = std::make_shared<Scope>();
    stand_in->table_ = table_;
    table_->stand_in = stand_in;
  }
  return stand_in;
}

STATEKIT_FUNC std::string Scope::unused_name() {
  for (;;) {
    std::unique_lock guard(table_->lock);
    std::string name = detail::concat("tmp.", table_->temporary_count++);
    guard.unlock();
    if (!has_var(name)) return name;
  }
}

STATEKIT_FUNC bool Scope::try_rename(std::string_view name, std::string new_name) {
  const std::lock_guard guard(table_->lock);
  const auto found = table_->variables.find(name);
  if (found == table_->variables.end()) {
    throw NotFoundError(detail::concat("no local variable is named ", detail::quote(name)));
  }
  if (table_->variables.contains(new_name)) return false;
  auto entry = table_->variables.extract(found);
  entry.key() = std::move(new_name);
  table_->variables.insert(std::move(entry));
  return true;
}

STATEKIT_FUNC void Scope::replace(const Variables& variables, std::shared_ptr<Scope> parent) {
  if (parent && parent->search([&](const Table& table) { return &table == table_.get(); }).first) {
    throw ConversionError(
        "expected a scope whose parents end, found one that descends from itself");
  }
  Table::Variables hashed(variables.begin(), variables.end());
  const std::lock_guard guard(table_->lock);
  table_->variables.swap(hashed);
  table_->parent.swap(parent);
}

}  // namespace statekit
