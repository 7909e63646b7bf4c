// file_support.hpp: what the tests of reading and of writing files share.
#pragma once

#include <unistd.h>

#include <cstddef>
#include <cstdlib>
#include <string>
#include <system_error>

#include "statekit/core/error.hpp"

namespace statekit::testing {

/// Permissions do not bind root, so while this lives, a test run by root acts as another user.
class OrdinaryUser {
 public:
  static constexpr uid_t id = 65534;

  OrdinaryUser() {
    if (was_root_ && ::seteuid(id) != 0) throw std::system_error(errno, std::generic_category());
  }
  OrdinaryUser(const OrdinaryUser&) = delete;
  OrdinaryUser& operator=(const OrdinaryUser&) = delete;
  ~OrdinaryUser() {
    if (was_root_ && ::seteuid(0) != 0) std::abort();
  }

 private:
  bool was_root_ = ::geteuid() == 0;
};

/// Text that does not repeat, so that a part lost or out of place shows.
inline std::string numbered_text(std::size_t size) {
  std::string text;
  for (int number = 0; text.size() < size; ++number) text.append(std::to_string(number)) += ' ';
  text.resize(size);
  return text;
}

/// The code of the `IoError` that `action` throws, or no error.
template <class Action>
std::error_code code_of(Action action) {
  try {
    action();
  } catch (const IoError& error) {
    return error.code();
  }
  return {};
}

}  // namespace statekit::testing
