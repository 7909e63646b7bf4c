// print.hpp: the sink that shows state as short text.
#pragma once

#include <complex>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/reflect/walk/emit.hpp"
#include "statekit/reflect/wide_integer.hpp"

namespace statekit::detail {

class Printer : public Sink<Printer> {
 public:
  static constexpr bool is_lossless = false;

  using Sink::Sink;

  std::string take() { return std::exchange(text_, {}); }

  void none() { show("None"); }
  void ellipsis() { show("Ellipsis"); }
  void boolean(bool value) { show(value ? "True" : "False"); }
  void integer(const Integer& value) { show(to_text(value)); }
  void real(double value) { show(with_point(concat(value))); }
  void text(std::string_view content) { show(quote(content, max_text)); }
  void bytes(std::string_view content) { show(concat("b", quote(content, max_text / 2, true))); }

  template <class Number>
  void number(Number value) {
    if constexpr (std::is_same_v<Number, float>) {
      show(with_point(concat(value)));  // As a double, 0.1f would show 17 digits.
    } else {
      Sink::number(value);
    }
  }

  void complex(std::complex<double> value) {
    show(concat("(", value.real(), std::signbit(value.imag()) ? "" : "+", value.imag(), "j)"));
  }

  void member(const Symbol& symbol);

  template <class TensorType>
  void tensor(const TensorType& value) {
    show(extension<TensorType>::text(value));
  }

  // NOLINTNEXTLINE(*-shadowing-base-method): it replaces the sink's default.
  void unstorable(std::string_view shown, const std::string& /*reason*/,
                  std::string_view /*hint*/) {
    show(shown);
  }

  std::size_t open(Kind kind, std::size_t count);

  void close(Kind kind, std::size_t count, std::size_t /*mark*/) {
    levels_.pop_back();
    text_ += brackets(kind, count).second;
  }

  std::size_t open_record(const Symbol& symbol);

  void close_record(const Symbol& /*symbol*/, std::size_t count, std::size_t mark) {
    close(Kind::Record, count, mark);
  }

  /// Shared objects are shown each time, until the limits end a cycle or a crowd of them.
  std::size_t open_shared(const Identity& /*identity*/);
  void close_shared(std::size_t /*id*/) {}

  // NOLINTNEXTLINE(*-shadowing-base-method): it replaces the sink's default.
  bool elides(std::size_t index);

  /// Types can nest through `unique_ptr` with no container between.
  template <class T>
  bool takes_object(const std::unique_ptr<T>& pointer) {
    return pointer && open_shared({}) == met_before;
  }

 private:
  static constexpr std::size_t max_text = 120;
  static constexpr std::size_t max_elements = 16;
  static constexpr std::size_t max_levels = 12;
  static constexpr std::size_t max_total = 4000;

  struct Level {
    Kind kind;
    std::size_t count;
    SymbolParts names{{}};
    std::size_t shown = 0;
  };

  static std::pair<std::string_view, std::string_view> brackets(Kind kind, std::size_t count);

  static std::string with_point(std::string number) {
    if (number.find_first_not_of("-0123456789") == std::string::npos) number += ".0";
    return number;
  }

  [[nodiscard]] bool is_full() const {
    return text_.size() >= max_total || levels_.size() >= max_levels;
  }

  void show(std::string_view piece);

  std::string text_;
  std::vector<Level> levels_;
};

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/reflect/walk/print.ipp"
#endif
