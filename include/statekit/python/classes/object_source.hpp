// object_source.hpp: the source that reads a Python object into a C++ one.
#pragma once

#include <complex>
#include <cstddef>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <typeinfo>
#include <utility>

#include <pybind11/pybind11.h>

#include "statekit/python/classes/detached.hpp"
#include "statekit/python/classes/fast_path.hpp"
#include "statekit/python/objects/tensor_object.hpp"

namespace statekit::python::detail {

template <class Number>
inline constexpr DType number_dtype = [] {
  if constexpr (std::is_floating_point_v<Number>) {
    return dtype_of<Number>;
  } else {
    return dtype_of<core::integer_t<Number>>;
  }
}();

/// Of Python's objects only bound ones keep their identity here: they fill a `shared_ptr` as they
/// are.
class ObjectSource {
 public:
  class Elements {
   public:
    explicit Elements(ObjectSource& source)
        : source_(source),
          sequence_(source.form_ == Form::Set ? checked(PySequence_List(source.at_.ptr()))
                                              : source.at_),
          size_(Py_SIZE(sequence_.ptr())) {}

    [[nodiscard]] std::size_t size() const { return static_cast<std::size_t>(size_); }

    /// Numbers are worth trying all at once.
    static bool is_packed() { return true; }

    template <bool AreFew = false, class Number>
    bool copy_numbers(Number* to) const {
      return read_items_fast(sequence_.ptr(), to);
    }

    void next() {
      if (Py_SIZE(sequence_.ptr()) != size_)
        source_.context_.fail("the list changed while it was being read");
      source_.stand_at(PySequence_Fast_ITEMS(sequence_.ptr())[next_++]);
    }

   private:
    ObjectSource& source_;
    py::object sequence_;
    Py_ssize_t size_;
    Py_ssize_t next_ = 0;
  };

  class Items {
   public:
    explicit Items(ObjectSource& source)
        : source_(source), items_(checked(PyDict_Items(source.as_dict().ptr()))) {}

    [[nodiscard]] std::size_t size() const { return items_.size(); }
    void next_key() { stand_at(next_, 0); }
    void next_value() { stand_at(next_++, 1); }

   private:
    void stand_at(Py_ssize_t item, Py_ssize_t side) {
      source_.stand_at(PyTuple_GET_ITEM(PyList_GET_ITEM(items_.ptr(), item), side));
    }

    ObjectSource& source_;
    py::list items_;
    Py_ssize_t next_ = 0;
  };

  using Fields = core::NamedFields<ObjectSource>;

  /// `context` must outlive the source. Someone typed this data, so an unknown field is an error.
  ObjectSource(core::ReadContext& context, py::handle object) : context_(context) {
    context.refuse_unknown_fields();
    stand_at(object.ptr());
  }

  void stand_at(PyObject* object) {
    at_ = py::reinterpret_borrow<py::object>(object);
    form_ = builtin_form(object);
    description_ = nullptr;
  }

  [[nodiscard]] core::ReadContext& context() const { return context_; }

  Kind kind() {
    if (form_ == Form::Other && description_ == nullptr) [[unlikely]]
      classify();
    if (form_ <= Form::Tensor) return static_cast<Kind>(form_);
    return form_ == Form::Other ? Kind::Opaque : Kind::Record;
  }

  [[gnu::cold]] std::string found() {
    const Kind found_kind = kind();
    if (found_kind == Kind::None) return "None";
    const bool is_named = found_kind == Kind::Enum || form_ == Form::Open;
    return is_named ? core::concat(found_kind == Kind::Enum ? "a member of " : "a record of type ",
                                   core::printable(stored_type().name))
                    : type_name_of(at_.ptr());
  }

  core::StoredType stored_type() {
    if (form_ == Form::Fields || form_ == Form::Bound)
      return {description_->name, description_->version};
    names_ = package().stored_names_of(at_.ptr());
    // The class or the object holds the name too, so it outlasts `names_`.
    return {text_of(names_.type_name.ptr(), context_),
            form_ == Form::Open ? names_.detail.cast<std::uint64_t>() : 0};
  }

  static bool has_layout(const core::RecordInfo& /*info*/) { return false; }
  static bool at_marker() { return false; }
  static std::shared_ptr<const void> marker_token() { return nullptr; }
  static void through_marker(core::Action action) { action(); }
  static void through_markers(core::Action action) { action(); }

  void none() {}
  [[nodiscard]] bool boolean() const { return at_.ptr() == Py_True; }
  [[gnu::always_inline]] core::Integer integer() { return integer_of(at_.ptr(), names_.detail); }
  [[nodiscard]] double real() const { return PyFloat_AS_DOUBLE(at_.ptr()); }
  [[nodiscard]] std::complex<double> complex() const {
    return {PyComplex_RealAsDouble(at_.ptr()), PyComplex_ImagAsDouble(at_.ptr())};
  }
  [[nodiscard]] std::string_view text() const {
    return form_ == Form::Str ? text_of(at_.ptr(), context_) : bytes_in(at_.ptr());
  }

  std::string_view member() {
    names_ = package().stored_names_of(at_.ptr());
    if (names_.detail.is_none())
      context_.misfit("an enum value that has a name", "one that has none");
    return text_of(names_.detail.ptr(), context_);
  }

  [[nodiscard]] Tensor tensor() const {
    return located([&] { return package().to_tensor(at_.ptr(), false); });
  }

  static std::shared_ptr<void> foreign(const std::type_info& /*type*/) { return nullptr; }

  void forward(core::ValueBuilder& builder) const { package().walk_with_opaques(at_, builder); }

  static bool skip() { return false; }
  void pass() {}

  [[nodiscard]] py::object bookmark() const { return at_; }
  void rewind(const py::object& bookmark) { stand_at(bookmark.ptr()); }

  template <class E>
  E remembered_member() {
    const std::optional<E> listed = listed_member<E>(at_.ptr());
    return listed ? *listed : core::fit_member<E>(*this);
  }

  /// A shape is made from any sequence of integers.
  bool takes_object(Shape& out) {
    if (form_ == Form::List || form_ == Form::Tuple) return false;
    out = located([&] { return package().to_shape(at_.ptr()); });
    return true;
  }

  /// A sequence takes a range too, and an array unless its elements may be tensors.
  template <core::In<core::Category::Sequence> T>
  bool takes_object([[maybe_unused]] T& out) {
    if (form_ != Form::Other && form_ != Form::Tensor) return false;
    if constexpr (core::NumberArray<T> && !core::Keyed<T>) {
      const Tensor numbers = package().numbers_in(at_.ptr(), number_dtype<core::element_t<T>>);
      if (numbers.defined()) {
        core::fit_size(context_, out, static_cast<std::size_t>(numbers.numel()));
        if (numbers.numel() != 0) std::memcpy(std::data(out), numbers.data_ptr(), numbers.nbytes());
        return true;
      }
    }
    if (const py::object list = package().list_in(at_.ptr(), !core::holds<T, core::Holds::tensor>))
      stand_at(list.ptr());
    return false;
  }

  bool takes_object(Tensor& out) {
    if (!is_tensor_object(at_.ptr())) return false;
    out = tensor_of(at_.ptr());
    return true;
  }

  template <Bindable T>
    requires std::is_move_assignable_v<T> && core::Concrete<T>
  bool takes_object(T& out) {
    const T* object = bound_object<T>();
    if (object == nullptr) return false;
    if (typeid(*object) != typeid(T)) {
      context_.misfit(core::type_name<T>, found(),
                      "a field that is no pointer cannot hold a subtype");
    }
    out = std::move(*copy_of<std::unique_ptr<T>>(*object));
    return true;
  }

  template <class Pointer>
    requires core::is_owning_pointer<Pointer> && Bindable<core::pointee_t<Pointer>>
  bool takes_object(Pointer& out) {
    using T = core::pointee_t<Pointer>;
    const T* object = bound_object<T>();
    if (object == nullptr) return false;
    if constexpr (core::is_instance_of<Pointer, std::shared_ptr>) {
      if (std::is_const_v<typename Pointer::element_type> || !Frozen::is_on(at_.ptr())) {
        out = std::static_pointer_cast<T>(package().share_instance(at_.ptr(), *find_bound<T>()));
        return true;
      }
    }
    if constexpr (std::is_polymorphic_v<T>) {
      if (class_overridden_by(typeid(*object)) != nullptr)
        context_.misfit(core::type_name<T>, found(),
                        "only a shared_ptr can hold a Python subclass");
    }
    return core::with_dynamic_type(*object, [&]<class Actual>(const Actual& actual) {
      using Owner = std::conditional_t<core::is_instance_of<Pointer, std::shared_ptr>,
                                       std::shared_ptr<Actual>, std::unique_ptr<Actual>>;
      out = copy_of<Owner>(actual);
    });
  }

 private:
  [[gnu::noinline]] void classify() {
    description_ = &descriptions_.of(at_.ptr());
    form_ = description_->form;
    if (form_ != Form::Converted) return;
    stand_at(Callable(description_->convert)(at_).ptr());
    kind();
  }

  template <class T>
  const T* bound_object() {
    const BoundClass* bound =
        form_ == Form::Other || form_ == Form::Bound ? find_bound<T>() : nullptr;
    if (bound == nullptr) return nullptr;
    void* address = bound->address_in(at_.ptr());
    if (address == nullptr && description_ == nullptr) {
      classify();  // The handle of an element stands for an instance.
      address = bound->address_in(at_.ptr());
    }
    return static_cast<const T*>(address);
  }

  [[nodiscard]] py::object as_dict() const {
    return located([&] { return package().fields_of(at_, description_); });
  }

  /// Adds the path to an error that knows none.
  template <class Convert>
  std::invoke_result_t<Convert> located(Convert convert) const {
    try {
      return convert();
    } catch (const ConversionError& error) {
      context_.fail(error.details());
    }
  }

  core::ReadContext& context_;
  py::object at_;
  Form form_ = Form::Other;
  /// Null until an object that is not built in is asked about.
  const Description* description_ = nullptr;
  StoredNames names_;
  Descriptions descriptions_;
};

inline constexpr LoadOptions argument_options{};

}  // namespace statekit::python::detail
