// live_type.hpp: what the package can do with a container where it lies, with its type erased.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <pybind11/pybind11.h>

#include "statekit/python/package/interface.hpp"
#include "statekit/reflect/walk/read_context.hpp"

namespace statekit::python::detail {

class ObjectSource;

struct Located {
  void* address = nullptr;
  const LiveType* type = nullptr;
};

/// Stands for one C++ type, and lives as long as the process.
class LiveType {
 public:
  enum class Role : std::uint8_t { Copied, Object, Sequence, Map, Set };

  constexpr LiveType(Role its_role, std::size_t its_size) : role(its_role), size(its_size) {}

  /// Its value, or a frozen copy.
  [[nodiscard]] virtual py::object show(const void* address) const = 0;

  /// The container or the bound object that this is, or that it holds now as an optional may.
  /// Empty if there is none, and then only `show` reaches it.
  [[nodiscard]] virtual Located open(void* address) const {
    return role == Role::Copied ? Located() : Located{address, this};
  }

  Role role;
  std::size_t size;

 protected:
  ~LiveType() = default;
};

class LiveContainer : public LiveType {
 public:
  /// A sequence has no keys, and a set no elements.
  struct Entry {
    const void* key = nullptr;
    void* element = nullptr;
  };

  using LiveType::LiveType;

  [[nodiscard]] virtual std::size_t count(const void* container) const = 0;
  [[nodiscard]] virtual std::vector<Entry> entries(void* container) const = 0;
  [[nodiscard]] virtual const LiveType& element_type() const = 0;

 protected:
  ~LiveContainer() = default;
};

class LiveSequence : public LiveContainer {
 public:
  /// As in a vector, a deque and a list.
  enum class Layout : std::uint8_t { Contiguous, Chunked, Linked };

  /// Elements that are in no container yet, or no longer.
  struct Batch {
    std::shared_ptr<void> elements;
    std::size_t count = 0;
  };

  using LiveContainer::LiveContainer;

  [[nodiscard]] virtual Layout layout() const = 0;
  [[nodiscard]] virtual void* at(void* container, std::size_t index) const = 0;
  /// A copy of its numbers; undefined if it is no array of numbers.
  [[nodiscard]] virtual Tensor numbers(const void* container) const = 0;

  [[nodiscard]] virtual Batch read_one(ObjectSource& source) const = 0;
  [[nodiscard]] virtual Batch read_many(ObjectSource& source) const = 0;
  [[nodiscard]] virtual Batch empty_batch() const = 0;

  /// Exchanges `count` elements from `start` on for those of `batch`, so a second call undoes it.
  virtual void splice(const core::ReadContext& context, void* container, std::size_t start,
                      std::size_t count, Batch& batch) const = 0;
  /// Element `i` becomes the one that was at `order[i]`.
  virtual void permute(void* container, std::span<const std::size_t> order) const = 0;

 protected:
  ~LiveSequence() = default;
};

/// A map or a set.
class LiveTable : public LiveContainer {
 public:
  /// An entry outside the table. Without an element, it stands for the key's absence.
  struct Item {
    std::shared_ptr<void> key;
    std::shared_ptr<void> element;
  };

  using LiveContainer::LiveContainer;

  [[nodiscard]] virtual py::object show_key(const void* key) const = 0;
  [[nodiscard]] virtual Entry find(void* container, const void* key) const = 0;
  /// The first key of a table that is not empty, or the last if it has an order.
  [[nodiscard]] virtual const void* outer_key(const void* container, bool is_last) const = 0;
  [[nodiscard]] virtual std::shared_ptr<void> copy_key(const void* key) const = 0;
  /// Text that tells the key from all others.
  [[nodiscard]] virtual std::string spell_key(const void* key) const = 0;
  /// The key's part of an error's path.
  [[nodiscard]] virtual std::string name_key(const void* key) const = 0;

  [[nodiscard]] virtual std::shared_ptr<void> read_key(ObjectSource& source) const = 0;
  /// A set reads nothing.
  [[nodiscard]] virtual std::shared_ptr<void> read_element(ObjectSource& source) const = 0;

  /// Exchanges what the table has under the item's key for the item, so a second call undoes it.
  virtual void exchange(void* container, Item& item) const = 0;

 protected:
  ~LiveTable() = default;
};

}  // namespace statekit::python::detail
