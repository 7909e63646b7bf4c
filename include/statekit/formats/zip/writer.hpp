// writer.hpp: a zip archive of stored members, with bulk data aligned for viewing in place.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <new>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "statekit/formats/document.hpp"
#include "statekit/formats/zip/minizip.hpp"

namespace statekit::formats::detail::zip {

/// The same members always give the same bytes.
///
/// minizip goes back to put a member's checksum in its header, which a pipe does not allow. So what
/// it writes around the data is held until the member is complete, and the data is produced twice:
/// for minizip, and then for the output.
class Writer : Stream {
 public:
  static constexpr std::size_t alignment = 64;
  static constexpr std::size_t longest_name = 0xFFFF;

  explicit Writer(Output& file) : file_(file) {
    zlib_filefunc64_def table = callbacks();
    table.zwrite_file = &receive;
    handle_ = zipOpen2_64("", APPEND_STATUS_CREATE, nullptr, &table);
    if (handle_ == nullptr) throw std::bad_alloc();
  }
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer() {
    if (handle_ != nullptr) zipClose(handle_, nullptr);
  }

  /// An aligned member, for which `produce` passes `length` bytes to `write` each time it is
  /// called.
  template <class Produce>
  void add(const std::string& name, std::uint64_t length, const Produce& produce) {
    add_member(name, length, true, produce);
  }

  void add(const std::string& name, std::string_view content) {
    add_member(name, content.size(), false, [&] { write(bytes_of(content)); });
  }

  void write(std::span<const std::byte> bytes) {
    if (!summing_) return file_.write(bytes);
    while (!bytes.empty()) {
      const std::size_t count = std::min(bytes.size(), Meter::step);
      if (count == Meter::step) file_.meter().report();
      check(zipWriteInFileInZip(handle_, bytes.data(), static_cast<unsigned>(count)));
      bytes = bytes.subspan(count);
    }
  }

  void finish() {
    const std::uint64_t directory = size;
    check(zipClose(std::exchange(handle_, nullptr), nullptr));
    constexpr std::size_t end_size = 22;
    constexpr std::size_t locator_size = 20;
    const std::size_t end = after_.size() - end_size;
    if (count_ >= 0xFFFF && after_.compare(end - locator_size, 4, "PK\x06\x07") != 0) {
      after_.insert(end, zip64_end(directory, end));
    }
    file_.write(bytes_of(after_));
  }

 private:
  template <class Produce>
  void add_member(const std::string& name, std::uint64_t length, bool aligned,
                  const Produce& produce) {
    open(name, length, aligned);
    header_ = std::exchange(after_, {});
    data_start_ = size;
    data_end_ = size + length;
    summing_ = true;
    produce();
    summing_ = false;
    check(zipCloseFileInZip(handle_));
    file_.write(bytes_of(header_));
    produce();
    file_.write(bytes_of(std::exchange(after_, {})));
    data_start_ = data_end_ = size;
    ++count_;
  }

  template <class... Numbers>
  static std::string pack(Numbers... numbers) {
    std::string bytes;
    ((bytes += chars_of(std::as_bytes(std::span(&numbers, 1)))), ...);
    return bytes;
  }

  /// The record and its locator. minizip 1.1 leaves them out when only the count needs them.
  [[nodiscard]] std::string zip64_end(std::uint64_t directory, std::uint64_t length) const {
    constexpr std::uint16_t version = 45;
    return concat("PK\x06\x06",
                  pack(std::uint64_t{44}, version, version, std::uint64_t{0}, count_, count_,
                       length, directory),
                  "PK\x06\x07", pack(std::uint32_t{0}, directory + length, std::uint32_t{1}));
  }

  void open(const std::string& name, std::uint64_t length, bool aligned) {
    constexpr std::size_t header_size = 30;
    constexpr std::size_t zip64_field_size = 20;
    constexpr unsigned utf8_flag = 0x800;
    const bool large = length >= 0xFFFFFFFF;
    // torch pads with an extra field of the same id.
    const std::uint64_t unpadded =
        size + header_size + name.size() + 4 + (large ? zip64_field_size : 0);
    const auto padding = static_cast<std::uint16_t>((0 - unpadded) % alignment);
    const std::string extra = aligned ? concat("FB", pack(padding), std::string(padding, 'Z')) : "";
    zip_fileinfo info{};
    info.tmz_date.tm_year = 1980;
    info.tmz_date.tm_mday = 1;
    // The field goes in the directory too, as minizip-ng takes the local one from there.
    const auto extra_size = static_cast<std::uint16_t>(extra.size());
    check(zipOpenNewFileInZip4_64(handle_, name.c_str(), &info, extra.data(), extra_size,
                                  extra.data(), extra_size, nullptr, 0, 0, 0, -MAX_WBITS, 8,
                                  Z_DEFAULT_STRATEGY, nullptr, 0, 0, utf8_flag, large ? 1 : 0));
  }

  void check(int status) const {
    if (failure_) std::rethrow_exception(failure_);
    if (status != ZIP_OK) throw EncodeError(concat("minizip failed with the code ", status));
  }

  /// Keeps the part of `bytes` that is not the member's data.
  void hold(std::string_view bytes) {
    const auto place = [&](std::string& held, std::uint64_t offset) {
      held.replace(offset, bytes.size(), bytes);
    };
    if (position < data_start_) return place(header_, header_.size() - (data_start_ - position));
    const std::uint64_t start = std::max(position, data_end_);
    if (position + bytes.size() <= start) return;
    bytes.remove_prefix(start - position);
    place(after_, start - data_end_);
  }

  /// No exception may pass through minizip, so one is kept for `check`.
  static uLong receive(void* self, void* /*stream*/, const void* data, uLong count) noexcept {
    auto& to = static_cast<Writer&>(*static_cast<Stream*>(self));
    try {
      if (to.failure_) return 0;
      to.hold({static_cast<const char*>(data), count});
    } catch (...) {
      to.failure_ = std::current_exception();
      return 0;
    }
    to.position += count;
    to.size = std::max(to.size, to.position);
    return count;
  }

  Output& file_;
  zipFile handle_ = nullptr;
  std::uint64_t count_ = 0;
  bool summing_ = false;
  std::uint64_t data_start_ = 0;
  std::uint64_t data_end_ = 0;
  std::string header_;  // What ends at `data_start_`.
  std::string after_;   // What starts at `data_end_`: a trailer, the next header or the directory.
  std::exception_ptr failure_;
};

}  // namespace statekit::formats::detail::zip
