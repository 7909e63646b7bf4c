// equality.hpp: compares two Values, with no recursion and each shared pair of nodes once.

// That header includes this one after its class, so it must come before the guard.
#include "statekit/value/value.hpp"

#ifndef STATEKIT_DETAIL_VALUE_WALK_EQUALITY_HPP
#define STATEKIT_DETAIL_VALUE_WALK_EQUALITY_HPP

#include <complex>
#include <cstddef>
#include <utility>
#include <vector>

#include "statekit/reflect/equal.hpp"
#include "statekit/value/walk/emit.hpp"

namespace statekit::detail {

class ValueComparison {
  using Access = ValueAccess;

 public:
  bool equal(const Value& left, const Value& right);

 private:
  /// Decides for leaves; leaves containers for later.
  bool may_be_equal(const Value& left, const Value& right);

  bool same_children(const Value& left, const Value& right);

  std::vector<std::pair<const Value*, const Value*>> pending_;
  Comparison visited_;
};

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/value/walk/equality.ipp"
#endif

#endif
