// pickler.hpp: the instructions of a pickle that is being written.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "statekit/formats/common/loading.hpp"
#include "statekit/formats/pickle/known.hpp"
#include "statekit/formats/pickle/literals.hpp"
#include "statekit/formats/pickle/opcodes.hpp"

namespace statekit::formats::detail::pickle {

/// Where a torch tensor lies in the storage that is written for it.
struct Placement {
  /// Null if torch has no class for the dtype, or tensors of several dtypes view the storage.
  const StorageClass* type = nullptr;
  std::size_t storage = 0;
  std::uint64_t offset = 0;  ///< In bytes.
  Shape strides{};
  bool reordered = false;  ///< Whether the elements are in torch's order only for torch's sake.
};

/// What the functions that spell an object write with.
class Pickler {
 public:
  Pickler(const Pickler&) = delete;
  Pickler& operator=(const Pickler&) = delete;
  virtual ~Pickler() = default;

  virtual void raw(std::string_view bytes) = 0;
  virtual void value(const Value& value) = 0;
  /// Gives the fields and the noted attributes of `record` to the object on the stack.
  virtual void set_attributes(const Value& record) = 0;

  /// Is asked once for each torch tensor. `quantized` is the class that its storage must have.
  virtual Placement place(const Tensor& tensor, const StorageClass* quantized) = 0;
  virtual void storage(const Tensor& tensor, const Placement& placement) = 0;

  /// If so, it keeps to the instructions of protocol 2 that torch's safe loader knows.
  [[nodiscard]] bool for_torch() const { return for_torch_; }
  [[nodiscard]] WalkContext& context() { return context_; }

  void op(Op code) { number(code); }

  template <class Number>
  void op(Op code, Number argument) {
    op(code);
    number(argument);
  }

  void boolean(bool value) { op(value ? Op::NewTrue : Op::NewFalse); }
  void integer(std::int64_t value) { integer(Integer::of(value)); }

  void integer(const Integer& value) {
    if (value.fits<std::uint8_t>()) return op(Op::BinInt1, static_cast<std::uint8_t>(value.bits));
    if (value.fits<std::int32_t>()) return op(Op::BinInt, static_cast<std::int32_t>(value.bits));
    const Bytes digits = ValueAccess::integer(value).int_to_bytes();
    if (for_torch_ && digits.size() > 255) refuse_for_torch("an int of over 255 bytes");
    if (digits.size() > std::numeric_limits<std::int32_t>::max()) {
      context_.fail("expected an int that pickle can hold, found one of 2 GiB or more");
    }
    short_or_long(Op::Long1, Op::Long4, static_cast<std::uint32_t>(digits.size()));
    raw(chars_of(digits));
  }

  void real(double value) {
    op(Op::BinFloat, __builtin_bswap64(std::bit_cast<std::uint64_t>(value)));
  }

  void text(std::string_view content) {
    if (content.size() > std::numeric_limits<std::uint32_t>::max()) {
      if (for_torch_) refuse_for_torch("text of 4 GiB or more");
      op(Op::BinUnicode8, std::uint64_t{content.size()});
    } else {
      op(Op::BinUnicode, static_cast<std::uint32_t>(content.size()));
    }
    raw(content);
  }

  void bytes(std::string_view content) {
    if (!for_torch_) {
      content.size() < 256 ? op(Op::ShortBinBytes, static_cast<std::uint8_t>(content.size()))
                           : op(Op::BinBytes8, std::uint64_t{content.size()});
      return raw(content);
    }
    global("_codecs.encode");
    text(latin1_to_utf8(content));
    text("latin1");
    op(Op::Tuple2, Op::Reduce);
  }

  void tuple(const Shape& numbers) {
    op(Op::Mark);
    for (const std::int64_t number : numbers) integer(number);
    op(Op::Tuple);
  }

  /// Writes `make()` the first time, and a reference to that afterwards.
  template <class Make>
  void once(std::string_view name, const Make& make) {
    if (const auto found = constants_.find(name); found != constants_.end()) {
      return recall(found->second);
    }
    make();
    constants_.emplace(name, remember());
  }

  /// `name` is a module and a name in it, joined by a dot. It must be one of a fixed list.
  void global(std::string_view name) {
    once(name, [&] {
      const std::size_t dot = name.rfind('.');
      raw(concat("c", name.substr(0, dot), "\n", name.substr(dot + 1), "\n"));
    });
  }

  /// Calls `function` with all that `arguments()` writes.
  template <class Arguments>
  void call(std::string_view function, const Arguments& arguments) {
    global(function);
    op(Op::Mark);
    arguments();
    op(Op::Tuple, Op::Reduce);
  }

  /// Tags the object on the stack: see `puts_of_a_tag`.
  void tag() {
    for (unsigned put = 0; put < puts_of_a_tag; ++put) remember();
  }

 protected:
  Pickler(bool for_torch, Losses* losses)
      : context_(Activity::Encoding, std::numeric_limits<std::size_t>::max(), losses),
        for_torch_(for_torch) {}

  std::uint32_t remember() {
    short_or_long(Op::BinPut, Op::LongBinPut, remembered_);
    return remembered_++;
  }
  void recall(std::uint32_t index) { short_or_long(Op::BinGet, Op::LongBinGet, index); }

  [[noreturn, gnu::cold]] void refuse_for_torch(std::string_view found) const {
    context_.fail(concat("expected what torch.load(weights_only=True) accepts, found ", found),
                  "save as .sk or .pkl");
  }

 private:
  template <class Number>
  void number(Number value) {
    raw(chars_of(std::as_bytes(std::span(&value, 1))));
  }

  void short_or_long(Op short_form, Op long_form, std::uint32_t argument) {
    argument < 256 ? op(short_form, static_cast<std::uint8_t>(argument)) : op(long_form, argument);
  }

  WalkContext context_;
  std::map<std::string, std::uint32_t, std::less<>> constants_;
  std::uint32_t remembered_ = 0;
  bool for_torch_;
};

/// The tensor in `value`, which must have data that can be read.
inline const Tensor& require_savable_tensor(const Value& value, const WalkContext& context) {
  const Tensor& tensor = ValueAccess::boxed<Tensor>(ValueAccess::target(value));
  try {
    require_host(tensor);
  } catch (const ConversionError& error) {
    context.fail(error.details());
  }
  return tensor;
}

}  // namespace statekit::formats::detail::pickle
