// writer.hpp: a Value as pickle instructions. How a tensor is spelt is left to a subclass.
#pragma once

#include <bit>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/formats/document.hpp"
#include "statekit/formats/pickle/literals.hpp"
#include "statekit/formats/pickle/opcodes.hpp"

namespace statekit::formats::detail::pickle {

/// The tensor in `value`, which must have data that can be read.
inline const Tensor& require_savable_tensor(const Value& value, const Trail& trail) {
  const Tensor& tensor = ValueAccess::boxed<Tensor>(ValueAccess::target(value));
  try {
    require_host(tensor);
  } catch (const ConversionError& error) {
    trail.fail(error.details());
  }
  return tensor;
}

/// Records are written as dicts and enum members as their names, so that the pickle names no class
/// but a few of Python's own.
class Writer {
 public:
  /// With `weights_only`, it keeps to the part of protocol 2 that torch's safe loader knows.
  explicit Writer(bool weights_only) : weights_only_(weights_only) {}
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  virtual ~Writer() = default;

  /// Call it once. The caller has bounded the depth of `root`.
  void write(const Value& root) {
    op(Op::Proto, static_cast<std::uint8_t>(weights_only_ ? 2 : 4));
    value(root);
    op(Op::Stop);
  }

 protected:
  virtual void raw(std::string_view bytes) = 0;
  virtual void tensor(const Tensor& tensor) = 0;
  virtual void enum_member(const Value& member) { text(member.member_name()); }

  void op(Op code) { number(code); }

  template <class Number>
  void op(Op code, Number argument) {
    op(code);
    number(argument);
  }

  void integer(std::int64_t value) { integer(Integer::of(value)); }

  void text(std::string_view content) {
    if (content.size() > std::numeric_limits<std::uint32_t>::max()) {
      if (weights_only_) refuse_for_torch("text of 4 GiB or more");
      op(Op::BinUnicode8, content.size());
    } else {
      op(Op::BinUnicode, static_cast<std::uint32_t>(content.size()));
    }
    raw(content);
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

  /// `name` is a module and a name in it, joined by a newline.
  void global(std::string_view name) {
    once(name, [&] { raw(concat("c", name, "\n")); });
  }

  std::uint32_t remember() {
    short_or_long(Op::BinPut, Op::LongBinPut, remembered_);
    return remembered_++;
  }
  void recall(std::uint32_t index) { short_or_long(Op::BinGet, Op::LongBinGet, index); }

 private:
  template <class Number>
  void number(Number value) {
    raw(chars_of(std::as_bytes(std::span(&value, 1))));
  }

  void short_or_long(Op short_form, Op long_form, std::uint32_t argument) {
    argument < 256 ? op(short_form, static_cast<std::uint8_t>(argument)) : op(long_form, argument);
  }

  [[noreturn, gnu::cold]] void refuse_for_torch(std::string_view found) const {
    trail_.fail(concat("expected what torch.load(weights_only=True) accepts, found ", found),
                "save as .sk or .pkl");
  }

  void value(const Value& given) {
    const Value& target = ValueAccess::target(given);
    // A key is written in a frozen form, which must not stand in for the mutable one.
    if (!given.is_ref() || in_key_) return content(target);
    const auto [id, is_new] = refs_.meet({ValueAccess::node<RefNode>(given).token.get()});
    if (!is_new) return recall(refs_[id]);
    content(target);
    refs_[id] = remember();
  }

  void content(const Value& value) {
    switch (value.kind()) {
      case Kind::None:
        return op(Op::None);
      case Kind::Bool:
        return op(ValueAccess::payload<bool>(value) ? Op::NewTrue : Op::NewFalse);
      case Kind::Int:
        return integer(ValueAccess::integer(value));
      case Kind::Float:
        return real(ValueAccess::payload<double>(value));
      case Kind::Complex:
        global("builtins\ncomplex");
        real(ValueAccess::boxed<std::complex<double>>(value).real());
        real(ValueAccess::boxed<std::complex<double>>(value).imag());
        return op(Op::Tuple2, Op::Reduce);
      case Kind::Str:
        return text(ValueAccess::text(value));
      case Kind::Bytes:
        return bytes(ValueAccess::text(value));
      case Kind::Enum:
        return enum_member(value);
      case Kind::List:
      case Kind::Tuple:
        return sequence(value.elements(), value.kind() == Kind::List && !in_key_);
      case Kind::Set:
        return set(value.elements());
      case Kind::Dict:
      case Kind::Record:
        return dict(value.items());
      case Kind::Slice:
        if (weights_only_) refuse_for_torch("a slice");
        global("builtins\nslice");
        sequence(value.elements(), false);
        return op(Op::Reduce);
      case Kind::Ellipsis:
        if (weights_only_) refuse_for_torch("Ellipsis");
        return global("builtins\nEllipsis");
      case Kind::Tensor:
        return tensor(require_savable_tensor(value, trail_));
      default:
        trail_.fail(concat("expected state that can be stored, found ", describe_foreign(value)),
                    "it lives only in memory");
    }
  }

  void integer(const Integer& value) {
    if (value.fits<std::uint8_t>()) return op(Op::BinInt1, static_cast<std::uint8_t>(value.bits));
    if (value.fits<std::int32_t>()) return op(Op::BinInt, static_cast<std::int32_t>(value.bits));
    const Bytes digits = ValueAccess::integer(value).int_to_bytes();
    if (weights_only_ && digits.size() > 255) refuse_for_torch("an int of over 255 bytes");
    if (digits.size() > std::numeric_limits<std::int32_t>::max()) {
      trail_.fail("expected an int that pickle can hold, found one of 2 GiB or more");
    }
    short_or_long(Op::Long1, Op::Long4, static_cast<std::uint32_t>(digits.size()));
    raw(chars_of(digits));
  }

  void real(double value) {
    op(Op::BinFloat, __builtin_bswap64(std::bit_cast<std::uint64_t>(value)));
  }

  void bytes(std::string_view content) {
    if (!weights_only_) {
      content.size() < 256 ? op(Op::ShortBinBytes, static_cast<std::uint8_t>(content.size()))
                           : op(Op::BinBytes8, content.size());
      return raw(content);
    }
    global("_codecs\nencode");
    text(latin1_to_utf8(content));
    text("latin1");
    op(Op::Tuple2, Op::Reduce);
  }

  void sequence(std::span<const Value> elements, bool as_list) {
    Step step(trail_);
    if (as_list) op(Op::EmptyList);
    op(Op::Mark);
    for (std::size_t index = 0; index < elements.size(); ++index) {
      step.at(index);
      value(elements[index]);
    }
    op(as_list ? Op::Appends : Op::Tuple);
  }

  void set(std::span<const Value> elements) {
    if (in_key_ && weights_only_) refuse_for_torch("a frozenset");
    require_distinct(elements, std::identity());
    global(in_key_ ? "builtins\nfrozenset" : "builtins\nset");
    const bool outer = std::exchange(in_key_, true);
    sequence(elements, true);
    in_key_ = outer;
    op(Op::Tuple1, Op::Reduce);
  }

  void dict(std::span<const Value::Item> items) {
    require_distinct(items, [](const Value::Item& item) -> const Value& { return item.first; });
    Step step(trail_);
    op(Op::EmptyDict, Op::Mark);
    for (std::size_t index = 0; index < items.size(); ++index) {
      step.name_by(&name_value_key, &items[index].first);
      step.at(index);
      in_key_ = true;
      value(items[index].first);
      in_key_ = false;
      value(items[index].second);
    }
    op(Op::SetItems);
  }

  /// Refuses keys that Python cannot hash, or would take for one.
  template <class Entry, class KeyOf>
  void require_distinct(std::span<const Entry> entries, const KeyOf& key_of) const {
    KindSet kinds = 0;
    for (const Entry& entry : entries) kinds |= kind_set(key_of(entry).kind());
    if ((kinds & ~kind_set(Kind::Str, Kind::Bytes, Kind::Int, Kind::None)) == 0) return;
    Value seen = Value::dict();
    for (const Entry& entry : entries) {
      Value key = as_python_compares(key_of(entry));
      if (const Value* other = seen.find(key)) {
        trail_.fail(concat("expected keys that differ in Python, found ", repr(*other), " and ",
                           repr(key_of(entry))));
      }
      seen.set(std::move(key), key_of(entry));
    }
  }

  [[nodiscard]] Value as_python_compares(const Value& given) const {
    const Value& key = ValueAccess::target(given);
    if (includes(kind_set(Kind::List, Kind::Tuple, Kind::Set), key.kind())) {
      std::vector<Value> parts;
      for (const Value& part : key.elements()) parts.push_back(as_python_compares(part));
      return (key.kind() == Kind::Set ? Value::set_of : Value::tuple)(std::move(parts));
    }
    switch (key.kind()) {
      case Kind::Bool:
        return ValueAccess::payload<bool>(key) ? 1.0 : 0.0;
      case Kind::Int: {
        const std::optional<double> number = exact_double(ValueAccess::integer(key));
        return number ? Value(*number) : key;
      }
      case Kind::Float:
        return ValueAccess::payload<double>(key) + 0.0;  // This makes -0.0 into 0.0.
      case Kind::Complex: {
        const auto number = ValueAccess::boxed<std::complex<double>>(key) + std::complex(0.0, 0.0);
        return number.imag() == 0 ? Value(number.real()) : ValueAccess::box(Kind::Complex, number);
      }
      case Kind::Enum:
        return key.member_name();
      case Kind::Dict:
      case Kind::Record:
      case Kind::Tensor:
      case Kind::Slice:
        trail_.fail(concat("expected a key that Python can hash, found a ", kind_name(key.kind())),
                    "save as .sk");
      default:
        return key;
    }
  }

  bool weights_only_;
  bool in_key_ = false;
  Trail trail_{Activity::Encoding, std::numeric_limits<std::size_t>::max()};
  IdentityMap<std::uint32_t> refs_;
  std::map<std::string, std::uint32_t, std::less<>> constants_;
  std::uint32_t remembered_ = 0;
};

}  // namespace statekit::formats::detail::pickle
