// classes.hpp: which attributes of a TorchScript module are its parameters, buffers and modules.
//
// Only the code says so, in the lines that open a class. No other line of it is looked at.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/formats/pickle/python_objects.hpp"
#include "statekit/formats/torch/modules.hpp"

namespace statekit::formats::detail::script {

using namespace pickle;  // NOLINT(*-using-namespace)

using Names = std::set<std::string, std::less<>>;

struct Class {
  bool is_module = false;
  Names parameters{};
  /// Unset before torch 1.6, when every other tensor was a buffer.
  std::optional<Names> buffers{};
  bool holds_objects = false;  ///< Of the archive's own classes, as submodules are.
};

using Classes = std::map<std::string, Class, std::less<>>;

/// The names in `["a", "b", ]`, which torch writes without escapes.
inline Names names_in(std::string_view list, Budget& budget) {
  Names names;
  for (std::size_t start = list.find('"'); start != std::string_view::npos;) {
    const std::size_t end = list.find("\", ", start + 1);
    if (end == std::string_view::npos) break;
    budget.charge(end - start + 3 * cost::node);
    names.emplace(list.substr(start + 1, end - start - 1));
    start = list.find('"', end + 1);
  }
  return names;
}

/// The classes of one file of code, by their bare names.
inline Classes classes_in(std::string_view code, Budget& budget) {
  Classes classes;
  Class* open = nullptr;
  while (!code.empty()) {
    const std::string_view line = code.substr(0, code.find('\n'));
    code.remove_prefix(std::min(code.size(), line.size() + 1));
    if (line.starts_with("class ")) {
      const std::string_view name = line.substr(6, line.find_first_of("(:") - 6);
      budget.charge(name.size() + 2 * sizeof(Class));
      open = &classes[std::string(name)];
      open->is_module = line.substr(6 + name.size()).starts_with("(Module)");
    } else if (open == nullptr || !line.starts_with("  ") || line.starts_with("  def ")) {
      open = nullptr;
    } else if (line.starts_with("  __parameters__ = ")) {
      open->parameters = names_in(line, budget);
    } else if (line.starts_with("  __buffers__ = ")) {
      open->buffers = names_in(line, budget);
    } else if (const std::size_t type = line.find(torch::script_prefix);
               type != std::string_view::npos) {
      open->holds_objects |= !line.substr(type).starts_with("__torch__.torch.classes.");
    }
  }
  return classes;
}

/// Makes the records of one archive's objects.
class Objects {
 public:
  /// Gives a member of the archive, such as `code/__torch__.py`, if it has that.
  using ReadMember = std::function<std::optional<FileContent>(std::string_view name)>;

  Objects(ParseContext& context, ReadMember read) : context_(context), read_(std::move(read)) {}

  /// Empty unless `slot` is a module.
  [[gnu::noinline]] std::optional<Value> module(Resolver& resolver, Slot slot) {
    if (slot.type != Type::Call) return std::nullopt;
    const Call call = resolver.graph().call(slot);
    if (call.callee.type != Type::Global) return std::nullopt;
    const Class* type = find_module(resolver.graph().text(call.callee));
    if (type == nullptr) return std::nullopt;
    return arranged(inert_record(resolver, call), *type);
  }

 private:
  /// `__torch__.a.B` is declared in `code/__torch__/a.py`.
  const Class* find_module(std::string_view name) {
    if (!name.starts_with(torch::script_prefix)) return nullptr;
    context_.budget.charge(name.size());
    const std::size_t dot = name.rfind('.');
    const auto [file, is_new] = files_.try_emplace(std::string(name.substr(0, dot)));
    if (is_new) {
      std::string path = file->first;
      std::replace(path.begin(), path.end(), '.', '/');
      context_.budget.charge(cost::pickled_record);
      if (const std::optional<FileContent> code = read_(concat("code/", path, ".py"))) {
        file->second = classes_in(chars_of(code->bytes), context_.budget);
      }
    }
    const auto found = file->second.find(name.substr(dot + 1));
    return found != file->second.end() && found->second.is_module ? &found->second : nullptr;
  }

  /// With the parameters first, then the buffers, and the names of what only looks like those.
  [[gnu::noinline]] Value arranged(const Value& record, const Class& type) {
    std::vector<Value::Item> fields;
    std::vector<Value::Item> buffers;
    std::vector<Value::Item> others;
    std::vector<Value> unregistered;
    for (const Value::Item& field : record.items()) {
      const std::string_view name = text_of(field.first);
      const bool is_buffer =
          type.buffers ? type.buffers->contains(name) : field.second.kind() == Kind::Tensor;
      if (type.parameters.contains(name)) {
        fields.push_back(field);
      } else if (is_buffer && name != "__state__") {
        buffers.push_back(field);
      } else {
        others.push_back(field);
        if (is_unregistered(name, field.second, type)) unregistered.push_back(field.first);
      }
    }
    fields.insert(fields.end(), buffers.begin(), buffers.end());
    fields.insert(fields.end(), others.begin(), others.end());
    if (!unregistered.empty()) {
      if (record.contains(torch::unregistered_field))
        refuse("expected no attribute __unregistered__");
      context_.require_room(2);
      context_.grow(unregistered.size() * sizeof(Value) + cost::pickled_record);
      fields.emplace_back(torch::unregistered_field, Value::set_of(std::move(unregistered)));
    }
    return Value::record(record.type_name(), std::move(fields));
  }

  bool is_unregistered(std::string_view name, const Value& value, const Class& type) {
    if (name == "__state__") {
      return type.parameters.empty() && (!type.buffers || type.buffers->empty()) &&
             !type.holds_objects;
    }
    return value.kind() == Kind::Tensor ||
           (value.kind() == Kind::Record && find_module(value.type_name()) == nullptr);
  }

  ParseContext& context_;
  ReadMember read_;
  std::map<std::string, Classes, std::less<>> files_;
};

}  // namespace statekit::formats::detail::script
