// reader.hpp: the source that reads a message.
#pragma once

#include <array>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string_view>
#include <typeinfo>
#include <utility>

#include "statekit/binary/cursor.hpp"
#include "statekit/binary/packing.hpp"
#include "statekit/binary/symbols.hpp"
#include "statekit/binary/tensor_input.hpp"
#include "statekit/reflect/fit.hpp"

namespace statekit::detail {

class Reader : public Cursor {
 public:
  class Elements;
  class Items;
  class Fields;

  /// Checks the frame and every checksum that `options` ask for. Both must outlive the reader.
  Reader(const Input& input, const LoadOptions& options)
      : Reader(input, options, open_frame(input.bytes)) {}

  /// Runs `read`, which reads the one value of the body, and gives its errors their offsets.
  template <class Read>
  auto read_body(Read read) {
    try {
      auto result = read();
      if (at_ != end_) fail_trailing();
      if (tensors_) tensors_->finish(fitting_);
      return result;
    } catch (const Error&) {
      rethrow_with_offset();
    }
  }

  [[gnu::always_inline]] bool has_layout(const RecordInfo& info) {
    const unsigned id = tag() - wire::ShortRecord;
    if (id >= wire::short_symbol_limit || id >= symbols_.size()) return false;
    StoredSymbol& symbol = symbols_[id];
    if (symbol.read_as == &info) [[likely]]
      return true;
    if (symbol.bytes() != info.symbol) return false;
    symbol.read_as = &info;
    symbol.plan = nullptr;
    return true;
  }

  [[gnu::noinline]] StoredType stored_type() {
    const SymbolParts parts(symbols_.checked(fitting_, symbol_at(peek()).first).bytes());
    return {parts.type(), parts.version()};
  }

  void none() { ++at_; }
  bool boolean() { return static_cast<std::uint8_t>(*at_++) == wire::True; }

  [[gnu::always_inline]] Integer integer() {
    const unsigned first = tag();
    if (first < wire::small_limit) {
      ++at_;
      return Integer::of(first);
    }
    if (first == wire::WideInt) [[unlikely]]
      return Integer::from_bytes(take_sized());
    return unpack_integer(take_number_of(first - wire::Number), first - wire::Number);
  }

  double real() {
    const unsigned type = tag() - wire::Number;
    return unpack_real(take_number_of(type), type);
  }

  std::complex<double> complex() {
    const auto parts = load_raw<std::array<double, 2>>(take(1 + 2 * sizeof(double)) + 1);
    return {parts[0], parts[1]};
  }

  /// A str, unchecked, or bytes.
  [[gnu::always_inline]] std::string_view raw_text() {
    const unsigned size = tag() - wire::ShortStr;
    return size < wire::small_limit ? std::string_view(take(1 + size) + 1, size) : take_sized();
  }

  [[gnu::always_inline]] std::string_view text() {
    const bool is_str = tag() != wire::Bytes;
    const std::string_view content = raw_text();
    if (is_str && !is_utf8(content)) [[unlikely]]
      fail_utf8(content);
    return content;
  }

  std::string_view member() { return SymbolParts(take_member().bytes()).next(); }

  /// Each symbol is looked up once a message.
  template <class E>
  [[gnu::always_inline]] E remembered_member() {
    const unsigned id = tag() - wire::ShortMember;
    if (id >= wire::short_symbol_limit || id >= symbols_.size()) return fit_member<E>(*this);
    StoredSymbol& symbol = symbols_[id];
    if (symbol.read_as != &type_tag<E>) [[unlikely]]
      return learn_member<E>(symbol);
    ++at_;
    return enum_from_number<E>(static_cast<std::underlying_type_t<E>>(symbol.member));
  }

  Tensor tensor() { return take_tensor(true); }

  [[gnu::noinline]] std::shared_ptr<void> foreign(const std::type_info& type) {
    const Bookmark start = bookmark();
    std::shared_ptr<void> object;
    through_markers([&] {
      const Value& value = take_attachment();
      if (value.kind() == Kind::Opaque)
        object = value.as<std::shared_ptr<const Opaque>>()->cast(type);
    });
    if (!object) rewind(start);
    return object;
  }

  template <class Out>
  void forward(Out& sink);

  bool skip();
  void pass() { skip(); }

 private:
  Reader(const Input& input, const LoadOptions& options, const Frame& frame)
      : Reader(input, options, frame, TableCursor(frame, frame.body_end + 1)) {}

  Reader(const Input& input, const LoadOptions& options, const Frame& frame, TableCursor table)
      : Cursor(frame, options, input.bytes.size()), input_(input), symbols_(table, fitting_) {
    fitting_.charge(input.bytes.size(), 1);
    if (!table.done()) {
      tensors_ = std::make_unique<TensorInput>(input, frame, table, fitting_);
    } else if (frame.structure_length != input.bytes.size()) {
      table.refuse("expected tensors for the bytes after the structure");
    }
  }

  [[gnu::noinline]] std::string_view take_sized() {
    const std::uint64_t size = take_number();
    return {take(size), size};
  }

  [[gnu::always_inline]] const char* take_number_of(unsigned type) {
    return take(1 + wire::size_of(type)) + 1;
  }

  [[nodiscard]] std::pair<std::uint64_t, const char*> symbol_at(const char* at) const {
    const unsigned first = static_cast<std::uint8_t>(*at);
    if (first < wire::None) return {first % wire::short_symbol_limit, at + 1};
    return number_after(at);
  }

  StoredSymbol& take_symbol() {
    const auto [id, after] = symbol_at(at_);
    StoredSymbol& symbol = symbols_.checked(fitting_, id);
    at_ = after;
    return symbol;
  }

  StoredSymbol& take_member() {
    StoredSymbol& symbol = take_symbol();
    if (symbol.name_count != 1 || SymbolParts(symbol.bytes()).version() != 0) {
      fitting_.fail("expected the symbol of an enum member, found that of a record");
    }
    return symbol;
  }

  template <class E>
  [[gnu::noinline]] E learn_member(StoredSymbol& symbol) {
    // Usually the symbol is byte for byte the reader's own.
    constexpr std::size_t name_at = member_symbol_size<E>("");
    const std::string_view bytes = symbol.bytes();
    const auto own = find_spelling<E>(bytes.size() > name_at ? bytes.substr(name_at) : "");
    const bool is_own = own && std::memcmp(own->symbol.bytes.data(), bytes.data(), name_at) == 0;
    const E value = is_own ? own->value : fit_member<E>(*this);
    if (is_own) ++at_;
    symbol.read_as = &type_tag<E>;
    symbol.member = bits_of(value);
    return value;
  }

  [[gnu::noinline]] Tensor take_tensor(bool wanted) {
    if (tag() == wire::UndefinedTensor) {
      ++at_;
      return {};
    }
    if (!tensors_) fitting_.fail("expected a value, found a tensor in a message that has none");
    ++tensor_count_;
    Tensor made = tensors_->tensor(fitting_, take_number(), wanted);
    count_expansion(made.nbytes());
    return made;
  }

  const Value& take_attachment() {
    const std::uint64_t index = take_number();
    if (!frame_.detached || index >= input_.attachments.size()) {
      fitting_.fail("expected a value, found a reference to an object that travels apart",
                    "was the message taken out of a pickle?");
    }
    return input_.attachments[index];
  }

  template <class Out>
  void forward_marked(Out& sink);
  template <class Out>
  void forward_packed(Out& sink, Kind kind);
  template <class Out>
  void forward_elements(Out& sink, Kind kind);
  template <class Out>
  void forward_dict(Out& sink);
  template <class Out>
  void forward_record(Out& sink);

  [[noreturn, gnu::cold, gnu::noinline]] void fail_utf8(std::string_view content) const {
    fitting_.fail(concat("expected a str in UTF-8, found ", quote(content, 40)));
  }

  [[noreturn, gnu::cold, gnu::noinline]] void fail_trailing() const {
    fitting_.fail(concat("expected the end of the body, found ", remaining(), " more bytes"));
  }

  [[noreturn, gnu::cold, gnu::noinline]] void rethrow_with_offset() const {
    const auto located = [&](const Error& error) {
      ErrorDetails details = error.details();
      if (!details.offset) details.offset = offset();
      return details;
    };
    try {
      throw;
    } catch (DecodeError& error) {
      error.amend(located(error));
      throw;
    } catch (const ConversionError& error) {
      std::throw_with_nested(MisfitError(located(error)));
    }
  }

  const Input& input_;
  std::unique_ptr<TensorInput> tensors_;
  StoredSymbols symbols_;
};

/// A packed array's elements are shown to the reader one at a time, as values of their own.
class Reader::Elements {
 public:
  [[gnu::always_inline]] explicit Elements(Reader& reader) : reader_(reader) {
    if (reader.tag() < wire::PackedList) {
      size_ = reader.take_count(1);
      return;
    }
    type_ = reader.tag() % 16;
    size_ = reader.take_count(wire::size_of(type_));
    packed_ = std::exchange(reader.at_, reader.at_ + size_ * wire::size_of(type_));
  }
  Elements(const Elements&) = delete;
  Elements& operator=(const Elements&) = delete;
  ~Elements() {
    if (resume_ == nullptr) return;
    reader_.at_ = resume_;
    reader_.end_ = reader_.frame_.body_end;
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool is_packed() const { return packed_ != nullptr; }

  template <class Number>
  bool copy_numbers(Number* to) const {
    return unpack(to, packed_, size_, type_);
  }

  void next() {
    if (packed_ != nullptr) [[unlikely]]
      show_next_number();
  }

 private:
  [[gnu::noinline]] void show_next_number() {
    if (resume_ == nullptr) resume_ = reader_.at_;
    const std::size_t size = wire::size_of(type_);
    element_ = {};
    char* tag = element_.data() + element_.size() - 1 - size;  // At the end, for unpack_integer.
    *tag = static_cast<char>(wire::Number + type_);
    std::memcpy(tag + 1, std::exchange(packed_, packed_ + size), size);
    reader_.at_ = tag;
    reader_.end_ = tag + 1 + size;
  }

  Reader& reader_;
  std::size_t size_;
  const char* packed_ = nullptr;
  const char* resume_ = nullptr;
  unsigned type_ = 0;
  std::array<char, 16> element_;
};

class Reader::Items {
 public:
  explicit Items(Reader& reader) : size_(reader.take_count(2)) {}
  [[nodiscard]] std::size_t size() const { return size_; }
  void next_key() {}
  void next_value() {}

 private:
  std::size_t size_;
};

/// A record is read by position, or by its plan; a dict, by name.
class Reader::Fields {
 public:
  [[gnu::always_inline]] Fields(Reader& reader, const RecordInfo& info, Step& step)
      : reader_(reader), step_(step) {
    if (reader.has_layout(info)) [[likely]] {
      follow(reader.symbols_[reader.tag() - wire::ShortRecord].plan, info);
      ++reader.at_;
    } else if (reader.tag() == wire::Dict) {
      named_ = std::make_unique<NamedFields<Reader>>(reader, info, step);
    } else {
      follow(take_plan(reader, info), info);
    }
  }

  [[gnu::always_inline]] std::size_t next() {
    if (named_) [[unlikely]]
      return named_->next();
    for (; target_ != end_; ++target_) {
      if (*target_ < FieldMatcher::unknown) [[likely]]
        return *target_++;
      skip_field(reader_, step_, *plan_, target_);
    }
    if (plan_ != nullptr && !plan_->missing.empty()) note_missing(reader_, step_, *plan_);
    return nowhere;
  }

 private:
  static constexpr auto in_order = [] {
    std::array<std::uint16_t, max_fields> targets{};
    for (std::size_t at = 0; at < targets.size(); ++at)
      targets[at] = static_cast<std::uint16_t>(at);
    return targets;
  }();

  [[gnu::always_inline]] void follow(const Plan* plan, const RecordInfo& info) {
    plan_ = plan;
    target_ = plan != nullptr ? plan->targets.data() : in_order.data();
    end_ = target_ + (plan != nullptr ? plan->targets.size() : info.field_names.size());
  }

  [[gnu::noinline]] static const Plan* take_plan(Reader& reader, const RecordInfo& info) {
    StoredSymbol& symbol = reader.take_symbol();
    if (symbol.read_as != &info) reader.symbols_.plan(reader.fitting_, symbol, info);
    return symbol.plan;
  }

  [[gnu::noinline]] static void skip_field(Reader& reader, Step& step, const Plan& plan,
                                           const std::uint16_t* target) {
    const auto stored = static_cast<std::size_t>(target - plan.targets.data());
    step.name_by(plan.stored_names.data());
    step.at(stored);
    const bool holds_tensors = reader.skip();
    step.name_by(plan.info->field_names.data());
    step.at_no_child();
    if (*target == FieldMatcher::unknown)
      reader.fitting_.note_unknown(plan.stored_names[stored], holds_tensors);
  }

  [[gnu::noinline]] static void note_missing(Reader& reader, Step& step, const Plan& plan) {
    step.at_no_child();
    for (const std::size_t field : plan.missing) {
      reader.fitting_.note_missing(plan.info->field_names[field], plan.info->holds_weights[field]);
    }
  }

  Reader& reader_;
  Step& step_;
  const std::uint16_t* target_ = nullptr;
  const std::uint16_t* end_ = nullptr;
  const Plan* plan_ = nullptr;
  std::unique_ptr<NamedFields<Reader>> named_;
};

}  // namespace statekit::detail

#include "statekit/binary/forward.hpp"  // IWYU pragma: export
