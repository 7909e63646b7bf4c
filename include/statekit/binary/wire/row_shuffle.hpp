// row_shuffle.hpp: turns small records into packed rows, and back, by permuting their bytes.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "statekit/binary/wire/rows.hpp"

namespace statekit::detail {

/// Where a record keeps its numbers and bools, in the order of its fields.
struct RecordMap {
  static constexpr std::size_t largest_record = 64;

  struct Member {
    std::uint8_t offset;
    std::uint8_t size;
    bool is_signed;
  };

  std::size_t record_size = 0;  ///< 0 if it is too large, or keeps some of them elsewhere.
  std::size_t count = 0;
  std::array<Member, largest_record> members{};
};

template <class T>
RecordMap map_of([[maybe_unused]] const T& record) {
  RecordMap map;
  if constexpr (sizeof(T) <= RecordMap::largest_record) {
    const auto add = [&]<class Scalar>(const Scalar& scalar) {
      const std::uintptr_t offset = detail::place_of(scalar) - detail::place_of(record);
      if (offset >= sizeof(T) || map.count == map.members.size()) return false;
      map.members[map.count++] = {static_cast<std::uint8_t>(offset), sizeof(Scalar),
                                  std::is_signed_v<integer_t<Scalar>>};
      return true;
    };
    if (detail::all_scalars(record, add)) map.record_size = sizeof(T);
  }
  return map;
}

/// Serves rows that are no copy of their records, because those have padding, another order of
/// members or wider integers. It touches no byte of a record but those of its fields.
class RowShuffle {
 public:
  enum class Way : std::uint8_t { ToRows, ToRecords };

  /// `row` has the record's fields, in their order. False if the CPU lacks the instructions, or if
  /// more than moving bytes is needed.
  bool plan(const RecordMap& map, const RowPart& row, Way way);

  /// False if an integer does not fit. Unless `crc` is null, it continues that over all the rows.
  bool run(char* to, const char* from, std::size_t count, std::uint32_t* crc) const;

 private:
  using Line = std::array<std::uint8_t, RecordMap::largest_record>;

  bool add_part(const RowPart& part, std::size_t stored_at, const RecordMap::Member*& member,
                std::size_t record_at);

  /// Gives the number of the rows' bytes that `crc` has been continued over.
  std::size_t run_lines(char* to, const char* from, std::size_t count, std::uint32_t* crc,
                        bool& fits) const;

  bool writes_rows_ = false;
  std::size_t from_size_ = 0;
  std::size_t to_size_ = 0;
  std::size_t per_line_ = 0;  ///< The records that are done at once.
  // A bit for each byte of a line.
  std::uint64_t loaded_ = 0;
  std::uint64_t stored_ = 0;
  std::uint64_t copied_ = 0;
  std::uint64_t extended_ = 0;  ///< Filled with the sign of their source.
  Line sources_{};              ///< For each byte that is stored.
  // The bits of the input that must be 0, and those that must equal the next lower one.
  Line zero_bits_{};
  Line sign_bits_{};
};

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/binary/wire/row_shuffle.ipp"
#endif
