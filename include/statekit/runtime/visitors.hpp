// visitors.hpp: one loop over an object's fields, or over all the tensors in it.
//
//   statekit::for_each_tensor(model, [](std::string_view name, statekit::Tensor& weight) {
//     weight = weight.to(statekit::DType::Float16);
//   });
#pragma once

#include <string_view>
#include <type_traits>

#include "statekit/runtime/walk/tensor_visitor.hpp"

namespace statekit {

/// Calls `visit(name, value)` with each field of a record, in the stored order, and with those of
/// its dynamic type if that is a listed subtype. `value` is const if `object` is. A field that has
/// a getter and a setter is visited as a copy, which is then set.
template <class T, class Visit>
void for_each_field(T& object, Visit&& visit) {
  static_assert(
      detail::In<std::remove_const_t<T>, detail::Category::Record>,
      "statekit: for_each_field takes an aggregate, or a class whose describe has fields");
  detail::visit_fields(object, [&](std::string_view name, auto& value, bool /*is_copy*/) {
    visit(name, value);
    return true;
  });
}

/// Calls `visit(dotted_name, tensor)` with each defined tensor at any depth, under the name that
/// `flatten` gives it. Unless `object` is const, `visit` may take a `Tensor&` and replace it. An
/// object that several pointers share is visited once, under its first name.
template <class T, class Visit>
void for_each_tensor(T& object, Visit&& visit) {
  detail::TensorVisitor<std::remove_reference_t<Visit>, std::is_const_v<T>>(visit).walk(object);
}

}  // namespace statekit
