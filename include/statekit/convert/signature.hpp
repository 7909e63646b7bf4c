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

#include "statekit/convert/arg.hpp"  // IWYU pragma: export
#include "statekit/convert/casts/operator_spec.hpp"
#include "statekit/convert/converters.hpp"
#include "statekit/value/deferred.hpp"
#include "statekit/value/function.hpp"

namespace statekit {

/// The converted arguments of one call: one for each parameter, in the signature's order.
class Arguments {
 public:
  /// The number of the signature's parameters.
  [[nodiscard]] std::size_t size() const noexcept { return values_.size(); }
  /// The start of the arguments.
  [[nodiscard]] const Value* begin() const noexcept { return values_.data(); }
  /// The place after the last argument.
  [[nodiscard]] const Value* end() const noexcept { return values_.data() + values_.size(); }

  /// An argument, by position or by name. Throws `NotFoundError`.
  template <class Key>
  [[nodiscard]] const Value& at(const Key& key) const {
    return values_[position(key)];
  }
  /// The same as `at`.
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
class Signature {
 public:
  // The members are templates so that a file without signatures does not compile the table.

  /// Throws for a cast that does not exist, a repeated name, a default that does not fit, a length
  /// of what is no sequence, or a positional parameter that follows a keyword-only one.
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
      made->complete(index);
      std::optional<Source>& fallback = parameter.default_value;
      if (fallback && fallback->is_none()) parameter.optional = true;
      if (parameter.optional && !fallback) fallback.emplace();
      if (fallback) fallback = detail::convert_argument(*made, index, *fallback);
    }
    operator_ = std::move(made);
  }

  /// The operator's name.
  [[nodiscard]] const std::string& name() const noexcept { return operator_->name; }
  /// The parameters, in order.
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
  friend detail::OperatorSpec;

  template <class Source>
  static void check_casts(const detail::OperatorSpec& definition, std::size_t index) {
    const Arg& parameter = definition.parameters[index];
    try {
      get_converter_by_type<Source>(parameter.type);
      for (const ArgType cast : parameter.casts) {
        get_converter_by_type<Source>(combine_types_for_type_cast(cast, parameter.type));
      }
      for (const OwnCast& cast : parameter.own_casts) get_converter_by_type<Source>(cast.from);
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
    const detail::OperatorSpec& definition = *operator_;
    if (count > definition.positional) throw ConversionError(definition.too_many(count));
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
          if (index < count) throw ConversionError(definition.given_twice(index));
          result.values_[index] = detail::convert_argument(definition, index, argument);
          named.resize(result.size());
          named[index] = true;
        });
    for (std::size_t index = count; index < result.size(); ++index) {
      if (!named.empty() && named[index]) continue;
      const Arg& parameter = definition.parameters[index];
      if (!parameter.default_value) throw ConversionError(definition.missing(index));
      result.values_[index] = *parameter.default_value;
    }
    return result;
  }

  std::shared_ptr<const detail::OperatorSpec> operator_;
};

inline const detail::OperatorSpec& detail::OperatorSpec::of(const Signature& signature) {
  return *signature.operator_;
}

}  // namespace statekit
