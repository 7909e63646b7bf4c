// positional_codec.hpp: the baseline of the C++ rows, as a contestant of `measure_codec`.
//
// It copies each field's bytes in order, and whatever is trivially copyable whole. It stores no
// names and no checksum, and checks nothing. It finds a struct's fields by cereal's `serialize`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace bench {

template <class T>
concept CopiedWhole = std::is_trivially_copyable_v<T>;

template <class T>
concept ContiguousAndCopiedWhole =
    requires(T& range) { range.data(); } && CopiedWhole<typename T::value_type>;

class PositionalWriter {
 public:
  template <class T>
  std::string_view write(const T& state) {
    at_ = buffer_.data();
    put(state);
    return {buffer_.data(), at_};
  }

  template <class... Fields>
  void operator()(const Fields&... fields) {
    (put(fields), ...);
  }

 private:
  template <class T>
  void put(const T& value) {
    if constexpr (requires { value.has_value(); }) {
      put(value.has_value());
      if (value) put(*value);
    } else if constexpr (CopiedWhole<T>) {
      copy(&value, sizeof value);
    } else if constexpr (requires { value.first; }) {
      (*this)(value.first, value.second);
    } else if constexpr (requires { value.size(); }) {
      put(static_cast<std::uint32_t>(value.size()));
      if constexpr (ContiguousAndCopiedWhole<T>) {
        if (!value.empty()) copy(value.data(), value.size() * sizeof value[0]);
      } else {
        for (const auto& element : value) put(element);
      }
    } else {
      serialize(*this, const_cast<T&>(value));
    }
  }

  void copy(const void* from, std::size_t size) {
    if (size > static_cast<std::size_t>(end_ - at_)) [[unlikely]]
      grow(size);
    std::memcpy(std::exchange(at_, at_ + size), from, size);
  }

  [[gnu::noinline]] void grow(std::size_t size) {
    const auto used = static_cast<std::size_t>(at_ - buffer_.data());
    buffer_.resize(2 * (used + size));
    at_ = buffer_.data() + used;
    end_ = buffer_.data() + buffer_.size();
  }

  std::vector<char> buffer_;
  char* at_ = nullptr;
  char* end_ = nullptr;
};

class PositionalReader {
 public:
  explicit PositionalReader(const char* at) : at_(at) {}

  template <class... Fields>
  void operator()(Fields&... fields) {
    (get(fields), ...);
  }

 private:
  template <class T>
  void get(T& value) {
    if constexpr (requires { value.has_value(); }) {
      if (take<bool>()) get(value.emplace());
    } else if constexpr (CopiedWhole<T>) {
      copy(&value, sizeof value);
    } else if constexpr (requires { typename T::mapped_type; }) {
      for (auto left = take<std::uint32_t>(); left != 0; --left) {
        get(value.try_emplace(value.end(), take<typename T::key_type>())->second);
      }
    } else if constexpr (requires { value.size(); }) {
      value.resize(take<std::uint32_t>());
      if constexpr (ContiguousAndCopiedWhole<T>) {
        if (!value.empty()) copy(value.data(), value.size() * sizeof value[0]);
      } else {
        for (auto& element : value) get(element);
      }
    } else {
      serialize(*this, value);
    }
  }

  template <class T>
  T take() {
    T value{};
    get(value);
    return value;
  }

  void copy(void* to, std::size_t size) { std::memcpy(to, std::exchange(at_, at_ + size), size); }

  const char* at_;
};

template <class T>
class PositionalCodec {
 public:
  explicit PositionalCodec(T state) : state_(std::move(state)) {}

  std::string_view encode() { return writer_.write(state_); }

  template <class Use>
  static void decode(std::string_view bytes, Use use) {
    T object;
    PositionalReader (&bytes.front())(object);
    use(object);
  }

  [[nodiscard]] bool matches(const T& object) const { return object == state_; }

 private:
  T state_;
  PositionalWriter writer_;
};

}  // namespace bench
