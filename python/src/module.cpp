// module.cpp: the extension module `statekit._native`, and its interface to other extensions. Each
// other source file adds its own part.
#include <memory>
#include <span>

#include <pybind11/pybind11.h>

#include "arrays/sequences.hpp"
#include "classes/methods.hpp"
#include "classes/naming.hpp"
#include "host/arguments.hpp"
#include "live/calls.hpp"
#include "live/functions.hpp"
#include "objects/held_objects.hpp"
#include "operators/definition.hpp"
#include "statekit/core/version.hpp"
#include "statekit/python/casters.hpp"
#include "statekit/python/classes/field_objects.hpp"
#include "statekit/python/cpython/free_threading.hpp"
#include "statekit/python/registry.hpp"

namespace statekit::python::detail {
namespace {

// The hooks that the adaptor offers, which would go unused if they were misspelt.
static_assert(core::TakesObject<ObjectSource, Shape> && core::TakesObject<FieldSink, const Shape> &&
              core::RemembersMembers<ObjectSource, DType> && core::CopiesNumbers<ObjectSource> &&
              core::DescribesFound<ObjectSource>);

/// The fields of a dict, which has no `description` if it is an exact one, or of any record.
py::object fields_of(py::handle object, const Description* description) {
  const Form form = description != nullptr ? description->form : Form::Dict;
  if (form == Form::Dict) return exact_dict(object.ptr());
  if (form == Form::Fields) {
    py::dict fields;
    for (const py::handle name : description->fields) fields[name] = object.attr(name);
    return fields;
  }
  if (form != Form::Bound) return open_fields_of(object);
  const Value state = value_of(object);
  if (state.kind() != Kind::Record)
    throw ConversionError("expected a record, found " + type_name_of(object.ptr()));
  return open_fields_of(object_of(state, {.classes = false}));
}

constexpr PackageInterface interface{
    .pybind11_minor = PYBIND11_VERSION_MINOR,
    .raise_error = &raise_error,
    .is_array = &is_array,
    .to_tensor = &to_tensor,
    .on_host = &on_host,
    .to_shape = &to_shape,
    .numbers_in = &numbers_in,
    .list_in = &list_in,
    .describe_class_of = &describe_class_of,
    .stored_names_of = &stored_names_of,
    .fields_of = &fields_of,
    .value_with_opaques = [](py::handle object) { return value_of(object, {.opaque = true}); },
    .walk_with_opaques = &walk_with_opaques,
    .plain_object_of = [](const Value& value) { return object_of(value); },
    .frozen_object_of = &frozen_object_of,
    .opaque_of = &opaque_of,
    .find_bound_type = &find_bound_type,
    .count_bound_classes = &count_bound_classes,
    .metaclass_over = &metaclass_over,
    .qualified_name = &qualified_name,
    .free_name = &free_name,
    .also_name = &also_name,
    .require_layout = &require_layout,
    .announce = &announce,
    .add_trampoline = &add_trampoline,
    .define_field = &FieldProperty::define,
    .constructor_signature = &constructor_signature,
    .show_signature = &show_signature,
    .make_object = &make_object,
    .call_class = &call_class,
    .give_object = &give_object,
    .share_instance = &share_instance,
    .guard_frozen = [](std::span<const Lent> lent, py::handle owner)
        -> std::shared_ptr<const CallGuard> { return std::make_shared<Snapshots>(lent, owner); },
    .live_type_of = &live_type_of,
    .address_of_element = &address_of_element,
    .share_setup = &share_setup,
    .convert_object = &convert_object,
    .convert_tensor = &convert_tensor,
    .restore_object = &restore_object,
    .wrap_converted = &wrap_converted,
    .value_in = &value_in,
    .resolve_type = &resolve_type,
    .class_instance_type = &class_instance_type,
    .is_jit_class_instance = &is_jit_class_instance,
    .is_forbidden = &is_forbidden,
    .evaluate = &evaluate,
    .relabelled = &relabelled,
    .bprop_cut = &bprop_cut,
    .kind_of_argument = &kind_of_argument,
    .value_of_argument = &value_of_argument,
    .dtype_of_argument = &dtype_of_argument,
    .define_operator = &define_operator,
};

void define_pickling_functions(py::module_& module) {
  module.def("_reset", [](py::handle instance, const py::capsule& native) {
    const auto* bound = native.get_pointer<const BoundClass>();
    if (bound->reset != nullptr) bound->reset(instance.ptr());
  });
  module.def("_get_tensor_state", [](const Tensor& tensor) {
    return pack_state(DetachedState([&](core::Writer& writer) { writer.tensor(tensor); }),
                      py::none());
  });
  module.def("_tensor_from_state", [](py::handle state) {
    Tensor tensor;
    unpack_state(state, [&](core::Reader& reader) { core::fit(reader, tensor); });
    return tensor;
  });
}

STATEKIT_PYBIND_DEFINE(pickling, define_pickling_functions);
STATEKIT_PYBIND_DEFINE(live, define_live_functions);

}  // namespace
}  // namespace statekit::python::detail

PYBIND11_MODULE(_native, module) {
  namespace detail = statekit::python::detail;
  if (!detail::require_gil()) throw pybind11::error_already_set();
  // These come first, as the other parts reach the package as any extension does.
  module.attr("_abi_tag") = detail::abi_tag();
  module.attr("_interface") = pybind11::capsule(&detail::interface);
  module.attr("_Metaclass") = detail::metaclass_over(detail::backend::default_metaclass());
  module.def("_own_enum",
             [](const pybind11::str& name, pybind11::handle /*members*/) -> pybind11::object {
               return detail::import_statekit().attr(name);
             });
  module.attr("__version__") = statekit::detail::concat(
      STATEKIT_VERSION_MAJOR, ".", STATEKIT_VERSION_MINOR, ".", STATEKIT_VERSION_PATCH);
  // Also for modules that call nothing of the package, and so never register the errors themselves.
  pybind11::register_exception_translator(&detail::translate_error);
  statekit::python::define_all(module);
}
