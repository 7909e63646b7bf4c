// graph_builder.hpp: an unpickler's stack, and what the instructions make of its slots.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "statekit/formats/pickle/graph.hpp"
#include "statekit/formats/pickle/literals.hpp"

namespace statekit::formats::detail::pickle {

/// The half of `Parser` that reads no input.
class GraphBuilder {
 protected:
  using Added = std::vector<Slot> Additions::*;

  explicit GraphBuilder(Budget& budget) : budget_(budget) {}

  // The stack.

  [[nodiscard]] std::size_t floor() const { return marks_.empty() ? 0 : marks_.back(); }

  /// Where the top `count` slots start.
  [[nodiscard]] std::size_t last(std::size_t count) const {
    if (stack_.size() - floor() < count) refuse("a pickle instruction lacks a value to work on");
    return stack_.size() - count;
  }

  [[nodiscard]] Slot top() const { return stack_[last(1)]; }

  void push(Slot slot) {
    if (stack_.size() == stack_.capacity()) budget_.charge(stack_.size(), sizeof(Slot));
    stack_.push_back(slot);
  }

  Slot pop() {
    const Slot slot = top();
    stack_.pop_back();
    return slot;
  }

  std::size_t pop_mark() {
    if (marks_.empty()) refuse("a pickle instruction lacks the MARK that it needs");
    const std::size_t mark = marks_.back();
    marks_.pop_back();
    return mark;
  }

  void discard() {
    if (stack_.size() == floor()) {
      pop_mark();
    } else {
      pop();
    }
  }

  void push_again(Slot slot) {
    if (slot.is_object()) graph_.objects_[slot.payload].shared = true;
    slot.repeated = true;
    push(slot);
  }

  // Scalars and text.

  void push_int(std::int64_t value) {
    push({.type = Type::Int, .payload = static_cast<std::uint64_t>(value)});
  }
  void push_float(std::uint64_t bits) { push({.type = Type::Float, .payload = bits}); }

  void push_long(std::string_view bytes) {
    const Integer value = Integer::from_bytes(bytes);
    if (!value.fits<std::int64_t>()) return push_text(Type::WideInt, bytes);
    push_int(static_cast<std::int64_t>(value.bits));
  }

  void push_decimal(std::string_view text, bool may_be_bool) {
    if (may_be_bool && (text == "00" || text == "01")) {
      return push({.type = Type::Bool, .payload = text == "01" ? 1U : 0U});
    }
    if (text.ends_with('L')) text.remove_suffix(1);
    if (const auto value = parse_number<std::int64_t>(text)) return push_int(*value);
    push_long(keep(parse_wide_integer(text, budget_)));
  }

  std::string_view keep(std::string_view text) {
    budget_.charge(text.size() + cost::pickled_container);
    return {graph_.decoded_.emplace_back(text.begin(), text.end()).data(), text.size()};
  }

  Slot make_text(Type type, std::string_view text) {
    graph_.texts_.push_back(text.empty() ? "" : text);
    return {.type = type, .payload = graph_.texts_.size() - 1};
  }
  void push_text(Type type, std::string_view text) { push(make_text(type, text)); }

  void push_str(std::string_view text) {
    if (is_python_text(text)) return push_text(Type::Str, text);
    if (!is_script_) refuse(concat("expected UTF-8, found ", quote(text, 40)));
    push_text(Type::OldStr, text);
  }

  void push_quoted(std::string_view text) {
    if (text.size() < 2 || text.front() != text.back() || (text[0] != '\'' && text[0] != '"')) {
      refuse(concat("expected a string in quotes, found ", quote(text, 40)));
    }
    push_text(Type::OldStr, keep(unescape(text.substr(1, text.size() - 2), false)));
  }

  // Globals.

  Slot make_global(std::string_view module, std::string_view name) {
    if (module == "__builtin__") module = "builtins";
    if (module == "copy_reg") module = "copyreg";
    budget_.charge(cost::pickled_record);  // For the search among the known names.
    const std::string_view joined = keep(concat(module, ".", name));
    if (!is_utf8(joined)) refuse(concat("expected a name in UTF-8, found ", quote(joined)));
    Slot global = make_text(Type::Global, joined);
    global.known = find_known(joined);
    return global;
  }

  Slot global_on_stack() {
    const std::string_view name = graph_.require_text(pop(), "the name of a global");
    return make_global(graph_.require_text(pop(), "the name of a module"), name);
  }

  void push_extension(std::uint32_t code) {
    push(make_global("copyreg", concat("extension_", code)));
  }

  // Objects.

  Slot make_object(Type type, Slots parts) {
    budget_.charge(sizeof(Graph::Object));
    graph_.objects_.push_back({graph_.parts_.size(), parts.size()});
    for (const Slot part : parts) graph_.parts_.push_back(part);
    return {.type = type, .payload = graph_.objects_.size() - 1};
  }

  /// Replaces the slots from `start` on with an object made of them.
  void gather(Type type, std::size_t start) {
    const Slot object = make_object(type, Slots(stack_).subspan(start));
    stack_.resize(start);
    push(object);
  }

  void move_into(Slot target, Added where, std::size_t start) {
    if (where == &Additions::entries && (stack_.size() - start) % 2 != 0) {
      refuse("expected a value for each key of a dict, found a key without one");
    }
    if (start == stack_.size()) return;
    std::size_t& position = graph_.objects_[target.payload].additions;
    if (position == 0) {
      budget_.charge(sizeof(Additions));
      position = graph_.additions_.size();
      graph_.additions_.emplace_back();
    }
    std::vector<Slot>& added = graph_.additions_[position].*where;
    added.insert(added.end(), stack_.begin() + static_cast<std::ptrdiff_t>(start), stack_.end());
    stack_.resize(start);
  }

  void fill_new(Type type, Added where) {
    const Slot object = make_object(type, {});
    move_into(object, where, pop_mark());
    push(object);
  }

  /// Adds the slots from `start` on to the one below them, which is a `type` or a call's result.
  void add(Type type, Added where, std::size_t start) {
    if (start == floor()) refuse("a pickle instruction lacks an object to add to");
    const Slot target = stack_[start - 1];
    if (target.type != type && target.type != Type::Call) {
      graph_.refuse_slot("an object that takes what the pickle adds to it", target);
    }
    move_into(target, where, start);
  }

  void add_state() { add(Type::Call, &Additions::states, last(1)); }

  void push_call(std::size_t start) {
    const Slot callee = stack_[start];
    if (stack_[start + 1].type != Type::Tuple) {
      if (!is_script_ || stack_.size() != start + 2) {
        graph_.refuse_slot("a tuple of arguments", stack_[start + 1]);
      }
      gather(Type::Tuple, start + 1);
    }
    gather(Type::Call, start);
    if (callee.type == Type::Global) stack_.back().known = graph_.call(top()).known();
    if (top().known == Known::BuiltinByName) name_builtin();
  }

  /// Replaces a call that looks up a built-in type with that type's global.
  void name_builtin() {
    const Slots arguments = graph_.call(top()).arguments;
    if (arguments.size() != 1 || !arguments[0].is_text()) return;
    const std::string_view name = graph_.text(arguments[0]);
    const std::string_view module = module_of_builtin(name);
    if (!module.empty()) stack_.back() = make_global(module, name);
  }

  // NOLINTBEGIN(*-non-private-member-variables-in-classes)
  Budget& budget_;
  Graph graph_;
  std::vector<Slot> stack_;
  std::vector<std::size_t> marks_;
  bool is_script_ = false;
  // NOLINTEND(*-non-private-member-variables-in-classes)
};

}  // namespace statekit::formats::detail::pickle
