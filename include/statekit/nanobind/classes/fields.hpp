// fields.hpp: a record's fields as attributes. A write takes effect or raises.
#pragma once

#include <nanobind/nanobind.h>

#include <exception>
#include <memory>
#include <string_view>
#include <type_traits>
#include <utility>

#include "statekit/nanobind/objects/from_python.hpp"
#include "statekit/nanobind/objects/snapshot.hpp"
#include "statekit/runtime/visitors.hpp"

namespace statekit::nanobind::detail {

template <class T>
struct FieldFacts {
  std::string_view name;
  std::string_view doc;
  bool is_member;  ///< If not, it has a getter and a setter.
  void (*validate)(const core::ReadContext& context, const T& object);
};

/// A base has a say in its own fields.
template <class T, class Owner>
void validate_field(const core::ReadContext& context, const T& object) {
  if constexpr (!std::is_same_v<T, Owner> && core::HasOne<T, Owner>)
    core::validate<Owner>(context, object);
  core::validate(context, object);
}

[[noreturn]] inline void refuse_hidden_field(std::string_view name) {
  throw nb::attribute_error(core::concat("this subtype has no field ", name).c_str());
}

/// A member that is a record is the member itself, which keeps its owner alive.
template <class T>
nb::object read_field(nb::pointer_and_handle<T> self, const FieldFacts<T>& field) {
  nb::object result;
  for_each_field(std::as_const(*self.p), [&]<class F>(std::string_view name, const F& content) {
    if (name != field.name) return;
    if constexpr (core::In<F, core::Category::Record>) {
      if (field.is_member && !is_frozen(self.h))
        result = nb::cast(std::addressof(content), nb::rv_policy::reference_internal, self.h);
    }
    if (!result.is_valid()) result = detail::snapshot_of(content)();
  });
  if (!result.is_valid()) refuse_hidden_field(field.name);
  return result;
}

/// Exchanges a field's content with what `spare` holds, which is first read from the source.
template <class F>
void exchange_content(F& content, std::shared_ptr<void>& spare, GivenSource& source) {
  struct Spare {
    F content;
  };
  if constexpr (std::is_swappable_v<F> || core::StandardAtomic<F>) {
    if (!spare) {
      if constexpr (std::is_array_v<F>) {
        spare = std::make_shared<Spare>();
        core::fit(source, static_cast<Spare*>(spare.get())->content);
      } else {
        spare = std::shared_ptr<Spare>(new Spare{core::make<F>(source)});
      }
      source.context().finish();
    }
    F& other = static_cast<Spare*>(spare.get())->content;
    if constexpr (core::StandardAtomic<F>) {
      other = content.exchange(other);
    } else {
      std::swap(content, other);
    }
  } else {
    source.context().fail("cannot be assigned as a whole", "assign its fields one by one");
  }
}

/// Replaces the field whole or not at all. A second exchange undoes the first if `validate`
/// objects.
template <class T>
void write_field(T& object, const FieldFacts<T>& field, nb::handle given) {
  const Given content(given);
  core::ReadContext context(core::Activity::Converting, given_options, 0);
  core::PathFrame frame(context, &field.name);
  frame.at(0);
  GivenSource source(context, content);
  std::shared_ptr<void> spare;
  // Unlike `for_each_field`, this calls no other field's setter.
  const auto exchange = [&] {
    return core::visit_fields(object, [&](std::string_view name, auto& held, bool /*is_copy*/) {
      if (name == field.name) detail::exchange_content(held, spare, source);
      return name == field.name;
    });
  };
  bool is_set = false;
  try {
    is_set = exchange();
  } catch (const Error&) {
    throw;
  } catch (const std::exception&) {
    context.run_hook([] { throw; });  // A setter has refused it.
  }
  if (!is_set) refuse_hidden_field(field.name);
  try {
    field.validate(context, object);
  } catch (...) {
    exchange();
    throw;
  }
}

}  // namespace statekit::nanobind::detail
