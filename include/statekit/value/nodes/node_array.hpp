// node_array.hpp: a container's children, which start out in the allocation of its node.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <utility>
#include <vector>

namespace statekit::detail {

/// Most containers are made whole and never resized, and allocation is most of their cost. So the
/// elements may lie behind the node; the first resizing moves them to a vector.
template <class T>
class NodeArray : public std::span<T> {
 public:
  NodeArray() = default;
  explicit NodeArray(std::vector<T> elements) : owned_(std::move(elements)) { view(owned_); }
  NodeArray(const NodeArray& other) : NodeArray(std::vector<T>(other.begin(), other.end())) {}
  NodeArray& operator=(const NodeArray&) = delete;
  ~NodeArray() {
    if (is_behind_node()) std::destroy(this->begin(), this->end());
  }

  /// Takes over elements that were constructed behind the node. The array must be new.
  void adopt(std::span<T> elements) { view(elements); }

  /// Calls `change` with the elements as a vector. If it throws, it must have changed nothing.
  template <class Change>
  void resize_by(Change change) {
    if (is_behind_node()) move_to_vector();
    change(owned_);
    view(owned_);
  }

  /// Spares the destructor its pass over elements that own nothing any more.
  void abandon() noexcept {
    if (is_behind_node()) view(owned_);
  }

  [[nodiscard]] std::size_t capacity() const {
    return is_behind_node() ? this->size() : owned_.capacity();
  }

 private:
  [[nodiscard]] bool is_behind_node() const { return this->data() != owned_.data(); }
  void view(std::span<T> elements) { static_cast<std::span<T>&>(*this) = elements; }

  [[gnu::noinline]] void move_to_vector() {
    owned_.reserve(this->size() + 1);
    for (T& element : *this) owned_.push_back(std::move(element));
    std::destroy(this->begin(), this->end());
    view(owned_);
  }

  std::vector<T> owned_;
};

}  // namespace statekit::detail
