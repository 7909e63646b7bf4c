// snapshot.hpp: a field's content as a copy that refuses writes.
//
// It is taken in two steps. The first runs no Python, so no thread can assign the field under it.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/shared_ptr.h>

#include <functional>
#include <memory>
#include <new>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "statekit/nanobind/objects/copies.hpp"
#include "statekit/nanobind/objects/to_python.hpp"

namespace statekit::nanobind::detail {

/// Makes the frozen object, once. In that, tensors and what `shared_ptr`s hold are still live.
using Snapshot = std::function<nb::object()>;

inline Snapshot snapshot_of_state(Value state, Writes writes = Writes::OnlyToTensors) {
  return [state = std::move(state), writes] { return ObjectMaker(writes)(state); };
}

inline Snapshot snapshot_of_parts(Kind kind, std::vector<Snapshot> parts) {
  return [kind, parts = std::move(parts)] {
    nb::list children;
    for (const Snapshot& part : parts) children.append(part());
    return container_of(kind, children, true);
  };
}

template <class T>
Snapshot snapshot_of_record(const T& object) {
  Snapshot made;
  const bool is_listed = core::with_dynamic_type(object, [&]<class Actual>(const Actual& actual) {
    made = [copy = std::shared_ptr<Actual>(new Actual(detail::copy_of(actual)))] {
      return new_instance(nb::type<Actual>(), true, [&](void* place) {
        if constexpr (std::is_move_constructible_v<Actual>) {
          new (place) Actual(std::move(*copy));
        } else {
          new (place) Actual(detail::copy_of(*copy));
        }
      });
    };
  });
  return is_listed ? std::move(made) : snapshot_of_state(to_value(object));
}

template <class T>
Snapshot snapshot_of(const T& content) {
  using enum core::Category;
  std::vector<Snapshot> parts;
  if constexpr (core::In<T, Record>) {
    return detail::snapshot_of_record(content);
  } else if constexpr (core::In<T, Pointer, Optional>) {
    if (!content) return snapshot_of_state({});
    if constexpr (core::is_instance_of<T, std::shared_ptr>) {
      using Pointee = typename T::element_type;
      if constexpr (core::In<Pointee, Record> && !std::is_const_v<Pointee>)
        return [content] { return nb::cast(content); };
    }
    return detail::snapshot_of(*content);
  } else if constexpr (core::In<T, Variant>) {
    return std::visit([](const auto& held) { return detail::snapshot_of(held); }, content);
  } else if constexpr (core::In<T, Tuple>) {
    std::apply([&](const auto&... each) { (parts.push_back(detail::snapshot_of(each)), ...); },
               content);
    return snapshot_of_parts(Kind::Tuple, std::move(parts));
  } else if constexpr (core::In<T, Map>) {
    for (const auto& [key, item] : content) {
      parts.push_back(detail::snapshot_of(key));
      parts.push_back(detail::snapshot_of(item));
    }
    return snapshot_of_parts(Kind::Dict, std::move(parts));
  } else if constexpr (core::In<T, Sequence, Set>) {
    if constexpr (core::In<core::element_t<T>, Bool, Integer, Float, Text>) {
      return snapshot_of_state(to_value(content));
    } else {
      for (const auto& element : content) parts.push_back(detail::snapshot_of(element));
      return snapshot_of_parts(core::In<T, Set> ? Kind::Set : Kind::List, std::move(parts));
    }
  } else if constexpr (core::In<T, Enum>) {
    return [content] { return nb::cast(content); };
  } else {
    // An adapter's tensor may be a copy, as that of an Eigen matrix is.
    return snapshot_of_state(to_value(content),
                             core::In<T, Adapted> ? Writes::None : Writes::OnlyToTensors);
  }
}

}  // namespace statekit::nanobind::detail
