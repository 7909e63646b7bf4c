// sink.hpp: the interface through which any state is written out, one value at a time.
#pragma once

#include <complex>
#include <concepts>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

#include "statekit/core/base/numbers.hpp"
#include "statekit/core/walk/context.hpp"
#include "statekit/reflect/kind.hpp"
#include "statekit/reflect/types/category.hpp"
#include "statekit/reflect/types/symbol.hpp"
#include "statekit/reflect/walk/identity.hpp"
#include "statekit/reflect/walk/symbol_table.hpp"

namespace statekit {
class Tensor;
}

namespace statekit::detail {

/// What `open_shared` returns for an object that the sink has dealt with already.
inline constexpr std::size_t met_before = ~std::size_t{0};

/// C++ objects, Values, messages and Python objects are all walked into sinks, which make messages,
/// Values, text, sort keys or Python objects. A set's elements arrive in `SortKey` order, except
/// from a message, which may hold any order.
template <class Out>
concept IsSink =
    requires(Out& sink, const Integer& integer, std::string_view content, const Symbol& symbol,
             const Tensor& tensor, Kind kind, std::size_t count, std::size_t mark) {
      sink.none();
      sink.ellipsis();
      sink.boolean(true);
      sink.integer(integer);
      sink.real(0.0);
      sink.complex(std::complex<double>());
      sink.text(content);  // It is UTF-8.
      sink.bytes(content);
      sink.member(symbol);
      sink.tensor(tensor);
      // A list, tuple, set or slice; or a dict, whose keys and values come in turn.
      mark = sink.open(kind, count);
      sink.close(kind, count, mark);
      mark = sink.open_record(symbol);
      sink.close_record(symbol, count, mark);
      // Unless that gives `met_before`, the content follows, and then `close_shared`.
      mark = sink.open_shared(Identity());
      sink.close_shared(mark);
    };

// What a sink may offer besides. A test names the sinks that do, so that none misspells a hook.

/// It deals with a `T` itself, if it says so. A source may offer the same.
template <class Walker, class T>
concept TakesObject = requires(Walker& walker, T& object) {
  { walker.takes_object(object) } -> std::same_as<bool>;
};

/// It takes nearly every `T`, so that the general walk of one need not be fast.
template <class Walker, class T>
concept HasShortcutFor = requires { requires Walker::has_fast_path; } && TakesObject<Walker, T>;

/// It deals with the first elements of a sequence itself, and says with how many.
template <class Out, class Sequence>
concept TakesLeading = requires(Out& sink, const Sequence& elements, std::size_t count) {
  count = sink.takes_leading(std::span(elements.data(), count));
};

/// It reads the record that a source stands at itself, if it says so.
template <class Out, class Source>
concept TakesRecord = requires(Out& sink, Source& source) {
  { sink.takes_record(source) } -> std::same_as<bool>;
};

/// It wants to know how much memory a container will take once it is loaded.
template <class Out>
concept CountsLoadedSize = requires(Out& sink, std::size_t bytes) { sink.will_load_into(bytes); };

/// It has a `close` that is told the type of the elements.
template <class Out, class Element>
concept ClosesByType = requires(Out& sink, Kind kind, std::size_t count) {
  sink.template close_of<Element>(kind, count, count);
};

/// The base of a sink, with defaults that `Self` may replace.
template <class Self>
class Sink {
 public:
  /// Whether the result may be read back, so that what would be ambiguous needs a wrapper.
  static constexpr bool is_lossless = true;

  // NOLINTNEXTLINE(*-crtp-constructor-accessibility): sinks inherit it.
  explicit Sink(WalkContext& context) : context_(context) {}

  [[nodiscard]] WalkContext& context() const { return context_; }

  /// A `std::string`, which is bytes unless it is UTF-8.
  void string(std::string_view content) {
    if (is_utf8(content)) {
      self().text(content);
    } else {
      self().bytes(content);
    }
  }

  /// A str that is a dict's key, and so likely to recur.
  void key_text(std::string_view content) { self().text(content); }

  template <class Number>
  void number(Number value) {
    if constexpr (std::is_same_v<Number, float>) {
      self().real(widen(value));
    } else if constexpr (std::is_same_v<Number, double>) {
      self().real(value);
    } else {
      self().integer(Integer::of(static_cast<integer_t<Number>>(value)));
    }
  }

  /// A whole list or tuple of numbers.
  template <class Number>
  void numbers(Kind kind, std::span<const Number> values) {
    const std::size_t mark = self().open(kind, values.size());
    for (std::size_t index = 0; index < values.size() && !self().elides(index); ++index) {
      self().number(values[index]);
    }
    self().close(kind, values.size(), mark);
  }

  /// Whether the sink wants no more children of the open container, from this one on.
  bool elides(std::size_t /*index*/) { return false; }

  /// Whether the sink wants the note on the next value. If so, the value and then the note follow,
  /// and `close_note()`; if not, the value alone.
  bool open_note() { return false; }
  void close_note() {}

  /// Offers a whole Value, or one of a kind that lives only in memory; true if it is taken.
  bool takes_whole(const Value& /*value*/) { return false; }

  /// Something that has no stored form. A sink that only shows state prints `shown`.
  void unstorable(std::string_view /*shown*/, std::string reason, std::string_view hint) {
    context_.fail(std::move(reason), hint);
  }

 private:
  Self& self() { return static_cast<Self&>(*this); }

  WalkContext& context_;
};

}  // namespace statekit::detail
