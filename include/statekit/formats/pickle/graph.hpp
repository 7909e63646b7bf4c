// graph.hpp: what a pickle's instructions build, before any of it is given a meaning.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "statekit/formats/common/parse_context.hpp"
#include "statekit/formats/pickle/known.hpp"

namespace statekit::formats::detail::pickle {

// clang-format off
enum class Type : std::uint8_t {
  None, Bool, Int, Float,                            // The payload is the value.
  WideInt, Str, OldStr, Bytes, Global,               // It numbers a text. OldStr is Python 2's str.
  Tuple, List, Dict, Set, FrozenSet, Call, External  // It numbers an object.
};
// clang-format on

/// One entry of the unpickler's stack.
struct Slot {
  Type type = Type::None;
  Known known = Known::Unknown;  ///< Of a global, or of what a call calls.
  bool repeated = false;         ///< Whether it came from the memo.
  std::uint64_t payload = 0;

  [[nodiscard]] bool is_object() const { return type >= Type::Tuple; }
  [[nodiscard]] bool is_text() const { return type == Type::Str || type == Type::OldStr; }
  [[nodiscard]] bool is_call_of(Known callee) const {
    return type == Type::Call && known == callee;
  }
};

using Slots = std::span<const Slot>;

/// What was done to an object after it was made.
struct Additions {
  std::vector<Slot> elements;
  std::vector<Slot> entries;  ///< Keys and values in turn.
  std::vector<Slot> states;
};

/// A call that the pickle asks for, and what it then does to the result.
struct Call {
  Slot callee{};
  Slots arguments{};
  Slot keywords{};
  Slots elements{};
  Slots entries{};
  Slots states{};

  [[nodiscard]] Known known() const {
    return callee.type == Type::Global && keywords.type == Type::None ? callee.known
                                                                      : Known::Unknown;
  }
  /// A call has a meaning only if the meaning accounts for all that is added to its result.
  [[nodiscard]] bool is_bare() const { return has_states(0); }
  [[nodiscard]] bool has_states(std::size_t count) const {
    return elements.empty() && entries.empty() && states.size() == count;
  }
};

/// One pickle. Its objects may form cycles.
class Graph {
 public:
  [[nodiscard]] Slot root() const { return root_; }
  /// Where the pickle ends in its input.
  [[nodiscard]] std::size_t end() const { return end_; }
  [[nodiscard]] std::size_t object_count() const { return objects_.size(); }
  /// The persistent ids, which stand for what is stored outside the pickle.
  [[nodiscard]] Slots externals() const { return externals_; }

  [[nodiscard]] std::string_view text(Slot slot) const { return texts_[slot.payload]; }
  [[nodiscard]] bool is_shared(Slot object) const { return objects_[object.payload].shared; }
  /// Whether statekit's writer has tagged it.
  [[nodiscard]] bool is_tagged(Slot slot) const {
    return slot.is_object() && objects_[slot.payload].tagged;
  }
  /// Whether it is a long str or bytes that the memo gives again.
  [[nodiscard]] bool recurs(Slot text) const { return recurring_texts_.contains(text.payload); }
  [[nodiscard]] bool is_text(Slot slot, std::string_view content) const {
    return slot.is_text() && text(slot) == content;
  }

  /// Those of a tuple, a list or a set.
  [[nodiscard]] Slots elements(Slot object) const {
    const bool fixed = object.type == Type::Tuple || object.type == Type::FrozenSet;
    return fixed ? parts(object) : Slots(additions(object).elements);
  }
  [[nodiscard]] Slots entries(Slot dict) const { return additions(dict).entries; }
  [[nodiscard]] Slot id(Slot external) const { return parts(external)[0]; }

  [[nodiscard]] Call call(Slot slot) const {
    const Slots made = parts(slot);
    const Additions& added = additions(slot);
    return {made[0],        parts(made[1]), made.size() > 2 ? made[2] : Slot(),
            added.elements, added.entries,  added.states};
  }

  /// The elements of a tuple, a list or a `torch.Size`.
  [[nodiscard]] std::optional<Slots> sequence(Slot slot) const {
    if (slot.is_call_of(Known::Tuple)) {
      const Call made = call(slot);
      if (made.is_bare() && made.arguments.size() == 1) slot = made.arguments[0];
    }
    if (slot.type != Type::Tuple && slot.type != Type::List) return std::nullopt;
    return elements(slot);
  }

  /// The text, in place if it is large, lies in the input and is not used twice; or else a copy.
  FileContent content(Slot slot, ParseContext& context) const {
    constexpr std::size_t smallest_viewed = 256;
    const std::span<const std::byte> bytes = bytes_of(text(slot));
    const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(bytes.data()) -
                                  reinterpret_cast<std::uintptr_t>(input_.bytes.data());
    if (slot.repeated || bytes.size() < smallest_viewed || offset >= input_.bytes.size()) {
      return context.copy(bytes);
    }
    // The input has been charged for one use, but many arrays can have one state.
    if (!viewed_texts_.insert(slot.payload).second) context.budget.charge(bytes.size());
    return {input_.bytes.subspan(offset, bytes.size()), input_.owner};
  }

  // Each of these refuses a slot of another type, saying that it expected `what`.

  [[nodiscard]] std::string_view require_text(Slot slot, std::string_view what) const {
    if (!slot.is_text()) refuse_slot(what, slot);
    return text(slot);
  }

  [[nodiscard]] std::int64_t require_count(Slot slot, std::string_view what) const {
    const auto count = static_cast<std::int64_t>(slot.payload);
    if (slot.type != Type::Int || count < 0) refuse_slot(what, slot);
    return count;
  }

  [[nodiscard]] Slots require_sequence(Slot slot, std::string_view what, std::size_t fewest,
                                       std::size_t most) const {
    const std::optional<Slots> found = sequence(slot);
    if (!found || found->size() < fewest || found->size() > most) refuse_slot(what, slot);
    return *found;
  }

  [[nodiscard]] Shape require_shape(Slot slot, std::string_view what) const {
    Shape shape;
    for (const Slot dim : require_sequence(slot, what, 0, max_rank)) {
      shape.push_back(require_count(dim, what));
    }
    return shape;
  }

  [[noreturn, gnu::cold, gnu::noinline]] void refuse_slot(std::string_view what, Slot slot) const {
    refuse(concat("expected ", what, ", found ", describe(slot)));
  }

  [[nodiscard, gnu::cold]] std::string describe(Slot slot) const {
    constexpr std::array<std::string_view, 16> names{
        "None",  "a bool",      "an int",   "a float",        "a huge int", "a str",
        "a str", "bytes",       "a global", "a tuple",        "a list",     "a dict",
        "a set", "a frozenset", "a call",   "a persistent id"};
    if (slot.type == Type::Int) return concat(static_cast<std::int64_t>(slot.payload));
    if (slot.is_text()) return quote(text(slot), 40);
    if (slot.type == Type::Global) return printable(text(slot));
    if (slot.type == Type::Call && call(slot).callee.type == Type::Global) {
      return concat("a call of ", printable(text(call(slot).callee)));
    }
    const std::string_view name = names[static_cast<std::size_t>(slot.type)];
    const std::optional<Slots> found = sequence(slot);
    return found ? concat(name, " of ", found->size()) : std::string(name);
  }

 private:
  friend class GraphBuilder;
  friend class Parser;

  struct Object {
    std::size_t first_part = 0;
    std::size_t part_count = 0;
    std::size_t additions = 0;
    bool shared = false;
    bool tagged = false;
  };

  [[nodiscard]] Slots parts(Slot slot) const {
    const Object& object = objects_[slot.payload];
    return Slots(parts_).subspan(object.first_part, object.part_count);
  }
  [[nodiscard]] const Additions& additions(Slot slot) const {
    return additions_[objects_[slot.payload].additions];
  }

  FileContent input_;
  Slot root_;
  std::size_t end_ = 0;
  std::vector<Object> objects_;
  std::vector<Slot> parts_;
  std::vector<Slot> externals_;
  std::vector<Additions> additions_{1};  // The first stays empty.
  std::vector<std::string_view> texts_;
  std::set<std::uint64_t> recurring_texts_;
  mutable std::set<std::uint64_t> viewed_texts_;
  std::vector<std::vector<char>> decoded_;  // The texts that are not in the input as they stand.
};

}  // namespace statekit::formats::detail::pickle
