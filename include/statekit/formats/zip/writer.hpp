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
class Writer : Stream {
 public:
  static constexpr std::size_t alignment = 64;
  static constexpr std::size_t longest_name = 0xFFFF;

  explicit Writer(AtomicFile& file) : file_(file) {
    zlib_filefunc64_def table = callbacks();
    table.zwrite_file = &receive;
    handle_ = zipOpen2_64("", APPEND_STATUS_CREATE, nullptr, &table);
    if (handle_ == nullptr) throw std::bad_alloc();
  }
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer() {
    ending_ = true;
    if (handle_ != nullptr) zipClose(handle_, nullptr);
  }

  /// An aligned member, for which `produce` passes `length` bytes to `write`.
  template <class Produce>
  void add(const std::string& name, std::uint64_t length, const Produce& produce) {
    open(name, length, true);
    produce();
    close();
  }

  void add(const std::string& name, std::string_view content) {
    open(name, content.size(), false);
    write(bytes_of(content));
    close();
  }

  void write(std::span<const std::byte> bytes) {
    while (!bytes.empty()) {
      const std::size_t count = std::min(bytes.size(), std::size_t{1} << 20U);
      check(zipWriteInFileInZip(handle_, bytes.data(), static_cast<unsigned>(count)));
      bytes = bytes.subspan(count);
    }
  }

  void finish() {
    const std::uint64_t directory = size;
    ending_ = true;
    check(zipClose(std::exchange(handle_, nullptr), nullptr));
    constexpr std::size_t end_size = 22;
    constexpr std::size_t locator_size = 20;
    const std::size_t end = tail_.size() - end_size;
    if (count_ >= 0xFFFF && tail_.compare(end - locator_size, 4, "PK\x06\x07") != 0) {
      tail_.insert(end, zip64_end(directory, end));
    }
    file_.write(bytes_of(tail_));
  }

 private:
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

  void close() {
    check(zipCloseFileInZip(handle_));
    ++count_;
  }

  void check(int status) const {
    if (failure_) std::rethrow_exception(failure_);
    if (status != ZIP_OK) throw EncodeError(concat("minizip failed with the code ", status));
  }

  /// No exception may pass through minizip, so one is kept for `check`.
  static uLong receive(void* self, void* /*stream*/, const void* data, uLong count) noexcept {
    auto& to = static_cast<Writer&>(*static_cast<Stream*>(self));
    const std::span bytes(static_cast<const std::byte*>(data), count);
    try {
      if (to.failure_) return 0;
      if (to.ending_) {
        to.tail_ += chars_of(bytes);
      } else if (to.position < to.size) {  // A header gets its sizes and checksum afterwards.
        to.file_.overwrite(to.position, bytes);
      } else {
        to.file_.write(bytes);
      }
    } catch (...) {
      to.failure_ = std::current_exception();
      return 0;
    }
    to.position += count;
    to.size = std::max(to.size, to.position);
    return count;
  }

  AtomicFile& file_;
  zipFile handle_ = nullptr;
  std::uint64_t count_ = 0;
  bool ending_ = false;
  std::string tail_;  // The directory and the end record.
  std::exception_ptr failure_;
};

}  // namespace statekit::formats::detail::zip
