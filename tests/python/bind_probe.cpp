// bind_probe.cpp: an extension that binds its own types, without pybind11/stl.h.
#include <memory>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "bound_types.hpp"

namespace py = pybind11;
namespace sk = statekit;
using namespace probe;  // NOLINT(*-using-namespace)

namespace {

/// As a member, it does not know who owns it. Nor does a scope.
struct Sharer : std::enable_shared_from_this<Sharer> {
  int count = 0;
};

struct Owner {
  Sharer sharer;
  sk::Scope scope;
};

}  // namespace

template <>
struct statekit::describe<Sharer> {
  static constexpr auto fields = std::tuple{field("count", &Sharer::count)};
};

namespace {

void define_functions(py::module_& module) {
  module.attr("uses_internals") = STATEKIT_DETAIL_PYBIND11_INTERNALS != 0;
  module.def(
      "inner_of", [](Holder& holder) -> Item& { return holder.inner; },
      py::return_value_policy::reference_internal);
  sk::python::bind<Sharer>(module);
  sk::python::bind<Owner>(module).def("shared_scope", [](const std::shared_ptr<Owner>& owner) {
    return std::shared_ptr<sk::Scope>(owner, &owner->scope);
  });
  module.def("grow", [](Item& item) { ++item.size; });
  module.def("grow_both", [](Item* first, Item& second) {
    first->size = static_cast<std::int8_t>(first->size + ++second.size);
    return first->size;
  });
  module.def("grow_shared", [](const std::shared_ptr<Item>& item) { ++item->size; });
  module.def(
      "grow_unlocked", [](Item& item) { ++item.size; }, py::call_guard<py::gil_scoped_release>());
  module.def("size_of", [](Item* item) { return item != nullptr ? item->size : -1; });
  module.def("same", [](std::shared_ptr<Item> item) { return item; });
  module.def("mode_number", [](Mode mode) { return static_cast<int>(mode); });
  module.def("width_of", [](const Unit& unit) { return unit.width(); });
  module.def("through_value", [](sk::Value value) { return value; });
  module.def("show_value", [](const sk::Value& value) { return sk::repr(value); });
  module.def("encode_holder", [](const Holder& holder) {
    const sk::Bytes bytes = sk::encode(holder);
    return py::bytes(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  });
  // Gives the order in which definitions of (name, predecessors) would run.
  module.def("definition_order", [](const py::list& listed) {
    std::vector<sk::python::detail::Definition> all;
    for (const py::handle entry : listed) {
      all.push_back({entry[py::int_(0)].cast<std::string>(), {}, {}});
      for (const py::handle name : entry[py::int_(1)])
        all.back().after.push_back(name.cast<std::string>());
    }
    py::list names;
    const sk::python::detail::DefinitionOrder sorted(all);
    for (const auto* definition : sorted.order()) names.append(definition->name);
    return names;
  });
}

STATEKIT_PYBIND_DEFINE(functions, define_functions, "types");

STATEKIT_PYBIND_DEFINE("types", [](py::module_& module) {
  sk::python::bind<Holder>(module, "Holder", "Holds one of everything.")
      .def("grow", [](const Holder& /*holder*/, Item& item) { ++item.size; });
  sk::python::bind<Item>(module)
      .def("doubled", [](const Item& item) { return 2 * item.size; })
      .def("grow", [](Item& item) { ++item.size; })
      .def_readwrite("label", &Item::name);
  sk::python::bind<Dense, Unit>(module).def(py::init([](const std::string& text) {
                                              Dense dense;
                                              dense.set_width(static_cast<int>(text.size()));
                                              return dense;
                                            }),
                                            py::arg("text"));
});

}  // namespace

PYBIND11_MODULE(bind_probe, module) { sk::python::define_all(module); }
