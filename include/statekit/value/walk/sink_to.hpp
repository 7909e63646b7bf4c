// sink_to.hpp: any sink behind the interface of `AnySink`.
#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "statekit/reflect/walk/any_sink.hpp"
#include "statekit/value/walk/emit.hpp"

namespace statekit::detail {

/// Passes everything on to an `Out`.
template <class Out, class Interface = AnySink>
class SinkTo : public Interface {
 public:
  explicit SinkTo(Out& out) : Interface(out.context()), out_(out) {}
  SinkTo(const SinkTo&) = delete;
  SinkTo& operator=(const SinkTo&) = delete;
  virtual ~SinkTo() = default;

  void none() final { out_.none(); }
  void ellipsis() final { out_.ellipsis(); }
  void boolean(bool value) final { out_.boolean(value); }
  void integer(const Integer& value) final { out_.integer(value); }
  void real(double value) final { out_.real(value); }
  void complex(std::complex<double> value) final { out_.complex(value); }
  void text(std::string_view content) final { out_.text(content); }
  void bytes(std::string_view content) final { out_.bytes(content); }
  void member(const Symbol& symbol) final { out_.member(symbol); }
  void tensor(const Tensor& value) final { out_.tensor(value); }
  std::size_t open(Kind kind, std::size_t count) final { return out_.open(kind, count); }
  void close(Kind kind, std::size_t count, std::size_t mark) final {
    out_.close(kind, count, mark);
  }
  std::size_t open_record(const Symbol& symbol) final { return out_.open_record(symbol); }
  void close_record(const Symbol& symbol, std::size_t count, std::size_t mark) final {
    out_.close_record(symbol, count, mark);
  }
  std::size_t open_shared(Identity identity) final { return out_.open_shared(std::move(identity)); }
  void close_shared(std::size_t id) final { out_.close_shared(id); }
  bool open_note() final { return out_.open_note(); }
  void close_note() final { out_.close_note(); }
  bool elides(std::size_t index) final { return out_.elides(index); }
  void unstorable(std::string_view shown, std::string reason, std::string_view hint) final {
    out_.unstorable(shown, std::move(reason), hint);
  }

  bool takes_whole(const Value& value) override {
    emit_value(out_, value);
    return true;
  }

 protected:
  [[nodiscard]] Out& out() const { return out_; }

 private:
  void narrow_real(float value) final { out_.number(value); }
  void bulk(Kind kind, std::span<const float> values) final { out_.numbers(kind, values); }
  void bulk(Kind kind, std::span<const double> values) final { out_.numbers(kind, values); }
  void bulk(Kind kind, std::span<const std::uint8_t> values) final { out_.numbers(kind, values); }
  void bulk(Kind kind, std::span<const std::int32_t> values) final { out_.numbers(kind, values); }
  void bulk(Kind kind, std::span<const std::int64_t> values) final { out_.numbers(kind, values); }

  Out& out_;
};

}  // namespace statekit::detail
