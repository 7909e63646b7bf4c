// inspection.cpp: `_Node`, through which the command line looks into a checkpoint.
//
// Its tensors are pending, so the `statekit.Tensor` of one is only for describing it and saving it.
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <pybind11/pybind11.h>

#include "errors.hpp"
#include "mirrors.hpp"
#include "objects/conversion.hpp"
#include "reshaping.hpp"
#include "statekit/formats/torch/state_dict.hpp"
#include "statekit/python/registry.hpp"
#include "tensors_only.hpp"
#include "verifying.hpp"

namespace statekit::python::detail {

namespace {

struct Tree {
  core::Listing listing;
  Limits limits;
  std::function<py::object(const Value&)> object_of;
};

/// A part of a tree. `_native.pyi` describes its methods.
struct Node {
  [[nodiscard]] py::tuple named(std::string_view name, const Value& part) const {
    return py::make_tuple(lenient_str(name), Node{tree, part});
  }

  /// A tree of its own, as a selection is made of new containers.
  [[nodiscard]] Node as_root(const Value& root) const {
    return {std::make_shared<Tree>(
                Tree{core::Listing(root, tree->limits), tree->limits, tree->object_of}),
            root};
  }

  std::shared_ptr<Tree> tree;
  Value value;
};

py::list children(const Node& self) {
  py::list all;
  for (const auto& [key, child] : core::children_of(self.value))
    all.append(self.named(core::key_text(key), child));
  return all;
}

py::list leaves(const Node& self) {
  py::list all;
  self.tree->listing.walk([&](const core::Listing::Part& part) {
    if (part.is_leaf) all.append(self.named(part.name, part.value));
  });
  return all;
}

py::tuple totals_of(const Node& self) {
  const core::Listing::Count all = self.tree->listing.totals_of(self.value);
  return py::make_tuple(all.leaves, all.tensors, all.elements, all.bytes);
}

py::set attribute_names(const Node& self) {
  py::set names;
  SeenNodes seen;
  any_part({self.value}, seen, true, [&](const Value& part) {
    for (const auto& [name, attribute] : core::attributes_of(part)) {
      if (part.kind() == Kind::Dict) names.add(lenient_str(core::key_text(name)));
    }
    return false;
  });
  return names;
}

py::tuple tensors_and_others(const Node& self) {
  std::vector<std::string> others;
  const Value tensors = only_tensors(self.tree->listing, others);
  py::list names;
  for (const std::string& name : others) names.append(lenient_str(name));
  return py::make_tuple(self.as_root(tensors), names);
}

Node keeping(const Node& self, const py::list& flags) {
  std::vector<bool> is_kept;
  for (const py::handle flag : flags) is_kept.push_back(flag.cast<bool>());
  return self.as_root(Pruner(std::move(is_kept)).prune(self.value).value_or(Value::dict()));
}

Node renamed(const Node& self, py::handle rename) {
  const auto new_name = [&](const std::string& name) {
    const py::object shown = lenient_str(name);
    const py::object given = rename(shown);
    return given.equal(shown)
               ? name
               : attribute<"encode">(given)("utf-8", "surrogateescape").cast<std::string>();
  };
  return self.as_root(
      flat_state(self.tree->listing, [](const auto& /*part*/) { return true; }, new_name));
}

py::tuple with_state_dicts(const Node& self) {
  std::size_t count = 0;
  const auto replace = [&](const Value& record) {
    std::optional<Value> state = formats::detail::state_dict_of(record, self.tree->limits);
    // Frozen TorchScript has an empty state dict, as all its weights are constants.
    if (state && state->size() == 0 && record.contains("__constants__")) state.reset();
    count += state ? 1U : 0U;
    return state;
  };
  core::WalkContext context(core::Activity::Converting, core::any_depth);
  const std::optional<Value> made =
      core::LeafReplacer(context, Kind::Record, replace).replace(self.value);
  return py::make_tuple(self.as_root(made.value_or(self.value)), count);
}

/// Is the same for the names of one tensor, and empty for all else.
std::string view_of(const Node& self) {
  const bool is_tensor = self.value.kind() == Kind::Tensor;
  const Tensor tensor = is_tensor ? self.value.as<Tensor>() : Tensor();
  if (tensor.numel() == 0) return {};
  return core::concat(reinterpret_cast<std::uintptr_t>(core::first_element(tensor)),
                      dtype_name(tensor.dtype()), core::to_text(tensor.shape()),
                      core::to_text(core::used_strides(tensor.shape(), tensor.strides())));
}

bool verify(const Node& self) {
  const WithoutGil released;
  return verify_tensors(self.value, [] {
    const py::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  });
}

py::tuple not_finite(const Node& self) {
  const NotFinite found = count_not_finite(self.value.as<Tensor>());
  return py::make_tuple(found.nans, found.infinities);
}

/// None if far more than the tensor would have to be inflated or computed for it.
py::object read_if_cheap(const Node& self) {
  const auto tensor = self.value.as<Tensor>();
  const core::PendingBytes* bytes =
      core::is_pending(tensor) ? core::storage_of(tensor)->pending.get() : nullptr;
  constexpr std::size_t most_fetched = 4096;
  if (bytes != nullptr && bytes->access() == core::PendingBytes::Access::Whole &&
      bytes->size() > most_fetched)
    return py::none();
  return wrap_tensor(core::read_now(tensor));
}

py::object packed_type(const Node& self) {
  const bool is_packed = core::is_packed_tensor(self.value);
  return lenient_str(is_packed ? core::key_text(self.value.items()[0].second) : "");
}

py::list differences(const Node& self, const Node& other, double atol, double rtol,
                     py::handle progress) {
  const auto report = [progress](std::uint64_t done, std::uint64_t total) {
    const py::gil_scoped_acquire gil;
    progress(done, total);
  };
  std::vector<Difference> found;
  {
    const WithoutGil released;
    found = diff(self.value, other.value, {atol, rtol, self.tree->limits, report, true});
  }
  const auto side = [](const Node& root, const std::optional<Value>& part) {
    return part ? py::cast(Node{root.tree, *part}) : py::none();
  };
  py::list all;
  for (const Difference& each : found)
    all.append(py::make_tuple(lenient_str(each.name), side(self, each.before),
                              side(other, each.after), lenient_str(each.summary)));
  return all;
}

void define_inspection(py::module_& module) {
  core::Mirror::installed = new PythonMirror;  // Threads may read files until the process ends.
  py::class_<Node>(module, "_Node")
      .def("children", &children)
      .def("child_count", [](const Node& self) { return core::child_count(self.value); })
      .def("leaves", &leaves)
      .def("totals", &totals_of)
      .def("attribute_names", &attribute_names)
      .def("only_tensors", &tensors_and_others)
      .def("keeping", &keeping)
      .def("renamed", &renamed)
      .def("with_state_dicts", &with_state_dicts)
      .def("view", &view_of)
      .def("verify", &verify)
      .def("count_not_finite", &not_finite)
      .def("packed_type", &packed_type)
      .def("read", &read_if_cheap)
      .def("diff", &differences)
      .def("select", [](const Node& self,
                        const std::string& name) { return self.as_root(select(self.value, name)); })
      .def("require_listable", [](const Node& self) { self.tree->listing.require_listable(); })
      .def("kind", [](const Node& self) { return lenient_str(kind_name(self.value.kind())); })
      .def("type_name", [](const Node& self) { return lenient_str(self.value.type_name()); })
      .def("identity",
           [](const Node& self) {
             return reinterpret_cast<std::uintptr_t>(&core::ValueAccess::node(self.value));
           })
      .def("object", [](const Node& self) { return self.tree->object_of(self.value); });
}

STATEKIT_PYBIND_DEFINE(inspection, define_inspection);

}  // namespace

py::object root_node(const Value& root, const BuildOptions& options) {
  const Limits& limits = options.load.limits;
  return py::cast(
      Node{std::make_shared<Tree>(Tree{core::Listing(root, limits), limits, object_maker(options)}),
           root});
}

}  // namespace statekit::python::detail
