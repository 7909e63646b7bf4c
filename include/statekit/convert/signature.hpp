// signature.hpp: binding a call's arguments to an operator's parameters.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "statekit/convert/converters.hpp"
#include "statekit/value/deferred.hpp"
#include "statekit/value/function.hpp"

namespace statekit {

/// One parameter of a `Signature`.
struct Arg {
  std::string name;
  ArgType type = ArgType::Any;
  /// The other types that it takes, tried in this order and cast to `type`.
  std::vector<ArgType> casts{};
  /// Converted as an argument would be. A default of None makes the parameter optional.
  std::optional<Value> default_value{};
  /// Whether it takes None, which is then its default unless there is another.
  bool optional = false;
  bool keyword_only = false;
};

namespace detail {

struct OperatorSpec {
  std::string name;
  std::vector<Arg> parameters;
  std::size_t positional = 0;

  /// The parameter's position, or their number if there is none.
  [[nodiscard]] std::size_t find(std::string_view parameter) const;

  [[nodiscard]] std::string place(std::size_t index) const {
    return concat(name, "(): ", parameters[index].name);
  }

  [[nodiscard, gnu::cold]] ErrorDetails unknown(std::string_view parameter) const;

  [[noreturn, gnu::cold]] void fail(std::size_t index, std::string reason) const;
};

/// "tuple of int, int, tensor or None".
[[gnu::cold]] std::string accepted_by(const Arg& parameter);

template <class Source>
Value convert_argument(const OperatorSpec& definition, std::size_t index, const Source& argument) {
  const Arg& parameter = definition.parameters[index];
  if (parameter.optional && ArgumentSource<Source>::kind(argument) == Kind::None) return {};
  std::optional<Value> value = converting_argument(
      [&] { return definition.place(index); },
      [&] {
        std::optional<Value> result = get_converter_by_type<Source>(parameter.type)(argument);
        for (auto cast = parameter.casts.begin(); !result && cast != parameter.casts.end();
             ++cast) {
          const std::int32_t key = combine_types_for_type_cast(*cast, parameter.type);
          result = get_converter_by_type<Source>(key)(argument);
        }
        return result;
      });
  if (!value) {
    definition.fail(index, concat("expected ", accepted_by(parameter), ", found ",
                                  ArgumentSource<Source>::describe(argument)));
  }
  return std::move(*value);
}

}  // namespace detail

/// The converted arguments of one call: one for each parameter, in the signature's order.
class Arguments {
 public:
  [[nodiscard]] std::size_t size() const noexcept { return values_.size(); }
  [[nodiscard]] const Value* begin() const noexcept { return values_.data(); }
  [[nodiscard]] const Value* end() const noexcept { return values_.data() + values_.size(); }

  /// By position or by name. Throws `NotFoundError`.
  template <class Key>
  [[nodiscard]] const Value& at(const Key& key) const {
    return values_[position(key)];
  }
  template <class Key>
  [[nodiscard]] const Value& operator[](const Key& key) const {
    return at(key);
  }

  /// The argument as a `T`, once what is deferred in it has its result. An error names it.
  template <class T, class Key>
  [[nodiscard]] T get(const Key& key) const {
    static_assert(!std::is_same_v<T, std::string_view>, "statekit: use at(key).as<string_view>()");
    const std::size_t index = position(key);
    const Value value = statekit::wait(at(key));
    return detail::converting_argument([&] { return operator_->place(index); },
                                       [&] { return value.template as<T>(); });
  }

 private:
  friend class Signature;

  explicit Arguments(std::shared_ptr<const detail::OperatorSpec> definition)
      : operator_(std::move(definition)), values_(operator_->parameters.size()) {}

  template <class Key>
  [[nodiscard]] std::size_t position(const Key& key) const {
    if constexpr (std::is_integral_v<Key>) {
      if (std::cmp_greater_equal(key, 0) && std::cmp_less(key, size())) {
        return static_cast<std::size_t>(key);
      }
      throw NotFoundError(operator_->unknown(detail::concat(key)));
    } else {
      const std::size_t index = operator_->find(key);
      if (index == size()) throw NotFoundError(operator_->unknown(key));
      return index;
    }
  }

  std::shared_ptr<const detail::OperatorSpec> operator_;
  std::vector<Value> values_;
};

/// An operator's name and parameters. It never changes, so any thread may bind calls to it.
/// (Its members are templates so that a file without signatures does not compile the table.)
class Signature {
 public:
  /// Throws for a cast that does not exist, a repeated name, a default that does not fit, or a
  /// positional parameter that follows a keyword-only one.
  template <class Source = Value>
  Signature(std::string name, std::vector<Arg> parameters) {
    auto made = std::make_shared<detail::OperatorSpec>(
        detail::OperatorSpec{.name = std::move(name), .parameters = std::move(parameters)});
    for (std::size_t index = 0; index < made->parameters.size(); ++index) {
      Arg& parameter = made->parameters[index];
      if (made->find(parameter.name) != index) made->fail(index, "it is declared twice");
      if (!parameter.keyword_only && made->positional++ != index) {
        made->fail(index, "it is positional, but follows a keyword-only argument");
      }
      check_casts<Source>(*made, index);
      std::optional<Source>& fallback = parameter.default_value;
      if (fallback && fallback->is_none()) parameter.optional = true;
      if (parameter.optional && !fallback) fallback.emplace();
      if (fallback) fallback = detail::convert_argument(*made, index, *fallback);
    }
    operator_ = std::move(made);
  }

  [[nodiscard]] const std::string& name() const noexcept { return operator_->name; }
  [[nodiscard]] std::span<const Arg> parameters() const noexcept { return operator_->parameters; }

  /// Converts a call. `keywords` is a dict with str keys, or None. A call that does not fit is a
  /// `ConversionError` that names the operator, the argument, what it takes and what it was given.
  template <int&... NoArguments, class Source = Value>
  [[nodiscard]] Arguments bind(std::span<const Value> positional,
                               const Value& keywords = {}) const {
    return bind_each<Source>(
        positional.size(), [&](std::size_t index) -> const Source& { return positional[index]; },
        keywords);
  }
  template <int&... NoArguments>
  [[nodiscard]] Arguments bind(std::initializer_list<Value> positional,
                               const Value& keywords = {}) const {
    return bind<NoArguments...>(std::span(positional.begin(), positional.size()), keywords);
  }

  /// The same from a tuple and a dict, which are Values, or `pybind11::args` and `kwargs`.
  template <detail::IsArgumentSource Tuple, class Access = detail::ArgumentSource<Tuple>>
  [[nodiscard]] Arguments bind(const Tuple& positional,
                               const typename Access::Argument& keywords = {}) const {
    if (const Kind kind = Access::kind(positional); kind != Kind::Tuple && kind != Kind::List) {
      detail::refuse_kind("a tuple of arguments", kind);
    }
    return bind_each<typename Access::Argument>(
        Access::size(positional),
        [&](std::size_t index) -> decltype(auto) { return Access::element(positional, index); },
        keywords);
  }

 private:
  template <class Source>
  static void check_casts(const detail::OperatorSpec& definition, std::size_t index) {
    const Arg& parameter = definition.parameters[index];
    try {
      get_converter_by_type<Source>(parameter.type);
      for (const ArgType cast : parameter.casts) {
        get_converter_by_type<Source>(combine_types_for_type_cast(cast, parameter.type));
      }
    } catch (NotFoundError& error) {
      ErrorDetails details = error.details();
      details.path = definition.place(index);
      error.amend(std::move(details));
      throw;
    }
  }

  template <class Source, class Positional>
  [[nodiscard]] Arguments bind_each(std::size_t count, const Positional& positional,
                                    const Source& keywords) const {
    using detail::concat;
    const detail::OperatorSpec& definition = *operator_;
    if (count > definition.positional) {
      throw ConversionError(ErrorDetails{
          .reason = concat("expected at most ", definition.positional, " positional argument",
                           definition.positional == 1 ? "" : "s", ", found ", count),
          .path = concat(definition.name, "()"),
          .hint =
              definition.positional == definition.parameters.size()
                  ? ""
                  : concat(definition.parameters[definition.positional].name, " is keyword-only")});
    }
    Arguments result(operator_);
    for (std::size_t index = 0; index < count; ++index) {
      result.values_[index] =
          detail::convert_argument<Source>(definition, index, positional(index));
    }
    std::vector<bool> named;
    detail::ArgumentSource<Source>::for_each_keyword(
        keywords, [&](std::string_view name, const Source& argument) {
          const std::size_t index = definition.find(name);
          if (index == result.size()) throw ConversionError(definition.unknown(name));
          if (index < count) definition.fail(index, "it was given both by position and by name");
          result.values_[index] = detail::convert_argument(definition, index, argument);
          named.resize(result.size());
          named[index] = true;
        });
    for (std::size_t index = count; index < result.size(); ++index) {
      if (!named.empty() && named[index]) continue;
      const Arg& parameter = definition.parameters[index];
      if (!parameter.default_value) {
        definition.fail(index, concat("expected ", detail::accepted_by(parameter),
                                      ", but this required argument is missing"));
      }
      result.values_[index] = *parameter.default_value;
    }
    return result;
  }

  std::shared_ptr<const detail::OperatorSpec> operator_;
};

}  // namespace statekit

#ifndef STATEKIT_COMPILED
#include "statekit/convert/casts/signature.ipp"
#endif
