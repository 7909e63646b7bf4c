// modules.hpp: a libtorch module's tensors by their dotted keys, and filling them all or none.
#pragma once

#include <c10/core/InferenceMode.h>
#include <torch/nn/module.h>

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/adapters/torch/views.hpp"
#include "statekit/reflect/options.hpp"
#include "statekit/value/value.hpp"

namespace statekit::detail {

/// A parameter or a buffer.
struct ModuleSlot {
  std::string key;
  at::Tensor tensor;
};

inline void append_slots(std::vector<ModuleSlot>& slots, const torch::nn::Module& module,
                         const std::string& prefix) {
  for (const auto& own : {module.named_parameters(false), module.named_buffers(false)}) {
    for (const auto& item : own) slots.push_back({prefix + item.key(), item.value()});
  }
  for (const auto& child : module.named_children()) {
    append_slots(slots, *child.value(), prefix + child.key() + ".");
  }
}

inline std::vector<ModuleSlot> slots_of(const torch::nn::Module& module) {
  std::vector<ModuleSlot> slots;
  append_slots(slots, module, "");
  return slots;
}

/// Gives the errors of `action` their path.
template <class Callable>
Tensor at_key(const std::string& key, Callable action) {
  try {
    return action();
  } catch (ConversionError& error) {
    ErrorDetails details = error.details();
    details.path = key;
    error.amend(std::move(details));
    throw;
  }
}

/// Why `stored` cannot be copied to `target`; empty if it can.
inline std::string slot_misfit(const Tensor& target, const Value& stored) {
  const auto text = [](const Tensor& tensor) {
    return tensor.defined()
               ? concat(dtype_name(tensor.dtype()), " of shape ", to_text(tensor.shape()))
               : "an undefined tensor";
  };
  if (repeats_elements(target.shape(), target.strides())) {
    return "expected a tensor whose elements each have their own memory, found an expanded one";
  }
  const std::string found = stored.kind() == Kind::Tensor ? text(stored.as<Tensor>())
                                                          : std::string(kind_name(stored.kind()));
  return found == text(target) ? "" : concat("expected ", text(target), ", found ", found);
}

inline void fill_slots(const std::vector<ModuleSlot>& slots, const Value& flat,
                       const LoadOptions& options) {
  struct Fill {
    const ModuleSlot* slot;
    Tensor target;
    Tensor source;
  };
  std::multimap<const void*, Fill> fills;  // By address, where tied tensors meet.
  std::string missing;
  std::string unknown;
  std::string misfits;
  ErrorDetails details{.reason_names_path = true};
  const auto note = [&](std::string& list, std::string_view key, const std::string& why = {}) {
    if (details.path.empty()) details.path = key;
    const std::string_view separator = list.empty() ? "" : why.empty() ? ", " : "; ";
    list += concat(separator, printable(key), why.empty() ? "" : ": ", why);
  };

  std::set<std::string_view> known;
  for (const ModuleSlot& slot : slots) {
    known.insert(slot.key);
    const Value* stored = flat.find(slot.key);
    if (stored == nullptr) {
      if (options.strict || !options.allow_missing_tensors) note(missing, slot.key);
      continue;
    }
    const Tensor target = at_key(slot.key, [&] { return view_torch(slot.tensor); });
    if (const std::string why = slot_misfit(target, *stored); !why.empty()) {
      note(misfits, slot.key, why);
      continue;
    }
    Tensor source = stored->as<Tensor>();
    // It may be another view of the target, such as its transpose, which `copy_` refuses.
    if (source.shares_storage(target) && source.device() == Device::CPU) source = source.clone();
    for (auto [at, end] = fills.equal_range(first_element(target)); at != end; ++at) {
      if (same_view(at->second.target, target) && at->second.source != source) {
        note(misfits, slot.key,
             concat("expected the values of ", at->second.slot->key,
                    ", to which it is tied, found others"));
      }
    }
    fills.emplace(first_element(target), Fill{&slot, target, source});
  }
  for (const auto& [key, value] : flat.items()) {
    const bool minded =
        options.strict || (value.kind() == Kind::Tensor && !options.allow_unknown_tensors);
    const auto name = key.as<std::string_view>();
    if (minded && !known.contains(name)) note(unknown, name);
  }

  for (const auto& [label, list] :
       {std::pair("missing keys: ", &missing), {"unknown keys: ", &unknown}, {"", &misfits}}) {
    if (!list->empty()) details.reason += concat(details.reason.empty() ? "" : "; ", label, *list);
  }
  if (!details.reason.empty()) throw ConversionError(std::move(details));

  const c10::InferenceMode outside_autograd;
  for (const auto& [address, fill] : fills) fill.slot->tensor.copy_(lend_to_torch(fill.source));
}

}  // namespace statekit::detail
