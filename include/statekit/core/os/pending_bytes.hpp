// pending_bytes.hpp: bytes whose size is known, and that are read or computed when they are wanted.
//
// This is all that makes `formats::open` lazy. It hands a reader a mapping of the file, whose owner
// says that it is pending. The reader parses that as it would any file. What it makes a storage of
// is not looked at, but noted as a part of the file; and a checksum, an inflation or a cast wraps
// the pending bytes that it needs in others.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "statekit/core/error.hpp"
#include "statekit/core/os/file_image.hpp"

namespace statekit::detail {

/// Any number of threads may read at once. Nothing that was read is kept, unless it is pinned.
class PendingBytes {
 public:
  /// What is read at a time of bytes that are not wanted all at once.
  static constexpr std::size_t window_size = std::size_t{8} << 20U;

  /// Whether a part costs less than the whole.
  enum class Access : std::uint8_t { Whole, Parts };

  /// `fetch(offset, size)` gives a `FileContent` of that part. With `Access::Whole` it is asked
  /// only for all.
  template <class Fetch>
  static std::shared_ptr<PendingBytes> make(std::size_t size, Access access, Fetch fetch);

  PendingBytes(const PendingBytes&) = delete;
  PendingBytes& operator=(const PendingBytes&) = delete;
  virtual ~PendingBytes() { delete pinned_.load(); }

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] Access access() const noexcept { return access_; }

  /// Stands for the first byte, so that ties and overlaps are found as they are in memory. No
  /// memory has such an address.
  [[nodiscard]] std::byte* address() const noexcept { return address_; }

  /// A part, aligned for any element, in writable memory that no other read shares. What can
  /// only be fetched whole is pinned once that has been done for several small parts.
  [[nodiscard]] FileContent read(std::size_t offset, std::size_t size) const;

  /// All the bytes, which from now on stay in memory. Later reads see what is written to them.
  [[nodiscard]] const FileContent& pin() const;

  /// Has errors name the file and the path, unless it has a name. It must not be shared yet.
  void name(const std::shared_ptr<const std::string>& file, std::string path);

 protected:
  PendingBytes(std::size_t size, Access access);

 private:
  [[nodiscard]] virtual FileContent fetch(std::size_t offset, std::size_t size) const = 0;

  std::size_t size_;
  Access access_;
  std::byte* address_;
  mutable std::atomic<const FileContent*> pinned_{nullptr};
  mutable std::atomic<std::size_t> wasted_reads_{0};
  std::shared_ptr<const std::string> file_;
  std::string path_;
};

template <class Fetch>
std::shared_ptr<PendingBytes> PendingBytes::make(std::size_t size, Access access, Fetch fetch) {
  struct Fetched final : PendingBytes {
    Fetched(std::size_t all, Access how, Fetch&& given)
        : PendingBytes(all, how), function(std::move(given)) {}
    [[nodiscard]] FileContent fetch(std::size_t offset, std::size_t count) const override {
      return function(offset, count);
    }
    Fetch function;
  };
  return std::make_shared<Fetched>(size, access, std::move(fetch));
}

/// Content that stands for `source`. Its bytes are those of `preview`, which are the same but
/// unchecked. Without a preview they cannot be looked at.
FileContent pending_content(std::shared_ptr<PendingBytes> source, const FileContent& preview = {});

/// Content in memory as pending content, each read of which is a copy.
FileContent as_pending(const FileContent& content);

/// Whether it is pending content, or a part of some.
bool is_pending(const FileContent& content);

/// What a part of pending content stands for. It does not keep the preview in memory.
std::shared_ptr<PendingBytes> pending_bytes_of(const FileContent& part);

/// The checked bytes of pending content. Any other is itself.
FileContent read_now(const FileContent& content);

/// Aligned memory, unspecified until written.
FileContent allocate_content(std::size_t size);

FileContent copy_content(std::span<const std::byte> bytes);

/// The parts in a row.
std::shared_ptr<PendingBytes> joined(std::vector<std::shared_ptr<PendingBytes>> parts);

/// `source`, each read of which comes after `check()`, which may throw.
template <class Check>
std::shared_ptr<PendingBytes> checked_by(const std::shared_ptr<PendingBytes>& source, Check check) {
  return PendingBytes::make(
      source->size(), source->access(),
      [source, check = std::move(check)](std::size_t offset, std::size_t size) {
        check();
        return source->read(offset, size);
      });
}

/// How often this thread has found that the checksum of a tensor or of a zip member matches. By
/// this the command line learns whether a file had any, however it nests.
inline std::uint64_t& checksums_matched() noexcept {
  thread_local std::uint64_t count = 0;
  return count;
}

/// Carries the checksum of what came before, which starts as 0, over more bytes.
using ExtendChecksum = std::uint32_t (*)(std::uint32_t, std::span<const std::byte>);

/// `source`, of which no byte is given before all have matched the checksum. If they do not,
/// `damage` is thrown as a `DecodeError`.
std::shared_ptr<PendingBytes> with_checksum(std::shared_ptr<PendingBytes> source,
                                            ExtendChecksum extend, std::uint32_t expected,
                                            ErrorDetails damage);

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/core/os/pending_bytes.ipp"
#endif
