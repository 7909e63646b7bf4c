// bound_types.hpp: the C++ types that the two test extensions bind.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

#include "statekit/python.hpp"

namespace probe {

enum class Mode { Train, Eval };
enum class Access : std::uint8_t { None = 0, Read = 1, Write = 2 };

struct Item {
  std::int8_t size = 1;
  std::string name = "item";
  Mode mode = Mode::Eval;
};

class Unit {
 public:
  Unit() = default;
  Unit(const Unit&) = default;
  Unit& operator=(const Unit&) = default;
  virtual ~Unit() = default;

  [[nodiscard]] int width() const { return width_; }
  void set_width(int width) { width_ = width; }

 private:
  int width_ = 1;
};

struct Dense : Unit {
  statekit::Tensor weight;
};

/// Bound by the second extension; `Unit` does not list it.
struct Gate : Unit {
  float bias = 0;
};

struct Holder {
  Item inner;
  std::shared_ptr<Item> shared;
  std::shared_ptr<const Item> fixed;
  std::vector<Item> items;
  std::vector<std::int64_t> numbers;
  std::map<std::string, statekit::Tensor> tensors;
  std::set<std::string> tags;
  std::shared_ptr<Unit> unit;
  std::vector<std::unique_ptr<Item>> owned;
  std::variant<std::monostate, int, std::vector<int>, std::vector<float>> choice;
  Access access = Access::None;
  statekit::Value extra;
  std::shared_ptr<Holder> next;
};

}  // namespace probe

template <>
struct statekit::describe<probe::Access> {
  static constexpr bool flags = true;
};

template <>
struct statekit::describe<probe::Item> {
  static constexpr auto fields = std::tuple{field("size", &probe::Item::size).was("count")};
  static void validate(const probe::Item& item) {
    if (item.size == 13) throw std::invalid_argument("size is unlucky");
  }
};

template <>
struct statekit::describe<probe::Unit> {
  static constexpr auto fields =
      std::tuple{field("width", &probe::Unit::width, &probe::Unit::set_width)};
  using subtypes = statekit::subtypes<probe::Dense>;
};

template <>
struct statekit::describe<probe::Dense> {
  static constexpr auto fields = std::tuple_cat(describe<probe::Unit>::fields,
                                                std::tuple{field("weight", &probe::Dense::weight)});
};

template <>
struct statekit::describe<probe::Gate> {
  static constexpr auto fields =
      std::tuple_cat(describe<probe::Unit>::fields, std::tuple{field("bias", &probe::Gate::bias)});
};
