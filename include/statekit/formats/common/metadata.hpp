// metadata.hpp: what a save is to say about its file.
#pragma once

#include <concepts>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "statekit/core/error.hpp"
#include "statekit/value/value.hpp"

namespace statekit::formats::detail {

/// A map of strs. It can also be made from a dict such as `Document::metadata`, and then keeps the
/// values that are no strs apart, for an index of shards.
class Metadata : public std::map<std::string, std::string> {
 public:
  using Texts = std::map<std::string, std::string>;
  using Texts::Texts;

  Metadata() = default;
  // NOLINTBEGIN(*-explicit-constructor): either stands for metadata.
  Metadata(Texts texts) : Texts(std::move(texts)) {}
  template <std::same_as<Value> Dict>
  Metadata(const Dict& dict) {
    for (const Value::Item& item : dict.items()) add(item.first, item.second);
  }
  // NOLINTEND(*-explicit-constructor)

  [[nodiscard]] bool empty() const { return Texts::empty() && others_.empty(); }
  void clear() { *this = Metadata(); }

  /// A str wins over another value of its key.
  [[nodiscard]] std::map<std::string, Value> all() const {
    std::map<std::string, Value> values(begin(), end());
    values.insert(others_.begin(), others_.end());
    return values;
  }

  /// For a single file, which does without the counts that describe an index.
  void require_texts() const {
    for (const auto& [key, value] : others_) {
      const bool is_count = key == "total_size" || key == "total_parameters";
      if (contains(key) || (is_count && value.kind() == Kind::Int)) continue;
      throw ConversionError(ErrorDetails{
          .reason =
              statekit::detail::concat("expected metadata of str and str, found ",
                                       statekit::detail::quote(key), ": ", kind_name(value.kind())),
          .hint = "make it a str; only an index of shards holds other values"});
    }
  }

 private:
  void add(const Value& key, const Value& value) {
    if (value.kind() == Kind::Str) {
      emplace(key.as<std::string_view>(), value.as<std::string_view>());
    } else {
      others_.emplace(key.as<std::string_view>(), value);
    }
  }

  std::map<std::string, Value> others_;
};

}  // namespace statekit::formats::detail
