// attempt.hpp: tries a call on one overload. It makes a message only when asked why that failed.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <optional>
#include <string_view>

#include <pybind11/pybind11.h>

#include "operators/prepared.hpp"
#include "statekit/python/objects/arguments.hpp"

namespace statekit::python::detail {

/// The arguments of a vectorcall, less the object of a method.
struct GivenArguments {
  PyObject* self;
  PyObject* const* values;
  std::size_t positional;
  PyObject* keywords;  ///< A tuple, or null.
};

class Attempt final : public OperatorCall {
 public:
  Attempt(const PreparedOverload& prepared, const GivenArguments& given, bool with_casts)
      : prepared_(prepared), given_(given), with_casts_(with_casts) {
    self = given.self;
    shortcuts = with_casts ? prepared.with_casts.data() : prepared.exact.data();
  }

  /// As `Overload::invoke`.
  [[gnu::always_inline]] PyObject* run() {
    return place_arguments() ? prepared_.overload->invoke(*this) : nullptr;
  }

  [[nodiscard]] bool fits() const { return fault_ == Fault::None; }
  [[nodiscard]] const PreparedOverload& prepared() const { return prepared_; }

  [[noreturn, gnu::cold]] void throw_misfit() const {
    const core::OperatorSpec& spec = prepared_.spec;
    switch (fault_) {
      case Fault::TooMany:
        throw ConversionError(spec.too_many(given_.positional));
      case Fault::Unknown:
        throw ConversionError(spec.unknown(utf8_of(keyword(at_))));
      case Fault::Twice:
        if (at_ >= given_.positional) spec.fail(at_, "it was given under both of its spellings");
        throw ConversionError(spec.given_twice(at_));
      case Fault::Missing:
        throw ConversionError(spec.missing(at_));
      case Fault::Thrown:
        std::rethrow_exception(thrown_);
      default:
        throw ConversionError(spec.misfit(at_, PythonArguments::describe(arguments[at_])));
    }
  }

  bool convert(std::size_t index, bool waits, Take take, void* slot) override {
    const core::OperatorSpec& spec = prepared_.spec;
    const py::handle argument = arguments[index];
    try {
      std::optional<Value> value = argument.is(prepared_.defaults[index])
                                       ? spec.parameters[index].default_value
                                       : core::try_argument(spec, index, argument, with_casts_);
      if (!value) return fail(Fault::Misfit, index);
      if (waits && core::ValueAccess::on_heap(*value)) value = statekit::wait(*value);
      core::converting_argument([&] { return spec.place(index); }, [&] { take(slot, *value); });
      return true;
    } catch (const ConversionError&) {
      thrown_ = std::current_exception();
      return fail(Fault::Thrown, index);
    }
  }

 private:
  enum class Fault : std::uint8_t { None, TooMany, Unknown, Twice, Missing, Misfit, Thrown };

  bool fail(Fault fault, std::size_t at) {
    fault_ = fault;
    at_ = at;
    return false;
  }

  [[nodiscard]] PyObject* keyword(std::size_t at) const {
    return PyTuple_GET_ITEM(given_.keywords, static_cast<Py_ssize_t>(at));
  }

  /// For a keyword that is not interned, or is spelled as in C++.
  [[gnu::noinline]] std::size_t find_by_text(PyObject* name) const {
    const std::string_view text = utf8_of(name);
    for (std::size_t index = 0; index < prepared_.size; ++index) {
      if (utf8_of(prepared_.names[index].ptr()) == text) return index;
    }
    return prepared_.spec.find(text);
  }

  [[gnu::always_inline]] bool place_arguments() {
    const std::size_t size = prepared_.size;
    const std::size_t count = given_.positional;
    if (count > prepared_.positional) return fail(Fault::TooMany, 0);
    arguments = given_.values;
    const auto named =
        given_.keywords != nullptr ? static_cast<std::size_t>(Py_SIZE(given_.keywords)) : 0;
    const py::object* names = prepared_.names.data();
    // Most calls give every argument, and their keywords in the order of the parameters.
    if (count + named == size) {
      std::size_t at = 0;
      while (at < named && keyword(at) == names[count + at].ptr()) ++at;
      if (at == named) return true;
    }
    arguments = placed_.data();
    std::uint64_t seen = 0;
    for (std::size_t at = 0; at < named; ++at) {
      PyObject* name = keyword(at);
      std::size_t index = count;
      while (index < size && names[index].ptr() != name) ++index;
      if (index == size) index = find_by_text(name);
      if (index == size) return fail(Fault::Unknown, at);
      if (index < count || (seen >> index & 1U) != 0) return fail(Fault::Twice, index);
      seen |= std::uint64_t{1} << index;
      placed_[index] = given_.values[count + at];
    }
    for (std::size_t index = 0; index < size; ++index) {
      if ((seen >> index & 1U) != 0) continue;
      placed_[index] = index < count ? given_.values[index] : prepared_.defaults[index].ptr();
      if (placed_[index] == nullptr) return fail(Fault::Missing, index);
    }
    return true;
  }

  const PreparedOverload& prepared_;
  const GivenArguments& given_;
  bool with_casts_;
  Fault fault_ = Fault::None;
  std::size_t at_ = 0;
  std::exception_ptr thrown_;
  std::array<PyObject*, max_operator_parameters> placed_;  // Set only for the parameters.
};

}  // namespace statekit::python::detail
