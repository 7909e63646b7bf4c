// restorer.hpp: walks an object that exists beside a Value, and plans how the one becomes the
// other.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "statekit/value/restore/plan.hpp"

namespace statekit::detail {

/// Whether `make<T>` compiles. `Enclosing` are the records being looked into.
template <class T, class... Enclosing>
constexpr bool can_make() {
  if constexpr ((std::is_same_v<T, Enclosing> || ...)) {
    return true;
  } else {
    constexpr bool has_start = [] {
      if constexpr (In<T, Category::Record>)
        return is_default_constructible<T> || is_made_of_fields<T>();
      if constexpr (In<T, Category::Adapted>) return Restorable<T>;
      return true;
    }();
    return has_start && []<class... Parts>(TypeList<Parts...>) {
      [[maybe_unused]] constexpr bool moves_parts =
          In<T, Category::Sequence, Category::Set, Category::Map, Category::Optional,
             Category::Variant> &&
          !is_fixed_array<T>;
      if constexpr (In<T, Category::Record, Category::Adapted>) {
        return (can_make<Parts, T, Enclosing...>() && ...);
      } else {
        return ((can_make<Parts, Enclosing...>() &&
                 (!moves_parts || std::is_move_constructible_v<Parts>)) &&
                ...);
      }
    }(parts_of<T>());
  }
}

/// Whether a new `T` would lose anything of the old one: a skipped member, an address or a buffer.
template <class T>
constexpr bool is_worth_keeping() {
  if constexpr (In<T, Category::Record, Category::Pointer> || holds<T, Holds::tensor> ||
                std::is_array_v<T>) {
    return true;
  } else {
    return !In<T, Category::Adapted> && []<class... Parts>(TypeList<Parts...>) {
      return ((is_worth_keeping<Parts>() || !std::is_move_constructible_v<Parts>) || ...);
    }(parts_of<T>());
  }
}

class Restorer {
 public:
  /// Both must outlive it.
  Restorer(ReadContext& context, const Value& stored) : source_(context, stored) {}

  template <class T>
  void restore(T& object) {
    if constexpr (In<T, Category::Record>) {
      if (!detail::with_dynamic_type(object, [&](auto& actual) { plan(actual); }))
        context().misfit(concat(type_name<T>, " or a listed subtype to restore"),
                         cpp_name(detail::type_id_of(object)), remedy_for_unlisted(type_id<T>()));
    } else {
      plan(object);
    }
    context().finish();
    plan_.commit();
  }

 private:
  [[nodiscard]] ReadContext& context() const { return source_.context(); }

  template <class T>
  void plan(T& object) {
    if constexpr (In<T, Category::Record>) {
      source_.through_markers([&] { plan_record(object); });
    } else if constexpr (is_worth_keeping<T>()) {
      if (!keeps(object)) replace(object);
    } else {
      replace(object);
    }
  }

  template <class T>
  void replace(T& object) {
    if constexpr (!can_make<T>()) {
      context().misfit(concat("the ", label_of<T>, " that the object has"),
                       concat("another ", found_at(source_)),
                       "what has no default value is only restored where it is, so make the object "
                       "as it was saved");
    } else if constexpr (std::is_swappable_v<T> && !std::is_array_v<T>) {
      const auto exchange = [&object, other = std::make_shared<T>(make<T>(source_))] {
        std::ranges::swap(object, *other);
      };
      plan_.add(exchange, exchange);
    } else {
      const auto read_from = [&object, &options = context().options()](const Value& state) {
        return [&object, &options, state] {
          ReadContext again(Activity::Converting, options, 0);
          ValueSource source(again, state);
          detail::fit(source, object);
        };
      };
      const Value stored = source_.value();
      T trial{};
      detail::fit(source_, trial);
      plan_.add(read_from(stored), read_from(to_value(object)));
    }
  }

  template <class T>
  void plan_record(T& object) {
    if (source_.kind() != Kind::Record && source_.kind() != Kind::Dict)
      refuse(source_, type_name<T>);
    [[maybe_unused]] const int version =
        source_.kind() == Kind::Record ? check_stored_type(source_, record_info<T>) : version_of<T>;
    std::optional<Value> upgraded;
    if constexpr (HasUpgrade<T>) {
      if (version < version_of<T>)
        source_.rewind(&ValueAccess::target(upgraded.emplace(upgraded_state<T>(source_, version))));
    }
    const bool was_judged = plan_.set_judged(plan_.is_judged() || Validated<T>);
    [&]<std::size_t... Index>(std::index_sequence<Index...>) {
      PathFrame frame(context(), field_names<T>.data());
      ValueSource::Fields fields(source_, record_info<T>, frame);
      for (std::size_t field = fields.next(); field != nowhere; field = fields.next()) {
        frame.at(field);
        ((field == Index ? plan_field<Index>(object) : void()), ...);
      }
    }(FieldIndices<T>());
    plan_hooks(object);
    plan_.set_judged(was_judged);
  }

  template <class T>
  void plan_hooks([[maybe_unused]] T& object) {
    if constexpr (Hooked<T>)
      plan_.add_final(at_this_path(
          [&object](ReadContext& context) { detail::run_load_hooks(context, object); }));
  }

  /// A change that runs a user's code, whose error then has the path that is current now.
  template <class Hook>
  RestorePlan::Change at_this_path(Hook hook) {
    return [hook, &context = context(), path = context().path()] {
      PathFrame frame(context);
      frame.name_by([](const void* text,
                       std::size_t /*index*/) { return *static_cast<const std::string*>(text); },
                    &path);
      frame.at(0);
      hook(context);
    };
  }

  template <std::size_t Index, class T>
  void plan_field(T& object) {
    using F = Field<T, Index>;
    using Content = field_t<T, Index>;
    if constexpr (F::direct) {
      plan(F::get(object));
    } else {
      if constexpr (std::is_same_v<Content, Tensor>) {
        if (fills_view([&]() -> Tensor { return F::get(std::as_const(object)); })) return;
      }
      const auto setting = [&](std::shared_ptr<Content> content) {
        return at_this_path([&object, content](ReadContext& context) {
          context.run_hook([&] { F::set(object, std::move(*content)); });
        });
      };
      RestorePlan::Change undo = [] {};
      if constexpr (std::is_copy_constructible_v<Content> && !holds<Content, Holds::unique_pointer>)
        undo = setting(std::make_shared<Content>(F::get(std::as_const(object))));
      plan_.add(setting(std::make_shared<Content>(make<Content>(source_))), undo);
    }
  }

  /// `get` may give a view of the object's memory or a copy of it, which only asking twice tells.
  template <class Get>
  bool fills_view(const Get& get) {
    const Tensor view = get();
    return same_view(view, get()) && fills(view);
  }

  bool fills(const Tensor& target) {
    return source_.kind() == Kind::Tensor &&
           plan_.fill(context(), target, source_.value().as<Tensor>());
  }

  /// Plans for the parts of `object` if the stored value has the same ones; otherwise does nothing.
  template <class T>
  bool keeps(T& object) {
    using enum Category;
    const Kind kind = source_.kind();
    if constexpr (std::is_same_v<T, Tensor>) {
      return fills(object);
    } else if constexpr (In<T, Adapted>) {
      if constexpr (std::is_same_v<state_t<T>, Tensor>) {
        const bool was_judged = plan_.set_judged(plan_.is_judged() || Validated<T>);
        const bool is_filled = fills_view([&]() -> Tensor { return adapt<T>::get_state(object); });
        if (is_filled) plan_hooks(object);
        plan_.set_judged(was_judged);
        return is_filled;
      }
    } else if constexpr (In<T, Optional>) {
      if (!object || kind == Kind::None) return false;
      return at_present<typename T::value_type>(source_, [&] { plan(*object); }), true;
    } else if constexpr (In<T, Pointer>) {
      if constexpr (!std::is_const_v<typename T::element_type>)
        return object && kind != Kind::None && keeps_pointee(object);
    } else if constexpr (In<T, Variant>) {
      return !object.valueless_by_exception() && std::visit(
                                                     [&]<class Held>(Held& held) {
                                                       if constexpr (In<Held, Record>)
                                                         return is_stored_as<Held>(false) &&
                                                                (plan(held), true);
                                                       if constexpr (std::is_same_v<Held, Tensor>)
                                                         return fills(held);
                                                       return false;
                                                     },
                                                     object);
    } else if constexpr (In<T, Tuple>) {
      return keeps_elements(std::tuple_size_v<T>, [&](auto each) {
        std::apply([&](auto&... part) { (each(part), ...); }, object);
      });
    } else if constexpr (In<T, Sequence> && requires { std::begin(object); }) {
      return keeps_elements(detail::size_of(object), [&](auto each) {
        for (auto& element : object) each(element);
      });
    } else if constexpr (In<T, Map>) {
      if constexpr (container_kind<T>() == Kind::Dict)
        return kind == Kind::Dict && keeps_values(object);
    }
    return false;
  }

  template <class T>
  [[nodiscard]] bool is_stored_as(bool or_dict) const {
    return source_.kind() == Kind::Record ? answers_to<T>(source_.stored_type().name)
                                          : or_dict && source_.kind() == Kind::Dict;
  }

  template <class ForEach>
  bool keeps_elements(std::size_t count, const ForEach& for_each) {
    if ((source_.kind() != Kind::List && source_.kind() != Kind::Tuple) ||
        source_.value().size() != count)
      return false;
    source_.through_markers([&] {
      ValueSource::Elements elements(source_);
      PathFrame frame(context());
      std::size_t index = 0;
      for_each([&](auto& element) {
        frame.at(index++);
        elements.next();
        plan(element);
      });
    });
    return true;
  }

  template <class Map>
  bool keeps_values(Map& map) {
    using Key = typename Map::key_type;
    const Value* const start = source_.bookmark();
    if (start->size() != map.size()) return false;
    std::vector<decltype(map.begin())> places;
    IdentityMap<bool> taken;
    for (const auto& [key, value] : start->items()) {
      source_.rewind(&key);
      const auto place = map.find(make<Key>(source_));
      if (place == map.end() || !taken.meet({std::addressof(place->second)}).second)
        return source_.rewind(start), false;
      places.push_back(place);
    }
    PathFrame frame(context());
    for (std::size_t index = 0; index < places.size(); ++index) {
      frame.name_by(&name_key<Key>, std::addressof(places[index]->first));
      frame.at(index);
      source_.rewind(&start->items()[index].second);
      plan(places[index]->second);
    }
    return true;
  }

  /// An object stays if it is of the stored type, and is shared as the stored one was.
  template <class Pointer>
  bool keeps_pointee(Pointer& pointer) {
    using Base = typename Pointer::element_type;
    bool is_kept = false;
    const auto keep = [&]<class Actual>(Actual& actual) {
      if constexpr (In<Actual, Category::Record>) {
        if (!is_stored_as<Actual>(true)) return;
      }
      const bool is_first = claimed_.meet({std::addressof(actual), &type_id<Actual>()}).second;
      if constexpr (is_instance_of<Pointer, std::shared_ptr>) {
        if (source_.value().is_ref()) {
          const std::shared_ptr<const void> token = source_.marker_token();
          auto& made = context().shared_objects()->made;
          MadeObject& known = made[made.meet({token.get(), &type_id<Actual>(), token}).first];
          if (const std::shared_ptr<void> earlier = known.object.lock()) {
            if (earlier.get() != std::addressof(actual))
              share(pointer, std::shared_ptr<Base>(std::static_pointer_cast<Actual>(earlier)));
            is_kept = true;
            return;
          }
          if (is_first)
            known.object = known.kept = std::shared_ptr<void>(pointer, std::addressof(actual));
        }
      }
      is_kept = is_first;
      if (!is_kept) return;
      const bool was_judged = plan_.set_judged(plan_.is_judged() || Validated<Base>);
      at_present<Actual>(source_, [&] { plan(actual); });
      if constexpr (!std::is_same_v<Actual, Base>) plan_hooks<Base>(actual);
      plan_.set_judged(was_judged);
    };
    if constexpr (In<Base, Category::Record>) {
      detail::with_dynamic_type(*pointer, keep);
    } else {
      keep(*pointer);
    }
    return is_kept;
  }

  template <class Pointer>
  void share(Pointer& pointer, Pointer other) {
    const auto exchange = [&pointer, held = std::make_shared<Pointer>(std::move(other))] {
      pointer.swap(*held);
    };
    plan_.add(exchange, exchange);
  }

  ValueSource source_;
  RestorePlan plan_;
  IdentityMap<bool> claimed_;  ///< The objects behind pointers that have been given a value.
};

/// As from a file, data that does not fit is a fault of the input as well.
template <class T>
void restore_from(const Value& stored, T& object, const LoadOptions& options,
                  std::uint64_t input_size) {
  static_assert(!std::is_const_v<T>, "statekit: a const object cannot be restored");
  ReadContext context(Activity::Decoding, options, input_size);
  try {
    Restorer(context, stored).restore(object);
  } catch (const ConversionError& error) {
    std::throw_with_nested(MisfitError(error.details()));
  }
}

}  // namespace statekit::detail
