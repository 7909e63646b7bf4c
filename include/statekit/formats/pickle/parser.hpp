// parser.hpp: follows a pickle's instructions to make a Graph. It imports and calls nothing.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/formats/pickle/graph_builder.hpp"
#include "statekit/formats/pickle/joblib.hpp"
#include "statekit/formats/pickle/literals.hpp"
#include "statekit/formats/pickle/opcodes.hpp"

namespace statekit::formats::detail::pickle {

/// Picklers number what they remember from 0 or 1, but any numbers are allowed.
class Memo {
 public:
  [[nodiscard]] std::size_t size() const { return dense_.size() + sparse_.size(); }

  void put(std::uint64_t index, Slot slot) {
    if (size() == 0) first_ = index;
    if (index - first_ < dense_.size()) {
      dense_[index - first_] = slot;
    } else if (index - first_ == dense_.size() && sparse_.empty()) {
      dense_.push_back(slot);
    } else {
      sparse_[index] = slot;
    }
  }

  [[nodiscard]] Slot get(std::uint64_t index) const {
    if (index - first_ < dense_.size()) return dense_[index - first_];
    const auto found = sparse_.find(index);
    if (found == sparse_.end()) {
      refuse(concat("expected a reference to an earlier value, found one to number ", index));
    }
    return found->second;
  }

 private:
  std::uint64_t first_ = 0;
  std::vector<Slot> dense_;
  std::map<std::uint64_t, Slot> sparse_;
};

/// Reads the instructions and their arguments, and keeps the memo.
class Parser : GraphBuilder {
 public:
  Parser(const FileContent& input, std::size_t start, Budget& budget)
      : GraphBuilder(budget), input_(chars_of(input.bytes)), at_(start) {
    graph_.input_ = input;
  }

  /// For input that is all instructions, with no bulk data: spares the graph from regrowing.
  Parser& make_room() {
    constexpr std::size_t room_for_a_byte = 8;  // About what the two take together.
    const std::size_t allowed = budget_.left() / room_for_a_byte;
    const std::size_t size = std::min({input_.size(), std::size_t{8} << 20U, allowed});
    graph_.parts_.reserve(size / 4);
    graph_.objects_.reserve(size / 10);
    return *this;
  }

  /// For TorchScript, whose strings are any bytes, and which calls an enum with a bare value.
  Parser& as_script() {
    is_script_ = true;
    return *this;
  }

  /// Reads up to the first STOP. Call it once.
  [[gnu::noinline]] Graph parse() {
    try {
      for (;;) {
        instruction_ = at_;
        const auto op = number<Op>();
        if (op == Op::Stop && suspended_.empty()) break;
        budget_.charge(sizeof(Slot));
        follow(op);
      }
      graph_.root_ = pop();
    } catch (DecodeError& error) {
      ErrorDetails details = error.details();
      details.offset = instruction_;
      error.amend(std::move(details));
      throw;
    }
    graph_.end_ = at_;
    return std::move(graph_);
  }

  /// Whether `parse` failed only for want of more input.
  [[nodiscard]] bool ran_out() const { return ran_out_; }

 private:
  /// A pickle that waits while one inside it is read.
  struct Suspended {
    std::vector<Slot> stack;
    std::vector<std::size_t> marks;
    Memo memo;
  };

  void follow(Op op) {
    using std::uint16_t, std::uint32_t, std::uint64_t, std::uint8_t;
    // clang-format off
    switch (op) {
      case Op::Proto: return check_protocol(number<uint8_t>());
      case Op::Frame: return require(number<uint64_t>());
      case Op::Mark: return marks_.push_back(stack_.size());
      case Op::Pop: return discard();
      case Op::PopMark: return stack_.resize(pop_mark());
      case Op::Dup: return push_again(top());

      case Op::None: return push({});
      case Op::NewTrue: return push({.type = Type::Bool, .payload = 1});
      case Op::NewFalse: return push({.type = Type::Bool});
      case Op::Int: case Op::Long: return push_decimal(line(), op == Op::Int);
      case Op::BinInt: return push_int(number<std::int32_t>());
      case Op::BinInt1: return push_int(number<uint8_t>());
      case Op::BinInt2: return push_int(number<uint16_t>());
      case Op::Long1: return push_long(counted<uint8_t>());
      case Op::Long4: return push_long(counted<uint32_t>());
      case Op::Float: return push_float(std::bit_cast<uint64_t>(parse_float(line())));
      case Op::BinFloat: return push_float(__builtin_bswap64(number<uint64_t>()));

      case Op::String: return push_quoted(line());
      case Op::BinString: return push_text(Type::OldStr, counted<uint32_t>());
      case Op::ShortBinString: return push_text(Type::OldStr, counted<uint8_t>());
      case Op::Unicode: return push_text(Type::Str, keep(decode_raw_unicode(line())));
      case Op::ShortBinUnicode: return push_str(counted<uint8_t>());
      case Op::BinUnicode: return push_str(counted<uint32_t>());
      case Op::BinUnicode8: return push_str(counted<uint64_t>());
      case Op::ShortBinBytes: return push_text(Type::Bytes, counted<uint8_t>());
      case Op::BinBytes: return push_text(Type::Bytes, counted<uint32_t>());
      case Op::BinBytes8: case Op::ByteArray8: return push_text(Type::Bytes, counted<uint64_t>());
      case Op::ReadOnlyBuffer: return static_cast<void>(top());
      case Op::NextBuffer:
        refuse("expected data inside the pickle, found a reference to an out-of-band buffer",
               "pickle it without buffer_callback");

      case Op::EmptyTuple: return gather(Type::Tuple, last(0));
      case Op::Tuple1: return gather(Type::Tuple, last(1));
      case Op::Tuple2: return gather(Type::Tuple, last(2));
      case Op::Tuple3: return gather(Type::Tuple, last(3));
      case Op::Tuple: return gather(Type::Tuple, pop_mark());
      case Op::FrozenSet: return gather(Type::FrozenSet, pop_mark());
      case Op::EmptyList: return gather(Type::List, last(0));
      case Op::EmptyDict: return gather(Type::Dict, last(0));
      case Op::EmptySet: return gather(Type::Set, last(0));
      case Op::List: return fill_new(Type::List, &Additions::elements);
      case Op::Dict: return fill_new(Type::Dict, &Additions::entries);
      case Op::Append: return add(Type::List, &Additions::elements, last(1));
      case Op::Appends: return add(Type::List, &Additions::elements, pop_mark());
      case Op::AddItems: return add(Type::Set, &Additions::elements, pop_mark());
      case Op::SetItem: return add(Type::Dict, &Additions::entries, last(2));
      case Op::SetItems: return add(Type::Dict, &Additions::entries, pop_mark());

      case Op::Get: return recall(memo_index());
      case Op::BinGet: return recall(number<uint8_t>());
      case Op::LongBinGet: return recall(number<uint32_t>());
      case Op::Put: return memo_.put(memo_index(), top());
      case Op::BinPut: return put(number<uint8_t>());
      case Op::LongBinPut: return put(number<uint32_t>());
      case Op::Memoize: return memo_.put(memo_.size(), top());

      case Op::Global: return push(global_on_lines());
      case Op::StackGlobal: return push(global_on_stack());
      case Op::Ext1: return push_extension(number<uint8_t>());
      case Op::Ext2: return push_extension(number<uint16_t>());
      case Op::Ext4: return push_extension(number<uint32_t>());
      case Op::Reduce: case Op::NewObj: return push_call(last(2));
      case Op::NewObjEx: return push_call(last(3));
      case Op::Inst: case Op::Obj: return push_instance(op == Op::Inst);
      case Op::Build:
        add_state();
        return JoblibArray::awaits_elements(graph_, top()) ? take_joblib_elements() : void();
      case Op::PersId: push_text(Type::OldStr, line()); [[fallthrough]];
      case Op::BinPersId:
        gather(Type::External, last(1));
        return graph_.externals_.push_back(top());
      case Op::Stop: return resume();
    }
    // clang-format on
    refuse(concat("expected a pickle instruction, found ", quote(input_.substr(at_ - 1, 1))),
           damaged_hint);
  }

  // The input.

  void require(std::uint64_t size) {
    if (size <= input_.size() - at_) return;
    ran_out_ = true;
    refuse(concat("the pickle needs ", size, " more bytes, ", input_.size() - at_, " remain"),
           cut_short_hint);
  }

  std::string_view take(std::uint64_t size) {
    require(size);
    return {input_.data() + std::exchange(at_, at_ + size), size};
  }

  template <class Number>
  Number number() {
    return load_raw<Number>(take(sizeof(Number)).data());
  }

  template <class Length>
  std::string_view counted() {
    return take(number<Length>());
  }

  std::string_view line() {
    const std::size_t end = input_.find('\n', at_);
    if (end == std::string_view::npos) {
      ran_out_ = true;
      refuse("expected the end of a line, found the end of the pickle", cut_short_hint);
    }
    std::string_view text = take(end - at_);
    ++at_;
    // A file written as text on Windows has these. Only in UNICODE can one be content.
    if (text.ends_with('\r') && input_[end - text.size() - 1] != 'V') text.remove_suffix(1);
    return text;
  }

  std::uint64_t memo_index() {
    const std::string_view text = line();
    const std::optional<std::uint64_t> index = parse_number<std::uint64_t>(text);
    if (!index) refuse(concat("expected the number of a value, found ", quote(text, 40)));
    return *index;
  }

  static void check_protocol(unsigned protocol) {
    if (protocol <= newest_protocol) return;
    refuse(concat("expected a pickle protocol up to ", newest_protocol, ", found ", protocol));
  }

  // The memo.

  void recall(std::uint64_t index) {
    const Slot slot = memo_.get(index);
    if ((slot.is_text() || slot.type == Type::Bytes) &&
        graph_.text(slot).size() > longest_copied_text) {
      graph_.recurring_texts_.insert(slot.payload);
    }
    push_again(slot);
  }

  void put(std::uint64_t index) {
    const Slot slot = top();
    memo_.put(index, slot);
    puts_in_a_row_ = std::exchange(after_put_, at_) == instruction_ ? puts_in_a_row_ + 1 : 1;
    if (puts_in_a_row_ == puts_of_a_tag && slot.is_object()) {
      graph_.objects_[slot.payload].tagged = true;
    }
  }

  // Objects of which a part follows in the input.

  Slot global_on_lines() {
    const std::string_view module = line();
    return make_global(module, line());
  }

  [[gnu::noinline]] void take_joblib_elements() {
    const JoblibArray array = JoblibArray::of(graph_, graph_.call(top()).states[0]);
    budget_.charge(cost::rebuilding);
    const std::optional<std::uint64_t> size = array.byte_count(graph_);
    if (!size) {
      suspended_.push_back(
          {std::exchange(stack_, {}), std::exchange(marks_, {}), std::exchange(memo_, {})});
      return;
    }
    if (array.is_padded) counted<std::uint8_t>();
    push_text(Type::Bytes, take(*size));
    add_state();
  }

  /// The pickle of an array of objects has ended.
  [[gnu::noinline]] void resume() {
    const Slot array = pop();
    stack_ = std::move(suspended_.back().stack);
    marks_ = std::move(suspended_.back().marks);
    memo_ = std::move(suspended_.back().memo);
    suspended_.pop_back();
    push(array);
    add_state();
  }

  /// An instance of a Python 2 class, which is named next or is the first after the mark.
  void push_instance(bool named) {
    const std::size_t start = pop_mark();
    if (named)
      stack_.insert(stack_.begin() + static_cast<std::ptrdiff_t>(start), global_on_lines());
    if (start == stack_.size()) refuse("a pickle instruction lacks a class to make");
    gather(Type::Tuple, start + 1);
    push_call(start);
  }

  std::string_view input_;
  std::size_t at_;
  std::size_t instruction_ = 0;  // Where the present one starts.
  std::size_t after_put_ = 0;
  unsigned puts_in_a_row_ = 0;
  Memo memo_;
  std::vector<Suspended> suspended_;
  bool ran_out_ = false;
};

}  // namespace statekit::formats::detail::pickle
