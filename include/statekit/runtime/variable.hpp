// variable.hpp: a slot for one value of any C++ type.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <typeinfo>
#include <utility>

#include "statekit/core/base/demangle.hpp"
#include "statekit/runtime/sharing/variable_content.hpp"

namespace statekit {

/// A slot for one value of any C++ type. Filled from a file, from Python or with a `Value`, it
/// holds data that has no C++ type yet: `get` reads that as any type that it fits, and only
/// `get_mutable` and `set` commit to one.
///
/// Threads may call the const members at once. References last until `set`, `emplace` or `clear`.
/// Copies alias the same content, as a tensor's do, until one of those three parts them.
class Variable {
 public:
  /// An empty variable, or one that is set to `value`.
  Variable() = default;

  template <class T>
    requires(!std::is_same_v<T, Variable>)
  explicit Variable(T value) {
    set(std::move(value));
  }

  /// Whether it holds nothing, not even None.
  [[nodiscard]] bool empty() const noexcept { return content_ == nullptr; }

  /// The type as messages name it, or the kind of data that has none. Throws if empty.
  [[nodiscard]] std::string type_name() const;

  /// Whether it holds a `T`, or data that fits `T` and is of the kind that a `T` is stored as: a
  /// loaded 3 is an `int` and a `long`, but not a `double`.
  template <class T>
  [[nodiscard]] bool is_type() const {
    using Bare = std::remove_cv_t<T>;
    if (empty()) return false;
    if (!content_->untyped) return content_->type->type() == detail::type_id<Bare>();
    if (content_->untyped->foreign(detail::type_id<Bare>()) || points_to_foreign<Bare>())
      return true;
    if constexpr (detail::Decodable<Bare>) {
      const Value value = content_->state();
      if (!detail::is_written_alike<Bare>(value)) return false;
      const LoadOptions options = content_->options();
      detail::ReadContext context(detail::Activity::Converting, options, 0);
      detail::ValueSource source(context, value);
      try {
        convert<Bare>(source);
        return context.mismatch_count() == 0;
      } catch (const ConversionError&) {
        return false;
      }
    }
    return false;
  }

  /// The content. Throws `NotFoundError` if empty, and `ConversionError` for another type or data
  /// that does not fit.
  template <class T>
  [[nodiscard]] const T& get() const {
    using Bare = std::remove_cv_t<T>;
    if (empty()) refuse_empty(detail::held_name<Bare>);
    if (content_->untyped) return *static_cast<const T*>(read_as<Bare>().get());
    if (content_->type->type() != detail::type_id<Bare>())
      refuse_type(detail::held_name<Bare>, detail::type_id<Bare>(), detail::Decodable<Bare>);
    return *static_cast<const T*>(content_->object.get());
  }

  /// The content, for writing. Makes a value-initialised `T` if empty. Data that has no type
  /// becomes a `T`, and what a `T` does not keep of it is gone. On an error nothing changes.
  template <class T>
  T& get_mutable() {
    if constexpr (std::is_default_constructible_v<T>) {
      if (empty()) return emplace<T>();
    }
    // A live object that is a `T` already stays what it is, and so keeps its identity.
    if (!empty() && content_->untyped && !content_->untyped->foreign(detail::type_id<T>())) {
      std::shared_ptr<void> object = read_as<T>();
      *content_ = {&detail::held_type<T>, std::move(object), nullptr, content_->untyped->viewed()};
    }
    return const_cast<T&>(get<T>());  // NOLINT(*-const-cast): the object itself is mutable.
  }

  /// A copy, converted by the rules of `from_value`.
  template <class T>
  [[nodiscard]] T as() const {
    if constexpr (detail::Decodable<T>) {
      if (empty()) refuse_empty(detail::held_name<T>);
      const auto kept = content_;  // Reading a Python object lets other Python threads run.
      return from_value<T>(kept->state(), kept->options());
    } else {
      return get<T>();
    }
  }

  /// Replaces the content, whatever its type. Text is kept as a `std::string`.
  template <class T>
  void set(T value) {
    if constexpr (std::is_same_v<T, Value>) {
      hold(std::make_unique<detail::Untyped>(std::move(value)));
    } else {
      emplace<std::conditional_t<detail::StringLike<T>, std::string, T>>(std::move(value));
    }
  }

  /// Replaces the content with a `T` that is made in place, and so need not be movable.
  template <class T, class... Arguments>
  T& emplace(Arguments&&... arguments) {
    auto object = std::make_shared<T>(std::forward<Arguments>(arguments)...);
    content_ = std::make_shared<detail::VariableContent>(
        detail::VariableContent{&detail::held_type<T>, object});
    return *object;
  }

  /// Drops the content.
  void clear() noexcept { content_.reset(); }

  /// Compares the states, so a variable equals its loaded copy. What cannot be encoded equals only
  /// itself.
  friend bool operator==(const Variable& left, const Variable& right) {
    const auto ours = left.content_;
    const auto theirs = right.content_;
    return ours == theirs || (ours && theirs && ours->state() == theirs->state());
  }

 private:
  friend detail::extension<Variable>;

  void hold(std::unique_ptr<detail::Untyped> data) {
    content_ = std::make_shared<detail::VariableContent>(
        detail::VariableContent{.untyped = std::move(data)});
  }

  template <class T>
  static std::shared_ptr<void> convert(detail::ValueSource& source) {
    if constexpr (detail::In<T, detail::Category::Adapted>) {
      return std::make_shared<T>(detail::make<T>(source));
    } else {
      auto object = std::make_shared<T>();
      detail::fit(source, *object);
      return object;
    }
  }

  template <class T>
  [[nodiscard]] bool points_to_foreign() const {
    if constexpr (detail::is_instance_of<T, std::shared_ptr>) {
      if constexpr (detail::Complete<typename T::element_type>) {
        return content_->untyped->foreign(detail::type_id<typename T::element_type>()) != nullptr;
      }
    }
    return false;
  }

  /// The untyped data as a `T`, which the content keeps alive.
  template <class T>
  [[nodiscard]] std::shared_ptr<void> read_as() const {
    detail::Untyped& untyped = *content_->untyped;
    if (std::shared_ptr<void> object = untyped.foreign(detail::type_id<T>())) return object;
    if constexpr (detail::is_instance_of<T, std::shared_ptr>) {
      if constexpr (detail::Complete<typename T::element_type>) {
        const auto share = [](detail::ValueSource& source) -> std::shared_ptr<void> {
          using Pointee = typename T::element_type;
          return std::make_shared<T>(
              std::static_pointer_cast<Pointee>(source.foreign(detail::type_id<Pointee>())));
        };
        if (points_to_foreign<T>())
          return untyped.view(untyped.value(), detail::type_id<T>(), share);
      }
    }
    if constexpr (detail::Decodable<T>) {
      return untyped.read(detail::type_id<T>(), &convert<T>);
    } else {
      refuse(detail::held_name<T>, detail::printable(type_name()),
             "no stored data can be read as that type");
    }
  }

  [[noreturn, gnu::cold]] static void refuse_empty(std::string_view wanted);

  /// Types that are stored alike are told apart by their C++ names.
  [[noreturn, gnu::cold]] void refuse_type(std::string_view label, const std::type_info& wanted,
                                           bool can_be_read) const;

  [[noreturn, gnu::cold]] static void refuse(std::string_view wanted, std::string_view found,
                                             std::string_view hint);

  std::shared_ptr<detail::VariableContent> content_;
};

namespace detail {

/// The one field of a stored Variable, which is written as an optional is.
struct VariableField {
  const VariableContent* content = nullptr;  ///< To write.
  std::optional<Value> value;                ///< As read.
};

struct VariableState {
  VariableField value;
};

template <>
struct extension<VariableContent> {
  static constexpr KindSet kinds = all_kinds;

  template <class Out>
  static void emit(Out& sink, const VariableContent& content) {
    content.emit(sink);
  }

  static bool reads_as_empty(const VariableContent& content) { return content.reads_as_empty(); }
};

template <>
struct extension<VariableField> {
  static constexpr KindSet kinds = all_kinds;
  static constexpr unsigned holds = Holds::tensor;
  static constexpr bool keeps_markers = true;

  template <class Out>
  static void emit(Out& sink, const VariableField& field) {
    field.content != nullptr ? emit_present(sink, *field.content) : sink.none();
  }

  template <class Source>
  static void fit(Source& source, VariableField& out) {
    fit_optional(source, out.value);
  }
};

}  // namespace detail

template <>
struct describe<detail::VariableState> {
  static constexpr std::string_view name = "Variable";
};

namespace detail {

template <>
struct extension<Variable> {
  static constexpr KindSet kinds = kind_set(Kind::Record);
  static constexpr unsigned holds = Holds::tensor | Holds::shared_pointer | Holds::variable;

  template <class Out>
  static void emit(Out& sink, const Variable& variable) {
    const std::shared_ptr<const VariableContent> kept = variable.content_;
    emit_as_record<VariableState>(sink, VariableField{kept.get(), {}});
  }

  template <class Source>
  static void fit(Source& source, Variable& out) {
    ReadContext& context = source.context();
    VariableState state;
    fit_record(source, state);
    if (!state.value.value) return out.clear();
    context.charge(1, sizeof(VariableContent) + sizeof(Untyped) + 2 * cost::node);
    out.hold(std::make_unique<Untyped>(std::move(*state.value.value), context.shared_objects(),
                                       context.options()));
  }

  static bool equal(Comparison& /*comparison*/, const Variable& left, const Variable& right) {
    return left == right;
  }

  /// For bindings to other languages.
  static std::shared_ptr<VariableContent> content(const Variable& variable) {
    return variable.content_;
  }
};

template <>
inline constexpr bool is_streamed<Variable> = true;

}  // namespace detail
}  // namespace statekit

#ifndef STATEKIT_COMPILED
#include "statekit/runtime/sharing/variable.ipp"
#endif
