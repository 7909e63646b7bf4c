// any_sink.hpp: a sink of any type, for walking an object whose own type has been erased.
#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

#include "statekit/reflect/walk/emit.hpp"

namespace statekit::detail {

/// The interface of `Sink` as virtual functions, so that a type is compiled once for all sinks.
class AnySink : public Sink<AnySink> {
 public:
  using Sink::Sink;
  AnySink(const AnySink&) = delete;
  AnySink& operator=(const AnySink&) = delete;

  virtual void none() = 0;
  virtual void ellipsis() = 0;
  virtual void boolean(bool value) = 0;
  virtual void integer(const Integer& value) = 0;
  virtual void real(double value) = 0;
  virtual void complex(std::complex<double> value) = 0;
  virtual void text(std::string_view content) = 0;
  virtual void bytes(std::string_view content) = 0;
  virtual void member(const Symbol& symbol) = 0;
  virtual void tensor(const Tensor& value) = 0;
  virtual std::size_t open(Kind kind, std::size_t count) = 0;
  virtual void close(Kind kind, std::size_t count, std::size_t mark) = 0;
  virtual std::size_t open_record(const Symbol& symbol) = 0;
  virtual void close_record(const Symbol& symbol, std::size_t count, std::size_t mark) = 0;
  virtual std::size_t open_shared(Identity identity) = 0;
  virtual void close_shared(std::size_t id) = 0;
  // NOLINTBEGIN(*-shadowing-base-method): they replace the sink's defaults.
  virtual bool open_note() = 0;
  virtual void close_note() = 0;
  virtual bool elides(std::size_t index) = 0;
  virtual bool takes_whole(const Value& value) = 0;
  virtual void unstorable(std::string_view shown, std::string reason, std::string_view hint) = 0;
  // NOLINTEND(*-shadowing-base-method)

  template <class Number>
  void number(Number value) {
    if constexpr (std::is_same_v<Number, float>) {
      narrow_real(value);
    } else {
      Sink::number(value);
    }
  }

  template <class Number>
  void numbers(Kind kind, std::span<const Number> values) {
    if constexpr (requires { bulk(kind, values); }) {
      bulk(kind, values);
    } else {
      Sink::numbers(kind, values);
    }
  }

 protected:
  ~AnySink() = default;

  virtual void narrow_real(float value) = 0;
  virtual void bulk(Kind kind, std::span<const float> values) = 0;
  virtual void bulk(Kind kind, std::span<const double> values) = 0;
  virtual void bulk(Kind kind, std::span<const std::uint8_t> values) = 0;
  virtual void bulk(Kind kind, std::span<const std::int32_t> values) = 0;
  virtual void bulk(Kind kind, std::span<const std::int64_t> values) = 0;
};

/// Walks an object of the one type that the function knows.
using ErasedEmit = void (*)(AnySink&, const std::shared_ptr<void>& object);

/// The state of an opaque object that has one, as a live object of another language may. An
/// `Opaque` offers it as a cast to this type, and a Variable then stores it.
struct LiveState {
  ErasedEmit emit = nullptr;
  std::shared_ptr<void> object{};
  /// False if the object has more than this state, so that storing only that would lose something.
  bool is_complete = true;
};

/// The `ErasedEmit` that writes a `T` as a `shared_ptr` to it would be, with its identity.
template <class T>
void emit_erased_pointer(AnySink& sink, const std::shared_ptr<void>& object) {
  detail::emit_pointer(sink, std::static_pointer_cast<T>(object));
}

}  // namespace statekit::detail
