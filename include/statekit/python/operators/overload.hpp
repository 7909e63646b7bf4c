// overload.hpp: what passes between a function of `def` and the package, which calls it.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <pybind11/pybind11.h>

#include "statekit/convert/signature.hpp"
#include "statekit/python/pybind11/instances.hpp"

namespace statekit::python::detail {

/// The kinds that a parameter takes with their values unchanged, so that such an argument may go
/// straight to its C++ type. For any other, the signature decides.
struct Shortcuts {
  core::KindSet alone = 0;
  core::KindSet in_tuple = 0;
  core::KindSet in_list = 0;
  core::KindSet as_sequence = 0;  ///< One such element stands for a sequence.
  std::size_t length = 0;
  bool is_any = false;
};

/// One attempt at a call, whose arguments are in the order of the parameters.
class OperatorCall {
 public:
  using Take = void (*)(void* slot, const Value& converted);

  /// Converts an argument by the signature, and hands it to `take`. False if either refuses it.
  virtual bool convert(std::size_t index, bool waits, Take take, void* slot) = 0;

  PyObject* self = nullptr;  ///< Only for a method.
  PyObject* const* arguments = nullptr;
  const Shortcuts* shortcuts = nullptr;

 protected:
  ~OperatorCall() = default;
};

/// What the package must know of one parameter of the C++ function.
struct ParameterType {
  std::string_view name;
  /// The kinds that it can be made from, and those that its elements can.
  core::KindSet kinds;
  core::KindSet element_kinds;
  std::size_t length;  ///< 0 unless it is fixed.
  std::string (*hint)();
  /// Throws if it cannot be made from a default.
  void (*check)(const Value& converted);
};

class Overload {
 public:
  explicit Overload(Signature given) : signature(std::move(given)) {}
  Overload(const Overload&) = delete;
  Overload& operator=(const Overload&) = delete;
  virtual ~Overload() = default;

  /// A new reference to the result. Null if `call` has refused an argument, or else with Python's
  /// error set.
  virtual PyObject* invoke(OperatorCall& call) = 0;
  [[nodiscard]] virtual std::string result_hint() const = 0;

  Signature signature;
  std::span<const ParameterType> types;
  std::string doc;
  bool is_method = false;
};

inline constexpr std::size_t max_operator_parameters = 64;

}  // namespace statekit::python::detail
