// object_builder.hpp: the sink that makes Python objects.
#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include <pybind11/pybind11.h>

#include "arrays/arrays.hpp"
#include "arrays/torch_mover.hpp"
#include "arrays/torch_storages.hpp"
#include "objects/class_reader.hpp"
#include "objects/containers.hpp"
#include "objects/conversion.hpp"
#include "objects/held_objects.hpp"
#include "objects/recurring_keys.hpp"
#include "objects/value_object.hpp"
#include "statekit/core/base/stack.hpp"
#include "statekit/python/objects/scalars.hpp"
#include "statekit/value/walk/note.hpp"

namespace statekit::python::detail {

/// Finished objects wait on a stack until their container closes.
class ObjectBuilder final : public core::Sink<ObjectBuilder> {
 public:
  /// Both must outlive the builder.
  ObjectBuilder(core::ReadContext& context, const BuildOptions& options)
      : core::Sink<ObjectBuilder>(context), context_(context), options_(options) {}

  py::object take() { return stack_.take(); }
  [[gnu::always_inline]] void push(py::object object) { stack_.push(std::move(object)); }

  [[gnu::flatten]] void none() { push(py::none()); }
  void ellipsis() { push(py::ellipsis()); }
  [[gnu::flatten]] void boolean(bool value) { push(py::bool_(value)); }
  [[gnu::always_inline]] void integer(const core::Integer& value) { push(integer_object(value)); }
  [[gnu::flatten]] void real(double value) { push(checked(PyFloat_FromDouble(value))); }
  void complex(std::complex<double> value) {
    push(checked(PyComplex_FromDoubles(value.real(), value.imag())));
  }
  void text(std::string_view content) { push(text_object(content)); }
  void bytes(std::string_view content) { push(bytes_object(content)); }
  // NOLINTNEXTLINE(*-shadowing-base-method): it replaces the sink's default.
  void key_text(std::string_view content) { push(checked(keys_.get(content))); }

  /// Making a str checks its UTF-8, so a reader need not. False if it is none.
  [[gnu::always_inline, gnu::flatten]] bool takes_unchecked(std::string_view content, bool is_key) {
    PyObject* made = is_key ? keys_.get(content) : new_text(content);
    if (made == nullptr) [[unlikely]]
      return forget_decoding_error(), false;
    push(py::reinterpret_steal<py::object>(made));
    return true;
  }

  void tensor(const Tensor& value) {
    const bool is_torch =
        options_.tensors == TensorStyle::Torch && !options_.only_views && value.defined();
    push(call_python(context_, [&] {
      return is_torch ? torch_storages_.view(context_, value)
                      : from_tensor(value, options_.tensors);
    }));
    if (is_torch && options_.make_mover) push(mover_.move(options_.make_mover, take(), value));
    if (const Value* attributes = core::torch_attributes_of(value);
        attributes != nullptr && is_torch)
      give_attributes(*attributes);
  }

  [[gnu::noinline]] void member(const core::Symbol& symbol) {
    const std::size_t id = layout_of(symbol);
    if (!layouts_[id].member) {
      core::SymbolParts parts(symbol.bytes);
      const std::string_view type_name = parts.type();
      py::object known = classes_.known_member(type_name, parts.next());
      layouts_[id].member = known ? std::move(known)
                                  : attribute<"EnumMember">(records_module())(
                                        layouts_[id].type_name, layouts_[id].names[0]);
    }
    last_member_ = id;
    push(layouts_[id].member);
  }

  std::size_t open(Kind /*kind*/, std::size_t /*count*/) { return stack_.size(); }

  [[gnu::noinline, gnu::flatten]] void close(Kind kind, std::size_t /*count*/, std::size_t mark) {
    const std::span<py::object> children = stack_.above(mark);
    if (kind == Kind::List || kind == Kind::Tuple) {
      stack_.replace_moved(mark, make_sequence(kind, children));
    } else {
      py::object row = kind == Kind::Dict ? rows_.make(children) : py::object();
      stack_.replace_above(
          mark, row ? std::move(row) : make_container(context_, kind, children, collision_budget_));
    }
    if (options_.frozen) push(frozen_container(kind, take()));
  }

  std::size_t open_record(const core::Symbol& /*symbol*/) { return stack_.size(); }

  [[gnu::noinline]] void close_record(const core::Symbol& symbol, std::size_t count,
                                      std::size_t mark) {
    const Layout& layout = layouts_[layout_of(symbol)];
    const py::dict fields;
    for (std::size_t at = 0; at < count; ++at) fields[layout.names[at]] = stack_.above(mark)[at];
    py::object record = attribute<"make_record">(records_module())(layout.type_name, layout.version,
                                                                   fields, options_.frozen);
    if (options_.rebuild) {
      charge_rebuilding(record);
      record =
          call_python(context_, [&] { return attribute<"rebuild">(classes_module())(record); });
    }
    stack_.replace_above(mark, std::move(record));
  }

  // NOLINTBEGIN(*-shadowing-base-method): they replace the sink's defaults.
  static bool open_note() { return true; }

  [[gnu::noinline]] void close_note() {
    const py::object note = take_note();
    const py::object value = take();
    if (options_.classes && PyDict_GetItem(note.ptr(), interned<"rebuild">()) != nullptr)
      charge_rebuilding(value);
    // A member recurs with the same note, and is then the same object.
    const bool is_member =
        last_member_ < layouts_.size() && value.is(layouts_[last_member_].member);
    Noted unkept;
    Noted& last = is_member ? layouts_[last_member_].noted : unkept;
    if (!last.note || !is_same_note(last.note, note)) {
      last = {note, call_python(context_, [&] {
                return attribute<"with_note">(classes_module())(value, note, options_.classes);
              })};
    }
    push(last.result);
  }
  // NOLINTEND(*-shadowing-base-method)

  std::size_t open_shared(core::Identity identity) {
    const auto [id, is_new] = shared_.enter(context_, std::move(identity));
    if (is_new) return id;
    push(shared_[id]);
    return core::met_before;
  }

  void close_shared(std::size_t id) {
    shared_.leave(context_, id);
    shared_[id] = stack_.back();
  }

  /// From now on `takes_ref` is offered each ref, in the place of `takes_as_usual`.
  void offer_refs_to(std::function<bool(const Value&)> takes_ref) {
    takes_ref_ = std::move(takes_ref);
  }

  bool takes_whole(const Value& value) {
    return takes_ref_ && value.is_ref() ? takes_ref_(value) : takes_as_usual(value);
  }

  bool takes_as_usual(const Value& value) {
    if (value.is_ref() && classes_.takes_tagged(value)) return true;
    if (value.kind() == Kind::Record) {
      core::ValueSource source(context_, value);
      return takes_record(source);
    }
    if (value.kind() < Kind::Function) return false;
    const py::handle object = held_object(value);
    push(object ? py::reinterpret_borrow<py::object>(object) : wrap_foreign(value));
    return true;
  }

  template <class Source>
  bool takes_record(Source& source) {
    return classes_.takes_record(source);
  }

  template <class Source>
  py::object read_whole(Source& source) {
    return classes_.read_whole(source);
  }

 private:
  friend ClassReader<ObjectBuilder>;

  struct Noted {
    py::object note;
    py::object result;
  };

  struct Layout {
    py::object type_name;
    py::object version;
    std::vector<py::object> names;
    py::object member;
    Noted noted{};
  };

  /// Only scalars are compared, and with their types, so that this is quick and exact.
  static bool is_same_note(py::handle left, py::handle right) {
    if (PyDict_GET_SIZE(left.ptr()) != PyDict_GET_SIZE(right.ptr())) return false;
    for (const auto [key, ours] : py::reinterpret_borrow<py::dict>(right)) {
      const py::handle theirs = PyDict_GetItem(left.ptr(), key.ptr());
      const Form form = builtin_form(ours.ptr());
      if (!theirs || builtin_form(theirs.ptr()) != form) return false;
      if (!ours.is(theirs) && ((form != Form::Int && form != Form::Str) || !ours.equal(theirs)))
        return false;
    }
    return true;
  }

  [[gnu::cold, gnu::noinline]] static void forget_decoding_error() {
    if (PyErr_ExceptionMatches(PyExc_UnicodeDecodeError) == 0) throw_python_error();
    PyErr_Clear();
  }

  std::size_t layout_of(const core::Symbol& symbol) {
    const std::size_t id = symbols_.intern(symbol);
    if (id == layouts_.size()) {
      core::SymbolParts parts(symbol.bytes);
      Layout layout{text_object(parts.type()), py::int_(parts.version()), {}, {}};
      while (!parts.done()) layout.names.push_back(text_object(parts.next()));
      layouts_.push_back(std::move(layout));
    }
    return id;
  }

  /// Making a well-known object copies its text, so text that recurs is charged each time.
  [[gnu::noinline]] void charge_rebuilding(const py::object& record) {
    if (!rebuilt_text_) rebuilt_text_ = py::dict();
    const py::object cost = attribute<"cost_of_repeats">(classes_module())(record, rebuilt_text_);
    collision_budget_.charge(cost.cast<std::uint64_t>());
  }

  /// To the torch tensor that was made last.
  [[gnu::noinline]] void give_attributes(const Value& attributes) {
    collision_budget_.charge(attributes.size(), core::cost::node);
    core::emit_value(*this, attributes);
    const py::object made = take();
    attribute<"update">(attribute<"__dict__">(stack_.back()))(made);
  }

  /// Attributes are copied into their object, so those that a file shares are charged each time.
  py::object take_note() {
    py::object note = take();
    PyObject* attributes = PyDict_GetItem(note.ptr(), interned<"attributes">());
    if (attributes != nullptr && PyDict_Check(attributes) && Py_REFCNT(attributes) > 1) {
      collision_budget_.charge(static_cast<std::uint64_t>(PyDict_GET_SIZE(attributes)),
                               core::cost::node);
    }
    return note;
  }

  core::ReadContext& context_;
  const BuildOptions& options_;
  core::Stack<py::object> stack_;
  core::Budget collision_budget_{options_.load.limits, 0};
  std::function<bool(const Value&)> takes_ref_;
  py::object rebuilt_text_;
  KeyCache keys_;
  RowMaker rows_;
  TorchStorages torch_storages_;
  TorchMover mover_;
  ClassReader<ObjectBuilder> classes_{*this, context_, options_, collision_budget_};
  std::vector<Layout> layouts_;
  std::size_t last_member_ = core::nowhere;  ///< Of `layouts_`.
  core::SharedWalk<py::object> shared_;
  core::SymbolTable symbols_;
};

static_assert(core::ChecksText<ObjectBuilder>);

}  // namespace statekit::python::detail
