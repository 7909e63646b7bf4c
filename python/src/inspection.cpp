// inspection.cpp: `_Node`, through which the command line looks into a checkpoint.
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <pybind11/pybind11.h>

#include "errors.hpp"
#include "objects/conversion.hpp"
#include "statekit/python/registry.hpp"
#include "tensors_only.hpp"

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

py::list differences(const Node& self, const Node& other, double atol, double rtol,
                     py::handle progress) {
  const auto report = [progress](std::uint64_t done, std::uint64_t total) {
    const py::gil_scoped_acquire gil;
    progress(done, total);
  };
  std::vector<Difference> found;
  {
    const WithoutGil released;
    found = diff(self.value, other.value, {atol, rtol, self.tree->limits, report});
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
  py::class_<Node>(module, "_Node")
      .def("children", &children)
      .def("child_count", [](const Node& self) { return core::children_of(self.value).size(); })
      .def("leaves", &leaves)
      .def("totals", &totals_of)
      .def("attribute_names", &attribute_names)
      .def("only_tensors", &tensors_and_others)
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
