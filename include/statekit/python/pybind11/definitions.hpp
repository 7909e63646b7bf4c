// definitions.hpp: a module's registered bindings, and their order.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <pybind11/pybind11.h>

#include "statekit/python/errors.hpp"

namespace statekit::python::detail {

struct Definition {
  std::string name;
  std::function<void(py::module_&)> define;
  std::vector<std::string> after;
};

/// Hidden, so that each extension module has its own.
[[gnu::visibility("hidden")]] inline std::vector<Definition>& definitions() {
  static std::vector<Definition> all;
  return all;
}

/// `name` is as the macro spelled it, so it may be in quotes.
template <class Define, class... Names>
[[gnu::visibility("hidden")]] bool add_definition(std::string_view name, Define define,
                                                  const Names&... after) {
  if (name.starts_with('"')) name = name.substr(1, name.size() - 2);
  const auto run = [define](py::module_& module) {
    if constexpr (std::is_invocable_v<Define, py::module_&>) {
      define(module);
    } else {
      define(&module);
    }
  };
  definitions().push_back({std::string(name), run, {std::string(after)...}});
  return true;
}

/// By name, except that each comes after its predecessors.
class DefinitionOrder {
 public:
  explicit DefinitionOrder(const std::vector<Definition>& all) {
    for (const Definition& definition : all) {
      if (!entries_.try_emplace(definition.name, Entry{&definition}).second) {
        throw py::import_error(
            core::concat("two bindings are named ", core::quote(definition.name)));
      }
    }
    for (auto& [name, entry] : entries_) place(entry, core::quote(name));
  }

  [[nodiscard]] const std::vector<const Definition*>& order() const { return order_; }

 private:
  struct Entry {
    const Definition* definition;
    bool entered = false;
    bool placed = false;
  };

  void place(Entry& entry, const std::string& chain) {
    if (entry.placed) return;
    if (std::exchange(entry.entered, true))
      throw py::import_error("bindings form a cycle: " + chain);
    for (const std::string& name : entry.definition->after) {
      const auto earlier = entries_.find(name);
      if (earlier == entries_.end()) {
        throw py::import_error(core::concat("the binding ", core::quote(entry.definition->name),
                                            " comes after ", core::quote(name),
                                            ", which does not exist"));
      }
      place(earlier->second, core::concat(chain, " after ", core::quote(name)));
    }
    entry.placed = true;
    order_.push_back(entry.definition);
  }

  std::map<std::string, Entry> entries_;
  std::vector<const Definition*> order_;
};

}  // namespace statekit::python::detail
