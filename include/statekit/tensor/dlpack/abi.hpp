// abi.hpp: the binary interface of DLPack 1, under names that cannot clash with dlpack.h.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "statekit/tensor/dtype.hpp"

namespace statekit::detail::dlpack {

inline constexpr std::uint32_t major_version = 1;
inline constexpr std::uint32_t minor_version = 1;  // The first with the 8-bit floats.

inline constexpr std::uint64_t flag_read_only = 1;
inline constexpr std::uint64_t flag_copied = 2;

/// The kinds of device that need telling apart. Any other number is some other device.
inline constexpr std::int32_t cpu = 1;
inline constexpr std::int32_t cuda = 2;
inline constexpr std::int32_t cuda_host = 3;
inline constexpr std::int32_t rocm = 10;
inline constexpr std::int32_t rocm_host = 11;
inline constexpr std::int32_t cuda_managed = 13;
inline constexpr std::int32_t one_api = 14;

constexpr bool is_host(std::int32_t device) {
  return device == cpu || device == cuda_host || device == rocm_host;
}

/// Whether `View::data` is an address there, rather than a handle that no offset may be added to.
constexpr bool has_addresses(std::int32_t device) {
  return is_host(device) || device == cuda || device == rocm || device == cuda_managed ||
         device == one_api;
}

struct ElementType {
  std::uint8_t code;
  std::uint8_t bits;
  std::uint16_t lanes;

  friend constexpr bool operator==(ElementType, ElementType) = default;
};

struct Place {
  std::int32_t device_type;
  std::int32_t device_id;
};

// The members are named as in dlpack.h, so that one template serves its structs and these.
struct View {
  void* data;
  Place device;
  std::int32_t ndim;
  ElementType dtype;
  std::int64_t* shape;    ///< May be null at rank 0.
  std::int64_t* strides;  ///< In elements; null for C order.
  std::uint64_t byte_offset;
};

/// What is exchanged before version 1.
struct Unversioned {
  View dl_tensor;
  void* manager_ctx;
  void (*deleter)(Unversioned*);
};

/// Under another major version, only the members up to `deleter` mean the same.
struct Versioned {
  struct {
    std::uint32_t major;
    std::uint32_t minor;
  } version;
  void* manager_ctx;
  void (*deleter)(Versioned*);
  std::uint64_t flags;
  View dl_tensor;
};

/// `DLManagedTensor`, `DLManagedTensorVersioned`, or one of the two above.
template <class T>
concept ManagedTensor = sizeof(T::dl_tensor) == sizeof(View) && requires(T& managed) {
  managed.dl_tensor.byte_offset;
  managed.manager_ctx = nullptr;
  managed.deleter(&managed);
};

template <class T>
concept HasVersion = requires(T& managed) { managed.version.major; };

static_assert(sizeof(View) == 48 && sizeof(Unversioned) == 64 && sizeof(Versioned) == 80);

constexpr std::uint8_t type_code(DType dtype) {
  // clang-format off
  switch (dtype) {
    case DType::BFloat16: return 4;
    case DType::Float8E4M3FN: return 10;
    case DType::Float8E4M3FNUZ: return 11;
    case DType::Float8E5M2: return 12;
    case DType::Float8E5M2FNUZ: return 13;
    case DType::Float8E8M0FNU: return 14;
    default: break;
  }
  switch (dtype_info(dtype).kind) {
    case NumberKind::Signed: return 0;
    case NumberKind::Unsigned: return 1;
    case NumberKind::Float: return 2;
    case NumberKind::Complex: return 5;
    case NumberKind::Bool: break;
  }
  // clang-format on
  return 6;
}

constexpr ElementType element_type(DType dtype) {
  return {type_code(dtype), static_cast<std::uint8_t>(8 * item_size(dtype)), 1};
}

constexpr std::optional<DType> find_dtype(ElementType type) {
  for (std::size_t index = 0; index < dtype_count; ++index) {
    if (element_type(static_cast<DType>(index)) == type) return static_cast<DType>(index);
  }
  return std::nullopt;
}

}  // namespace statekit::detail::dlpack
