// tensor_visitor.hpp: finds the tensors in any state, and puts back those that are replaced.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "statekit/runtime/param_value.hpp"
#include "statekit/runtime/property.hpp"
#include "statekit/runtime/scope.hpp"
#include "statekit/value/tree/names.hpp"

namespace statekit::detail {

/// `visit(name, value, is_copy)` says whether it may have changed the value, which a setter must
/// then be given.
template <class T, class Visit>
bool visit_fields(T& object, const Visit& visit) {
  bool is_changed = false;
  const bool is_listed = detail::with_dynamic_type(object, [&]<class Qualified>(Qualified& actual) {
    using Actual = std::remove_const_t<Qualified>;
    [[maybe_unused]] const auto visit_one = [&]<std::size_t Index>(Count<Index> /*field*/) {
      using F = Field<Actual, Index>;
      if constexpr (F::direct) {
        is_changed |= visit(field_names<Actual>[Index], F::get(actual), false);
      } else if constexpr (std::is_const_v<Qualified>) {
        const auto& content = F::get(actual);
        visit(field_names<Actual>[Index], content, true);
      } else {
        field_t<Actual, Index> content = F::get(std::as_const(actual));
        if (!visit(field_names<Actual>[Index], content, true)) return;
        F::set(actual, std::move(content));
        is_changed = true;
      }
    };
    [&]<std::size_t... Index>(std::index_sequence<Index...>) {
      (visit_one(Count<Index>()), ...);
    }(FieldIndices<Actual>());
  });
  if (is_listed) return is_changed;
  throw ConversionError(ErrorDetails{
      .reason = concat("cannot visit an unlisted subtype of ", type_name<std::remove_const_t<T>>,
                       " (", cpp_name(detail::type_id_of(object)), ")"),
      .hint = remedy_for_unlisted(type_id<T>())});
}

template <class T, class... Enclosing>
constexpr bool may_hold_tensors() {
  if constexpr (std::is_same_v<T, Value> || holds<T, Holds::tensor> || HasSubtypes<T>) {
    return true;
  } else if constexpr ((std::is_same_v<T, Enclosing> || ...)) {
    return false;
  } else {
    return []<class... Parts>(TypeList<Parts...>) {
      if constexpr (In<T, Category::Record, Category::Adapted>)
        return (may_hold_tensors<Parts, T, Enclosing...>() || ...);
      else
        return (may_hold_tensors<Parts, Enclosing...>() || ...);
    }(parts_of<T>());
  }
}

/// Each `walk` says whether a tensor was replaced, so that a copy is put back only then.
template <class Visit, bool IsReadOnly>
class TensorVisitor {
 public:
  explicit TensorVisitor(Visit& visit) : visit_(visit) {}

  template <class Qualified>
  bool walk(Qualified& object) {
    using T = std::remove_const_t<Qualified>;
    using enum Category;
    if constexpr (!may_hold_tensors<T>()) {
      return false;
    } else if constexpr (std::is_same_v<T, Tensor>) {
      return visit_tensor(object);
    } else if constexpr (In<T, Record>) {
      return visit_fields(object, [&](std::string_view name, auto& field, bool is_copy) {
        // The elements of a copy may have been written to.
        const std::size_t before = visit_count_;
        return below(name, field) || (is_copy && visit_count_ != before);
      });
    } else if constexpr (In<T, Optional>) {
      return object && walk(*object);
    } else if constexpr (In<T, Pointer>) {
      if constexpr (is_instance_of<T, std::shared_ptr>) {
        if (object && !met_.meet(detail::identity_of(object)).second) return false;
      }
      return object && walk(*object);
    } else if constexpr (In<T, Variant>) {
      return !object.valueless_by_exception() &&
             std::visit([&](auto& held) { return walk(held); }, object);
    } else if constexpr (In<T, Tuple>) {
      std::size_t index = 0;
      bool is_changed = false;
      std::apply([&](auto&... part) { ((is_changed |= below(concat(index++), part)), ...); },
                 object);
      return is_changed;
    } else if constexpr (In<T, Map, Sequence, Set> && requires { std::begin(object); }) {
      return walk_elements(object);
    } else if constexpr (In<T, Adapted>) {
      return walk_adapted(object);
    } else if constexpr (std::is_same_v<T, Scope>) {
      auto variables = object.local_vars();
      auto parent = object.parent();
      const bool is_changed = below("variables", variables);
      return below("parent", parent) || is_changed;
    } else if constexpr (std::is_same_v<T, Variable>) {
      return !object.empty() &&
             walk_variable<Tensor, ParamValue, std::shared_ptr<ParamValue>, std::vector<Tensor>>(
                 object);
    } else if constexpr (std::is_same_v<T, Value>) {
      return walk_value(object);
    } else {
      Value state = to_value(object);
      return walk_value(state) && put_back(object, [&](auto& to) { to = from_value<T>(state); });
    }
  }

 private:
  template <class Qualified>
  bool walk_adapted(Qualified& object) {
    using T = std::remove_const_t<Qualified>;
    state_t<T> state = adapt<T>::get_state(std::as_const(object));
    const std::size_t before = visit_count_;
    bool is_changed = walk(state);
    if constexpr (!StateIsView<T>) {
      is_changed =
          is_changed || (visit_count_ != before &&
                         !statekit::equal(state, adapt<T>::get_state(std::as_const(object))));
    }
    return is_changed && put_back(object, [&]([[maybe_unused]] auto& to) {
             if constexpr (Restorable<T>) {
               to = adapt<T>::from_state(std::move(state));
             } else {
               throw ConversionError("cannot replace a tensor that views the memory of another");
             }
           });
  }

  template <class T>
  bool below(std::string_view part, T& object) {
    const PathFrame frame(context_);
    const std::size_t length = name_.size();
    name_.append(".").append(part);
    const bool is_changed = walk(object);
    name_.resize(length);
    return is_changed;
  }

  [[nodiscard]] std::string_view name() const {
    return std::string_view(name_).substr(name_.empty() ? 0 : 1);
  }

  template <class Qualified>
  bool visit_tensor(Qualified& tensor) {
    if (!tensor.defined()) return false;
    if constexpr (IsReadOnly) {
      return visit_(name(), std::as_const(tensor)), false;
    } else {
      Tensor visited = tensor;
      ++visit_count_;
      visit_(name(), visited);
      const bool is_same = visited.defined() && storage_of(visited) == storage_of(tensor) &&
                           same_view(visited, tensor);
      return !is_same && put_back(tensor, [&](auto& to) { to = std::move(visited); });
    }
  }

  template <class Qualified, class Assign>
  bool put_back([[maybe_unused]] Qualified& object, [[maybe_unused]] const Assign& assign) {
    if constexpr (IsReadOnly) {
      return false;
    } else if constexpr (std::is_const_v<Qualified> || !std::is_move_assignable_v<Qualified>) {
      throw ConversionError(ErrorDetails{.reason = "cannot replace a tensor that is held as const",
                                         .path = std::string(name())});
    } else {
      try {
        assign(object);
      } catch (ConversionError& error) {
        ErrorDetails details = error.details();
        details.path = name();
        error.amend(details);
        throw;
      }
      return true;
    }
  }

  template <class Container>
  bool walk_elements(Container& container) {
    bool is_changed = false;
    [[maybe_unused]] std::size_t index = 0;
    for (auto&& element : container) {
      if constexpr (In<std::remove_const_t<Container>, Category::Map>) {
        is_changed |= below(key_text(to_value(element.first)), element.second);
      } else {
        is_changed |= below(concat(index++), element);
      }
    }
    return is_changed;
  }

  /// The usual types are visited as they are. Any other becomes untyped data if it changes.
  template <class... Usual, class Qualified>
  bool walk_variable(Qualified& variable) {
    bool is_changed = false;
    const auto walk_as = [&]<class T>(T* /*type*/) {
      if (!variable.template is_type<T>() || extension<Variable>::content(variable)->untyped)
        return false;
      is_changed = below("value", const_cast<T&>(variable.template get<T>()));
      return true;
    };
    if ((walk_as(static_cast<Usual*>(nullptr)) || ...)) return is_changed;
    Value state = extension<Variable>::content(variable)->state();
    return below("value", state) && put_back(variable, [&](auto& to) { to.set(state); });
  }

  template <class Qualified>
  bool walk_value(Qualified& value) {
    if (value.kind() != Kind::Tensor && !is_branch(value)) return false;
    if (!value.is_ref()) return walk_inside(value);
    const std::shared_ptr<const void> token = ValueAccess::node<RefNode>(value).token;
    const auto [id, is_new] = replaced_.meet({token.get(), nullptr, token});
    if (Value inner = ValueAccess::node<RefNode>(value).target; is_new && walk_value(inner))
      replaced_[id] = Value::ref(inner);
    return !replaced_[id].is_none() &&
           put_back(value, [&, at = id](auto& to) { to = replaced_[at]; });
  }

  template <class Qualified>
  bool walk_inside(Qualified& value) {
    Value changed = value;
    bool is_changed = false;
    if (value.kind() == Kind::Tensor) {
      auto tensor = value.template as<Tensor>();
      is_changed = visit_tensor(tensor);
      changed = std::move(tensor);
    } else {
      const bool is_keyed = includes(keyed_kinds, value.kind());
      for (std::size_t index = 0; index < value.size(); ++index) {
        auto [key, child] =
            is_keyed ? value.items()[index] : Value::Item(index, value.elements()[index]);
        if (!below(key_text(key), child)) continue;
        changed.set(key, child);
        is_changed = true;
      }
    }
    return is_changed && put_back(value, [&](auto& to) { to = std::move(changed); });
  }

  Visit& visit_;
  std::string name_;  ///< Each part follows a dot.
  WalkContext context_{Activity::Converting, any_depth};
  std::size_t visit_count_ = 0;  ///< Of those that may have written.
  IdentityMap<bool> met_;
  IdentityMap<Value> replaced_;  ///< What each ref became, or None if it stayed.
};

}  // namespace statekit::detail
