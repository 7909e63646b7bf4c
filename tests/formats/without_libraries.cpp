// without_libraries.cpp: a build with none of the formats' libraries works, and names each one.
#define STATEKIT_HAS_JSON 0
#define STATEKIT_HAS_MINIZIP 0
#define STATEKIT_HAS_PROTOZERO 0

#include <exception>
#include <iostream>
#include <string>
#include <string_view>

#include "statekit/formats.hpp"
#include "support/temp_dir.hpp"

namespace {

namespace sk = statekit;
using namespace std::string_view_literals;  // NOLINT(*-using-namespace)

template <class Wanted>
bool names(std::string_view package, sk::detail::Action action) {
  try {
    action();
  } catch (const Wanted& error) {
    std::cout << error.what() << '\n';
    return std::string_view(error.what()).find(package) != std::string_view::npos;
  }
  return false;
}

bool all_is_well() {
  const sk::testing::TempDir dir;
  const sk::Value state = sk::Value::dict({{"w", sk::Tensor::from<float>({1, 2})}});
  const auto is_missing = [&](const char* name, std::string_view start, const char* package) {
    sk::testing::write_whole(dir / name, start);
    return names<sk::DecodeError>(package, [&] { sk::formats::load(dir / name); }) &&
           names<sk::EncodeError>(package, [&] { sk::formats::save(dir / name, state); });
  };
  sk::formats::save(dir / "m.pkl", state);
  sk::formats::save(dir / "own.json", 3);
  sk::testing::write_whole(dir / "c.json", "{}");
  return sk::formats::load(dir / "m.pkl") == state && sk::load<int>(dir / "own.json") == 3 &&
         names<sk::DecodeError>("nlohmann-json3-dev", [&] { sk::formats::load(dir / "c.json"); }) &&
         is_missing("m.safetensors", "\2\0\0\0\0\0\0\0{}"sv, "nlohmann-json3-dev") &&
         is_missing("m.index.json", "{}", "nlohmann-json3-dev") &&
         is_missing("m.pt", "PK\3\4", "install zlib1g-dev") &&
         is_missing("m.npz", "PK\3\4", "-DSTATEKIT_HAS_MINIZIP=1 -lz") &&
         is_missing("m.meta", "\n\2\x10\2", "libprotozero-dev");
}

}  // namespace

// Names that ordinary programs declare, which no header of ours may take.
enum Taken : char { DT_UNKNOWN, DIR, abi };  // NOLINT

int main() {
  try {
    return all_is_well() ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
