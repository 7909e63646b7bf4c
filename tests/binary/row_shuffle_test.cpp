// row_shuffle_test.cpp: rows are the same whatever the layout of their records in memory.
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <string>
#include <vector>

#include "binary/general_walk.hpp"
#include "support/cpu_levels.hpp"

namespace binary_test {
namespace {

template <class Number>
struct Padded {
  bool alive = false;
  Number number = 0;
  float mass = 0;
};

struct Origin {
  std::int16_t cell = 0;
};

/// Its fields are in another order than its members, one of which is not stored.
struct Sparse : Origin {
  std::array<Padded<std::int8_t>, 2> ends{};
  std::uint32_t cache = 77;
  double time = 0;
  std::int64_t counts[2]{};  // NOLINT(*-c-arrays)
};

#pragma pack(push, 1)
struct Tight {
  std::uint8_t flag = 0;
  std::int32_t number = 0;
  float mass = 0;
};
#pragma pack(pop)

}  // namespace
}  // namespace binary_test

template <>
struct statekit::describe<binary_test::Sparse> {
  using Sparse = binary_test::Sparse;
  using bases = statekit::bases<binary_test::Origin>;
  static constexpr auto fields =
      std::tuple{field("counts", &Sparse::counts), field("time", &Sparse::time),
                 field("ends", &Sparse::ends), skip(&Sparse::cache)};
};

namespace binary_test {
namespace {

/// Enough that their types are guessed, and that they are read in more than one block.
template <class Number>
constexpr std::size_t many = 70'000 / sizeof(Padded<Number>);

template <class T>
std::string quickly_written_alike(const T& state) {
  std::string message = text_of(sk::encode(state));
  REQUIRE(written_by<GeneralWriter>(state).starts_with(message));
  REQUIRE((text_of(sk::encode(sk::decode<T>(message))) == message));
  return message;
}

template <class Number>
void check_outliers() {
  using Limits = std::numeric_limits<Number>;
  for (const std::int64_t usual : {1, -1, 300, -300, 70'000}) {
    std::vector<Padded<Number>> rows(many<Number> / 2, {true, static_cast<Number>(usual), 0.5F});
    for (const std::int64_t outlier : std::initializer_list<std::int64_t>{
             127, 128, -129, 32'768, Limits::min(), static_cast<std::int64_t>(Limits::max())}) {
      CAPTURE(sizeof(Number), Limits::is_signed, usual, outlier);
      rows[rows.size() - 2].number = static_cast<Number>(outlier);
      quickly_written_alike(rows);
    }
  }
}

TEST_CASE("One integer that no sample has seen widens a column of padded rows") {
  check_outliers<std::int16_t>();
  check_outliers<std::uint32_t>();
  check_outliers<std::int64_t>();
}

TEST_CASE("An integer in padded rows that does not fit its member is refused") {
  const auto message_with = [](std::int64_t last) {
    std::vector<Padded<std::int64_t>> rows(many<std::int16_t>, {false, 5, 1});
    rows.back().number = last;
    return text_of(sk::encode(rows));
  };
  using Signed = std::vector<Padded<std::int16_t>>;
  using Unsigned = std::vector<Padded<std::uint32_t>>;
  for (const std::int64_t last : {-128, -32'768, 32'767, 32'768, 1 << 30}) {
    CAPTURE(last);
    const std::string message = message_with(last);
    CHECK(is_message(read_alike<Signed>(message)) == (last < 32'768));
    CHECK(is_message(read_alike<Unsigned>(message)) == (last >= 0));
  }
}

TEST_CASE("Padding and skipped members are neither written nor read, on any CPU") {
  std::vector<Sparse> rows(1'401);
  std::memset(static_cast<void*>(rows.data()), 0xA5, rows.size() * sizeof(Sparse));
  std::int16_t at = -700;
  for (Sparse& row : rows) {
    row.counts[0] = row.cell = 0;
    row.counts[1] = ++at;
    row.time = at % 2 == 0 ? -0.0 : std::bit_cast<double>(std::uint64_t{0x7FF0000000000001});
    for (auto& end : row.ends) {
      end.alive = at % 3 == 0;
      end.number = static_cast<std::int8_t>(at);
      end.mass = std::bit_cast<float>(0xFF800001U);
    }
  }
  const std::string general = written_by<GeneralWriter>(rows);
  sk::testing::at_each_cpu_level([&] {
    const std::string message = text_of(sk::encode(rows));
    REQUIRE(general.starts_with(message));
    const auto again = sk::decode<std::vector<Sparse>>(message);
    CHECK((text_of(sk::encode(again)) == message));
    CHECK((again.front().cache == 77 && again.back().cache == 77));
  });
}

TEST_CASE("Rows of any number end where their records do") {
  for (std::size_t count = 128; count < 134; ++count)
    quickly_written_alike(std::vector<Padded<std::int16_t>>(count, {true, -3, 2}));
}

TEST_CASE("The members of a packed struct are rows too") {
  std::vector<Tight> rows(4'000, {1, -1, 0.5F});
  CHECK(quickly_written_alike(rows)[24] == '\xDF');
  rows[3'001].number = 255;
  quickly_written_alike(rows);
}

#ifdef __x86_64__
TEST_CASE("A CPU that can permute bytes does so for padded rows") {
  using detail::RowPart, detail::RowShuffle;
  namespace wire = detail::wire;
  std::array parts{RowPart{wire::Record, 3}, RowPart{wire::False}, RowPart{0xD4}, RowPart{0xD8}};
  detail::lay_out(parts);
  using namespace detail::cpu;
  for (const auto way : {RowShuffle::Way::ToRows, RowShuffle::Way::ToRecords}) {
    CHECK(RowShuffle().plan(detail::map_of(Padded<std::int64_t>()), parts[0], way) ==
          has(WideVectors | WideShuffles | WideCarryless));
  }
}
#endif

}  // namespace
}  // namespace binary_test
