// place.hpp: where a live container or an element is. It is found anew at each use, so no change
// to what holds it can leave an address behind.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <pybind11/pybind11.h>

#include "objects/bound_objects.hpp"
#include "statekit/python/classes/walks_in_place.hpp"

namespace statekit::python::detail {

using Role = LiveType::Role;

/// The `LiveType` of a bound class.
class LiveClass final : public LiveType {
 public:
  /// The methods of statekit's own classes keep pointers to their object, so it must not move.
  explicit LiveClass(const BoundClass& its_class)
      : LiveType(its_class.refuses_writes_itself ? Role::Copied : Role::Object, its_class.size),
        bound(its_class) {}

  py::object show(const void* address) const override {
    py::object copy = bound.info->create(bound.copy(address));
    Frozen::put_on(copy.ptr());
    return copy;
  }

  const BoundClass& bound;
};

inline const LiveType* live_type_of(const BoundClass& bound) {
  static auto& types = *new std::map<const BoundClass*, LiveClass>();
  return &types.try_emplace(&bound, bound).first->second;
}

/// The C++ part of a view or a handle. A field of an instance is a root; each other place is a part
/// of its parent. There is one for each part, so an edit can tell those that it moves or removes.
class Place {
 public:
  /// An element's index or spelled key, a member's offset, or a root's address.
  struct Position {
    std::uintptr_t number = 0;
    std::string key{};
    auto operator<=>(const Position&) const = default;
  };

  /// How a place is reached from its parent, or from its instance.
  struct Step {
    Position position;
    const LiveType* declared = nullptr;
    const Attribute* field = nullptr;
    std::shared_ptr<void> key{};
  };

  struct Found {
    void* address;
    const char* root;
  };

  /// A place on the way to another, as it is now.
  struct Link {
    const Place* place;
    void* holder;
    void* slot;
  };

  using Places = std::map<Position, Place*>;

  /// Null `parent` makes a root, whose `owner` is the instance; otherwise it is the parent's
  /// object.
  Place(PyObject* self, py::handle owner, Place* parent, Step step, const LiveType& type)
      : self_(self),
        owner_(py::reinterpret_borrow<py::object>(owner)),
        parent_(parent),
        step_(std::move(step)),
        type_(type),
        depth_(parent != nullptr ? parent->depth_ + 1 : 0) {}
  Place(const Place&) = delete;
  Place& operator=(const Place&) = delete;
  ~Place() {
    if (is_listed_) siblings().erase(step_.position);
  }

  static Places& roots() {
    static auto& all = *new Places();
    return all;
  }

  [[nodiscard]] py::object object() const { return py::reinterpret_borrow<py::object>(self_); }
  [[nodiscard]] py::handle owner() const { return owner_; }
  [[nodiscard]] const LiveType& type() const { return type_; }
  [[nodiscard]] const Step& step() const { return step_; }
  [[nodiscard]] std::size_t depth() const { return depth_; }
  [[nodiscard]] Places& children() { return children_; }

  /// The frozen copy that it keeps once Python has removed or replaced it; else null.
  [[nodiscard]] py::handle last() const { return last_; }

  /// Makes it the place at its position, instead of any other.
  void enlist(std::vector<py::object>& released) {
    if (const auto other = siblings().find(step_.position); other != siblings().end())
      other->second->leave(released);
    is_listed_ = siblings().emplace(step_.position, this).second;
  }

  /// Runs no Python code. Throws if it has gone. `links` is given the way, from the root on.
  // NOLINTNEXTLINE(misc-no-recursion): the depth is limited.
  Found find(std::vector<Link>* links = nullptr) {
    if (!owner_) refuse_gone();
    const py::object owner = owner_;  // It may find that this has gone.
    const Found above = parent_ != nullptr
                            ? parent_->find(links)
                            : Found{require_object(owner.ptr(), *step_.field->owner), nullptr};
    void* slot = owner_ ? slot_in(above.address) : nullptr;
    const Located content = slot != nullptr ? step_.declared->open(slot) : Located();
    if (content.type != &type_ || !confirm_at(slot)) refuse_gone();
    sighting_.container = content.address;
    if (links != nullptr) links->push_back({this, above.address, slot});
    if (type_.role == Role::Sequence) notice_count(sequence().count(content.address));
    return {content.address, parent_ != nullptr ? above.root : static_cast<const char*>(slot)};
  }

  [[nodiscard]] const LiveSequence& sequence() const {
    return static_cast<const LiveSequence&>(type_);
  }
  [[nodiscard]] const LiveTable& table() const { return static_cast<const LiveTable&>(type_); }
  [[nodiscard]] const BoundClass& bound() const {
    return static_cast<const LiveClass&>(type_).bound;
  }

  /// For errors, as `.stages[0].tags`.
  [[nodiscard]] std::string path() const {
    std::string text;
    for (const Place* place = this; place != nullptr && place->owner_; place = place->parent_) {
      const Step& step = place->step_;
      text.insert(0, step.field != nullptr ? core::name_in_path(step.field->name)
                     : step.key            ? place->parent_->table().name_key(step.key.get())
                                           : core::concat("[", step.position.number, "]"));
    }
    return text;
  }

  /// Cuts it off, with all its parts. Dropping `released` may run Python code.
  void leave(std::vector<py::object>& released) {  // NOLINT(misc-no-recursion)
    if (std::exchange(is_listed_, false)) siblings().erase(step_.position);
    released.push_back(std::move(owner_));
    while (!children_.empty()) children_.begin()->second->leave(released);
  }

  /// Notes where its slot is now; false if that shows it to be another's. The elements of a deque
  /// or a list stay where they are while C++ adds and removes others at its ends.
  bool confirm_at(const void* slot) {
    if (parent_ == nullptr || parent_->type_.role != Role::Sequence ||
        parent_->sequence().layout() == LiveSequence::Layout::Contiguous) {
      return true;
    }
    if (parent_sighting_ == parent_->sighting_) return slot == slot_;
    parent_sighting_ = parent_->sighting_;
    slot_ = slot;
    return true;
  }

  void note_edit() { ++sighting_.edits; }

  void keep(py::object last) { last_ = std::move(last); }

  /// After an edit of a sequence, which now has `count` elements: gives each element from `first`
  /// on the index `moved(index)`.
  template <class Moved>
  void renumber(std::size_t first, std::size_t count, const Moved& moved) {
    known_count_ = count;
    std::vector<Places::node_type> nodes;
    for (auto at = children_.lower_bound({first}); at != children_.end();)
      nodes.push_back(children_.extract(at++));
    for (Places::node_type& node : nodes) {
      node.mapped()->step_.position.number = node.key().number = moved(node.key().number);
      children_.insert(std::move(node));
    }
  }

  int traverse(visitproc visit, void* arg) const {
    Py_VISIT(owner_.ptr());
    Py_VISIT(last_.ptr());
    return 0;
  }

 private:
  /// Where a container was last found, and how often Python had changed it.
  struct Sighting {
    const void* container = nullptr;
    std::size_t edits = 0;
    bool operator==(const Sighting&) const = default;
  };

  [[nodiscard]] Places& siblings() const {
    return parent_ != nullptr ? parent_->children_ : roots();
  }

  void* slot_in(void* holder) const {
    if (step_.field != nullptr) return step_.field->locate(holder);
    if (step_.key) return parent_->table().find(holder, step_.key.get()).element;
    return parent_->sequence().at(holder, step_.position.number);
  }

  /// If C++ has removed elements, nothing tells which, and an index may now be another's.
  void notice_count(std::size_t count) {
    if (count >= std::exchange(known_count_, count)) return;
    std::vector<py::object> released;
    while (!children_.empty()) children_.begin()->second->leave(released);
  }

  [[noreturn, gnu::cold]] void refuse_gone() const {
    if (last_) attribute<"refuse_removed">(records_module())(py::handle(self_));
    throw Error(ErrorDetails{
        .reason = core::concat("this ", type_name_of(self_),
                               " may no longer be there, as C++ has removed some of what held it"),
        .hint = "look it up again"});
  }

  PyObject* self_;
  py::object owner_;  ///< Null once it has left.
  Place* parent_;
  Step step_;
  const LiveType& type_;
  std::size_t depth_;
  bool is_listed_ = false;
  Places children_;
  std::size_t known_count_ = 0;
  // These addresses are only compared.
  Sighting sighting_;
  Sighting parent_sighting_;
  const void* slot_ = nullptr;
  py::object last_;
};

/// While it lives, Python can change nothing in the field that holds what was found.
inline core::WalkInPlace pin(const Place::Found& found) { return WalksInPlace::over(*found.root); }

/// The value at `place` as a frozen copy.
inline py::object copy_at(Place& place) {
  if (place.last()) return py::reinterpret_borrow<py::object>(place.last());
  const Place::Found found = place.find();
  const core::WalkInPlace pinned = pin(found);
  return place.type().show(found.address);
}

}  // namespace statekit::python::detail
