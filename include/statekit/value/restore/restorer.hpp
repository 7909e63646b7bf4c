// restorer.hpp: walks an object that exists beside data, and gives the one the state of the other.
#pragma once

#include <cstddef>
#include <iterator>
#include <memory>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "statekit/value/restore/choices.hpp"
#include "statekit/value/restore/fills.hpp"
#include "statekit/value/restore/replacer.hpp"

namespace statekit::detail {

class Restorer {
 public:
  /// `object` is of its dynamic type, and was given as a `Base`.
  template <class Base, class Source, class T>
  void run(RestorePass pass, Source& source, T& object) {
    pass_ = pass;
    claimed_ = {};
    restore_as<Base>(source, object);
    source.context().finish();
    if (pass != RestorePass::Check) return;
    fills_.require_no_conflict();
    for (const std::size_t id : kept_) source.context().shared_objects()->made[id] = {};
  }

  /// Whether writing will run a setter or a `validate` hook, which may refuse.
  [[nodiscard]] bool may_be_refused() const { return may_be_refused_; }

 private:
  template <class Base, class Source, class T>
  void restore_as(Source& source, T& object) {
    restore(source, object);
    if constexpr (!std::is_same_v<T, Base>) run_hooks<Base>(source.context(), object);
  }

  template <class Source, class T>
  void restore(Source& source, T& object) {
    using enum Category;
    if constexpr (Replacer::is_set_aside<T>) {
      // A setter may have changed it before it was set aside, so it is restored as well.
      if (pass_ == RestorePass::Undo) replacer_.take_back(object);
    }
    if constexpr (std::is_same_v<T, Tensor>) {
      const auto stored = make<Tensor>(source);
      if (fills(source.context(), object, stored) || pass_ == RestorePass::Check) return;
      if (pass_ == RestorePass::Undo && object == stored) return;
      Tensor replacement =
          pass_ == RestorePass::Write ? fills_.replacement(object, stored) : stored;
      replacer_.set_aside(object);
      object = std::move(replacement);
    } else if constexpr (In<T, Record>) {
      source.through_markers([&] { restore_record(source, object); });
    } else if constexpr (In<T, Tuple> || (HasOwnElements<T> && is_fixed_array<T>)) {
      source.through_markers([&] { restore_fixed(source, object); });
    } else if constexpr (In<T, Sequence, Map>) {
      source.through_markers([&] { keep_or_replace(source, object); });
    } else {
      keep_or_replace(source, object);
    }
  }

  template <class Source, class T>
  void keep_or_replace(Source& source, T& object) {
    // What has been made has had its hooks, which may have changed the stored tensors.
    const bool is_settled =
        !FilledThroughState<T> && exceeds_its_state<T>() && replacer_.is_made<T>(source);
    const auto start = source.bookmark();
    if (!is_settled && keeps(source, object)) return;
    source.rewind(start);
    replacer_.replace(source, object);
  }

  template <class T>
  void run_hooks(const ReadContext& context, T& object) {
    if (pass_ == RestorePass::Check && Validated<T>) may_be_refused_ = true;
    if (pass_ == RestorePass::Write) detail::run_load_hooks(context, object);
  }

  bool fills(const ReadContext& context, Tensor target, const Tensor& stored) {
    if (!can_fill(context, target, stored)) return false;
    pass_ == RestorePass::Check ? fills_.announce(context, target, stored)
                                : void(target.copy_from(stored));
    return true;
  }

  // Records

  template <class T>
  struct Upgraded {
    Value state;
  };

  template <class Source, class T>
  void restore_record(Source& source, T& object) {
    if constexpr (Validated<T> && is_plain_data<T>()) {
      // A copy is judged now, so that a configuration beside the weights calls for no undo.
      if (pass_ == RestorePass::Check) {
        T trial = object;
        pass_ = RestorePass::Write;
        restore_record(source, trial);
        pass_ = RestorePass::Check;
        return;
      }
    }
    if (!source.has_layout(record_info<T>) && source.kind() != Kind::Dict) {
      if (source.kind() != Kind::Record) refuse(source, type_name<T>);
      [[maybe_unused]] const int version = check_stored_type(source, record_info<T>);
      if constexpr (HasUpgrade<T>) {
        if (version < version_of<T>) {
          const auto upgraded = replacer_.make_once<Upgraded<T>>(
              source, [&] { return Upgraded<T>{upgraded_state<T>(source, version)}; });
          upgraded_.push_back(upgraded);
          ValueSource fields(source.context(), ValueAccess::target(upgraded->state));
          return restore_fields(fields, object, FieldIndices<T>());
        }
      }
    }
    restore_fields(source, object, FieldIndices<T>());
  }

  template <class Source, class T, std::size_t... Index>
  void restore_fields(Source& source, T& object, std::index_sequence<Index...> /*fields*/) {
    {
      PathFrame frame(source.context(), field_names<T>.data());
      typename Source::Fields fields(source, record_info<T>, frame);
      for (std::size_t field = fields.next(); field != nowhere; field = fields.next()) {
        frame.at(field);
        ((field == Index ? restore_field<Index>(source, object) : void()), ...);
      }
    }
    run_hooks(source.context(), object);
  }

  template <std::size_t Index, class Source, class T>
  void restore_field(Source& source, T& object) {
    using F = Field<T, Index>;
    if constexpr (F::direct) {
      restore(source, F::get(object));
    } else if constexpr (F::copied) {
      auto content = F::get(object);
      restore(source, content);
      if (pass_ != RestorePass::Check) F::set(object, content);
    } else {
      using Content = field_t<T, Index>;
      may_be_refused_ = true;
      const auto content =
          replacer_.make_once<Content>(source, [&] { return make<Content>(source); });
      if (pass_ != RestorePass::Check)
        source.context().run_hook([&] { F::set(object, std::move(*content)); });
    }
  }

  // Parts that stay

  /// Restores the parts of `object` if the data has the same ones. If not, it changes nothing.
  template <class Source, class T>
  bool keeps([[maybe_unused]] Source& source, [[maybe_unused]] T& object) {
    using enum Category;
    if constexpr (FilledThroughState<T>) {
      // `get_state` may give a view of the object's memory or a copy, which asking twice tells.
      const Tensor view = adapt<T>::get_state(std::as_const(object));
      if (source.kind() != Kind::Tensor ||
          !same_view(view, adapt<T>::get_state(std::as_const(object))) ||
          !fills(source.context(), view, make<Tensor>(source)))
        return false;
      return run_hooks(source.context(), object), true;
    } else if constexpr (In<T, Optional>) {
      if (!object || source.kind() == Kind::None) return false;
      return at_present<typename T::value_type>(source, [&] { restore(source, *object); }), true;
    } else if constexpr (In<T, Pointer>) {
      if constexpr (!std::is_const_v<typename T::element_type>)
        return object && source.kind() != Kind::None && keeps_pointee(source, object);
    } else if constexpr (In<T, Variant>) {
      return !object.valueless_by_exception() &&
             std::visit([&](auto& held) { return keeps_alternative<T>(source, held); }, object);
    } else if constexpr (HasOwnElements<T>) {
      if (source.kind() != Kind::List && source.kind() != Kind::Tuple) return false;
      typename Source::Elements elements(source);
      if (elements.size() != detail::size_of(object)) return false;
      return restore_elements(source, elements, object), true;
    } else if constexpr (In<T, Map>) {
      if constexpr (container_kind<T>() == Kind::Dict)
        return source.kind() == Kind::Dict && keeps_values(source, object);
    }
    return false;
  }

  template <class Source, class T>
  void restore_fixed(Source& source, T& object) {
    require_sequence(source, label_of<T>);
    typename Source::Elements elements(source);
    const std::size_t count = [&] {
      if constexpr (In<T, Category::Tuple>) {
        return std::tuple_size_v<T>;
      } else {
        return std::size(object);
      }
    }();
    if (elements.size() != count)
      source.context().misfit(concat(count, " elements"), concat(elements.size()));
    restore_elements(source, elements, object);
  }

  template <class Source, class T>
  void restore_elements(Source& source, typename Source::Elements& elements, T& object) {
    PathFrame frame(source.context());
    std::size_t index = 0;
    const auto restore_next = [&](auto& element) {
      frame.at(index++);
      elements.next();
      restore(source, element);
    };
    if constexpr (In<T, Category::Tuple>) {
      std::apply([&](auto&... part) { (restore_next(part), ...); }, object);
    } else {
      for (auto& element : object) restore_next(element);
    }
  }

  template <class Source, class Map>
  bool keeps_values(Source& source, Map& map) {
    using Key = typename Map::key_type;
    const auto start = source.bookmark();
    typename Source::Items keys(source);
    if (keys.size() != map.size()) return false;
    std::vector<decltype(map.begin())> places;
    for (IdentityMap<bool> taken; places.size() != map.size(); keys.next_value(), source.pass()) {
      keys.next_key();
      const auto place = map.find(make_key<Key>(source));
      if (place == map.end() || !taken.meet({std::addressof(place->second)}).second) return false;
      places.push_back(place);
    }
    source.rewind(start);
    typename Source::Items items(source);
    PathFrame frame(source.context());
    for (std::size_t index = 0; index < places.size(); ++index) {
      items.next_key();
      source.pass();
      frame.name_by(&name_key<Key>, std::addressof(places[index]->first));
      frame.at(index);
      items.next_value();
      restore(source, places[index]->second);
    }
    return true;
  }

  template <class Variant, class Source, class Held>
  bool keeps_alternative([[maybe_unused]] Source& source, [[maybe_unused]] Held& held) {
    if constexpr (exceeds_its_state<Held>() || In<Held, Category::Sequence, Category::Map>) {
      if (!at_wrapper(source, alternative_name))
        return is_stored_alternative<Held>(source, parts_of<Variant>()) &&
               (restore(source, held), true);
      std::string label;
      unwrap<Alternative<int>>(source, [&](std::size_t field) {
        if (field == 0) return detail::fit(source, label);
        label == label_of<Held> ? restore(source, held) : source.pass();
      });
      return label == label_of<Held>;
    }
    return false;
  }

  template <class Source, class Pointer>
  bool keeps_pointee(Source& source, Pointer& pointer) {
    using Base = typename Pointer::element_type;
    bool is_kept = false;
    const auto keep = [&]<class Actual>(Actual& actual) {
      const auto restore_it = [&] {
        at_present<Actual>(source, [&] { restore_as<Base>(source, actual); });
      };
      if (!is_stored_as<Actual>(source)) return;
      if constexpr (is_instance_of<Pointer, std::shared_ptr>) {
        is_kept =
            keeps_shared(source, pointer, std::shared_ptr<Actual>(pointer, &actual), restore_it);
      } else {
        restore_it();
        is_kept = true;
      }
    };
    if constexpr (In<Base, Category::Record>) {
      detail::with_dynamic_type(*pointer, keep);
    } else {
      keep(*pointer);
    }
    return is_kept;
  }

  /// Objects end up shared as the stored ones were. Dicts and tensors come from formats that do not
  /// say so; for them the object stays shared, and they must agree.
  template <class Source, class Pointer, class T>
  bool keeps_shared(Source& source, Pointer& pointer, const std::shared_ptr<T>& object,
                    Action restore_it) {
    auto& made = source.context().shared_objects()->made;
    std::size_t id = nowhere;
    if (source.at_marker()) {
      const std::shared_ptr<const void> token = source.marker_token();
      id = made.meet({token.get(), &type_id<T>(), token}).first;
      if (auto earlier = std::static_pointer_cast<T>(made[id].object.lock())) {
        if (earlier != object && pass_ != RestorePass::Check)
          replacer_.set_aside(pointer), pointer = std::move(earlier);
        return source.pass(), true;
      }
    }
    const bool is_anonymous = source.kind() == Kind::Dict || source.kind() == Kind::Tensor;
    const bool is_compared = is_anonymous && pass_ == RestorePass::Check && object.use_count() > 2;
    const auto [claim, is_first] = claimed_.meet({object.get(), &type_id<T>(), object});
    if (!is_first && !is_anonymous) return false;
    if (id != nowhere) {
      made[id] = {object, nullptr, &emit_erased_pointer<T>};
      if (pass_ == RestorePass::Check) kept_.push_back(id);
    }
    if (is_first) {
      if (is_compared) claimed_[claim] = peek_value(source);
      return restore_it(), true;
    }
    if (is_compared && peek_value(source) != claimed_[claim]) {
      source.context().misfit("the same state for each pointer to a shared object", "another",
                              "give each pointer its own object before loading");
    }
    return source.pass(), true;
  }

  RestorePass pass_ = RestorePass::Check;
  bool may_be_refused_ = false;
  Replacer replacer_{pass_, may_be_refused_};
  TensorFills fills_;
  IdentityMap<Value> claimed_;     ///< The shared objects that this pass has met, with their data.
  std::vector<std::size_t> kept_;  ///< Their numbers in the context, which writing gives anew.
  std::vector<std::shared_ptr<void>> upgraded_;  ///< Keeps their places from being reused.
};

}  // namespace statekit::detail
