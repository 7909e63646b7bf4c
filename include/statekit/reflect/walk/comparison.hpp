// comparison.hpp: compares two C++ objects part by part.
#pragma once

#include <cstddef>
#include <iterator>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "statekit/core/base/hash_index.hpp"
#include "statekit/reflect/walk/emit.hpp"
#include "statekit/reflect/wide_integer.hpp"

namespace statekit::detail {

/// The pairs of shared objects that one comparison has entered. A pair met again is either equal or
/// still being compared, so it counts as equal: that ends cycles and keeps shared graphs linear.
class Comparison {
 public:
  bool is_first_visit(const void* left, const void* right, const void* type) {
    const Visit visit{left, right, type};
    const std::uint64_t hash = hash_words(reinterpret_cast<std::uintptr_t>(left),
                                          reinterpret_cast<std::uintptr_t>(right), golden_ratio);
    const auto matches = [&](std::size_t at) { return visits_[at] == visit; };
    if (index_.find(hash, matches) != HashIndex::absent) return false;
    index_.insert(hash, visits_.size());
    visits_.push_back(visit);
    return true;
  }

  /// Keeps a temporary's address from being reused.
  void keep(std::shared_ptr<const void> object) { kept_.push_back(std::move(object)); }

 private:
  using Visit = std::array<const void*, 3>;

  std::vector<Visit> visits_;
  std::vector<std::shared_ptr<const void>> kept_;
  HashIndex index_;
};

template <class T>
bool same_state(Comparison& comparison, const T& left, const T& right);

/// Lives while two objects are compared part by part.
template <class T>
struct WalkOverBoth {
  WalkOverBoth(const T& left, const T& right)
      : ours(library_walks, std::addressof(left), sizeof(T)),
        theirs(library_walks, std::addressof(right), sizeof(T)) {}

  WalkOver<T> ours;
  WalkOver<T> theirs;
};

template <class T>
bool same_elements(Comparison& comparison, const T& left, const T& right) {
  if (detail::size_of(left) != detail::size_of(right)) return false;
  if constexpr (needs_sorting<T>()) {
    WalkContext context(Activity::Converting, Limits().max_depth);
    const auto ours = detail::sorted_elements(context, left);
    const auto theirs = detail::sorted_elements(context, right);
    for (std::size_t at = 0; at < ours.size(); ++at) {
      if (!detail::same_state(comparison, *ours[at], *theirs[at])) return false;
    }
  } else {
    using Element = std::remove_cv_t<std::iter_value_t<decltype(std::begin(left))>>;
    auto theirs = std::begin(right);
    for (auto ours = std::begin(left); ours != std::end(left); ++ours, ++theirs) {
      if (!detail::same_state<Element>(comparison, *ours, *theirs)) return false;
    }
  }
  return true;
}

template <class T>
bool same_object(Comparison& comparison, const T& left, const T& right) {
  if constexpr (std::is_polymorphic_v<T>) {
    const ObjectClass ours = detail::class_of(left);
    const ObjectClass theirs = detail::class_of(right);
    if (*ours.type != *theirs.type || ours.subclass != theirs.subclass) return false;
  }
  bool same = std::addressof(left) == std::addressof(right);
  if (same) return true;
  const bool listed = detail::with_cpp_type<false>(left, [&]<class Actual>(const Actual& ours) {
    const Actual* theirs = nullptr;
    if constexpr (std::is_same_v<Actual, T>) {
      theirs = std::addressof(right);
    } else {
      theirs = dynamic_cast<const Actual*>(std::addressof(right));
    }
    if constexpr (In<Actual, Category::Record>) {
      const WalkOverBoth<Actual> walk(ours, *theirs);
      same = [&]<std::size_t... Index>(std::index_sequence<Index...>) {
        return (detail::same_state(comparison, Field<Actual, Index>::get(ours),
                                   Field<Actual, Index>::get(*theirs)) &&
                ...);
      }(FieldIndices<Actual>());
    } else {
      same = detail::same_state(comparison, ours, *theirs);
    }
  });
  if (!listed) {
    throw ConversionError(
        ErrorDetails{.reason = concat("cannot compare an unlisted subtype of ", type_name<T>, " (",
                                      cpp_name(detail::type_id_of(left)), ")"),
                     .hint = remedy_for_unlisted(type_id<T>())});
  }
  return same;
}

template <class T>
bool same_state(Comparison& comparison, const T& left, const T& right) {
  using enum Category;
  if constexpr (In<T, Extension>) {
    return extension<T>::equal(comparison, left, right);
  } else if constexpr (In<T, Float, Complex>) {
    using Bits = std::array<std::byte, sizeof(T)>;
    return load_raw<Bits>(&left) == load_raw<Bits>(&right);
  } else if constexpr (In<T, Enum>) {
    return detail::number_of(left) == detail::number_of(right);
  } else if constexpr (In<T, Nothing, Bool, Integer, Text>) {
    return left == right;
  } else if constexpr (In<T, Blob, Sequence, Set, Map>) {
    return detail::same_elements(comparison, left, right);
  } else if constexpr (In<T, Tuple>) {
    return [&]<std::size_t... Index>(std::index_sequence<Index...>) {
      return (detail::same_state(comparison, std::get<Index>(left), std::get<Index>(right)) && ...);
    }(std::make_index_sequence<std::tuple_size_v<T>>());
  } else if constexpr (In<T, Optional, Pointer>) {
    if (!left || !right) return !left && !right;
    if constexpr (is_instance_of<T, std::shared_ptr>) {
      if (!comparison.is_first_visit(left.get(), right.get(), &type_tag<T>)) return true;
      comparison.keep(left);
      comparison.keep(right);
    }
    return detail::same_state(comparison, *left, *right);
  } else if constexpr (In<T, Variant>) {
    const auto same_content = [&]<class Content>(const Content& content) -> bool {
      return detail::same_state(comparison, content, std::get<Content>(right));
    };
    return left.index() == right.index() &&
           (left.valueless_by_exception() || std::visit(same_content, left));
  } else if constexpr (In<T, Record>) {
    return detail::same_object(comparison, left, right);
  } else if constexpr (In<T, Adapted>) {
    const WalkOverBoth<T> walk(left, right);
    return detail::same_state(comparison, adapt<T>::get_state(left), adapt<T>::get_state(right));
  } else {
    explain_unsupported<T>();
    return false;
  }
}

}  // namespace statekit::detail
