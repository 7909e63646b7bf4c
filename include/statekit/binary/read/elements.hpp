// elements.hpp: the elements of a list, a tuple or a set in a message, packed or not.

// That header includes this one after its class, so it must come before the guard.
#include "statekit/binary/read/reader.hpp"

#ifndef STATEKIT_DETAIL_BINARY_READ_ELEMENTS_HPP
#define STATEKIT_DETAIL_BINARY_READ_ELEMENTS_HPP

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "statekit/binary/read/rows.hpp"
#include "statekit/binary/wire/row_shuffle.hpp"

namespace statekit::detail {

/// Packed numbers and rows are shown to the reader one at a time, as values of their own.
class Reader::Elements {
 public:
  STATEKIT_INLINE explicit Elements(Reader& reader) : reader_(reader) {
    if (reader.tag() < wire::Rows) {
      size_ = reader.take_count(1);
    } else if (reader.tag() == wire::Rows) [[unlikely]] {
      open_rows();
    } else {
      reader.context_.require_room(1);
      type_ = reader.tag() % 16;
      size_ = reader.take_count(wire::size_of(type_));
      packed_ = std::exchange(reader.at_, reader.at_ + size_ * wire::size_of(type_));
    }
  }
  Elements(const Elements&) = delete;
  Elements& operator=(const Elements&) = delete;
  ~Elements() {
    if (outer_end_ != nullptr) leave();
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool is_packed() const { return packed_ != nullptr && rows_ == nullptr; }

  template <bool AreFew = false, class Number>
  STATEKIT_INLINE bool copy_numbers(Number* to) const {
    return unpack<AreFew>(to, packed_, size_, type_);
  }

  /// Appends those of the `left` elements that the fast path takes, and gives their number.
  template <StandardSequence T>
    requires ReadFast<T>
  std::size_t append_leading(T& out, std::size_t left) {
    if (packed_ == nullptr) {
      FastReader fast(reader_.end_, reader_.symbols_, reader_.context_);
      const FastReader::Run run = fast.append(reader_.at_, out, left, 0);
      fast.settle(reader_.context_);
      reader_.at_ = run.end;
      return left - run.left;
    }
    if constexpr (NumberArray<T>) {
      // A short array may lie in a row that was spelled out, which is no part of the checksum.
      if (rows_ == nullptr && left == size_ && left >= wire::short_count_limit)
        return append_numbers(out);
    } else if constexpr (TabularRecord<element_t<T>> && requires { out.data(); }) {
      // If the layout has changed, reading the first row makes the plans for the others.
      if (rows_ != nullptr && left + 1 >= size_) return append_rows(out, left);
    }
    return 0;
  }

  void next() {
    if (packed_ != nullptr) [[unlikely]]
      show_next();
  }

 private:
  /// A vector zeroes the room that it makes, so it grows by blocks that stay in the cache.
  template <class T>
  std::size_t append_numbers(T& out) {
    const std::size_t width = wire::size_of(type_);
    for (std::size_t done = 0; done != size_; done = out.size()) {
      const std::size_t count = std::min(size_ - done, cached_count(sizeof(element_t<T>)));
      const char* const from = packed_ + done * width;
      out.resize(done + count);
      std::uint32_t* const crc = reader_.checksum_over(from, count * width);
      if (crc != nullptr ? !unpack_checked(&out[done], from, count, type_, *crc)
                         : !unpack(&out[done], from, count, type_)) {
        return out.clear(), 0;
      }
    }
    return size_;
  }

  template <class T>
  std::size_t append_rows(T& out, std::size_t left) {
    using Row = element_t<T>;
    RowReader<Row> typed(reader_.symbols_);
    RowPart& layout = rows_->parts[0];
    if (!typed.accepts(layout) ||
        saturating_multiply(left, typed.cost()) > reader_.context_.allowance()) {
      return 0;
    }
    const std::size_t before = out.size();
    RowShuffle shuffle;
    bool is_copy = false;
    bool is_shuffled = false;
    for (std::size_t done = before; done != size_ && out.size() == done;) {
      const std::size_t count = std::min(size_ - done, copied_count(sizeof(Row)));
      const char* const from = rows_->row(done);
      out.resize(done + count);
      Row* const to = out.data() + done;
      if (done == before) {
        is_copy = typed.may_copy_to(*to);
        is_shuffled = !is_copy && typed.is_in_order() &&
                      shuffle.plan(detail::map_of(*to), layout, RowShuffle::Way::ToRecords);
      }
      if (is_shuffled ? !shuffle.run(reinterpret_cast<char*>(to), from, count,
                                     reader_.checksum_over(from, count * layout.size))
                      : !is_copy || !copy_rows(to, from, count)) {
        reader_.check_until(from + count * layout.size);
        out.resize(done + typed.read(from, to, count));
      }
      done += count;
    }
    reader_.context_.charge(out.size() - before, typed.cost());
    packed_ = rows_->row(rows_->done = out.size());
    return out.size() - before;
  }

  void open_rows();

  /// False if a row has a watched bit.
  bool copy_rows(void* to, const char* from, std::size_t count);

  void show_next();

  void leave();

  Reader& reader_;
  std::size_t size_;
  const char* packed_ = nullptr;     ///< The next number or row.
  const char* outer_end_ = nullptr;  ///< The reader's own, once it may be shown another.
  StoredRows* rows_ = nullptr;       ///< Owned.
  unsigned type_ = 0;
  std::array<char, 16> element_;
};

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/binary/read/elements.ipp"
#endif

#endif
