// numpy_test.cpp: npy files, and NumPy's unusual arrays.
#include <cstdint>
#include <string>
#include <utility>

#include "formats/pickle_support.hpp"
#include "statekit/formats/libraries.hpp"
#include "statekit/formats/npy.hpp"
#include "statekit/formats/pickle.hpp"
#if STATEKIT_HAS_MINIZIP
#include "statekit/formats/npz.hpp"
#endif

namespace {

using namespace statekit;
using namespace statekit::testing;
using formats::detail::read_npy;
using formats::detail::write_npy;
using Case = std::pair<std::string, std::string>;

std::string npy_of(const std::string& descr, const std::string& shape,
                   const std::string& data = "") {
  const std::string header =
      "{'descr': " + descr + ", 'fortran_order': False, 'shape': " + shape + "}";
  std::string bytes = std::string("\x93NUMPY\x01\0..", 10) + header + data;
  detail::store_raw(&bytes[8], static_cast<std::uint16_t>(header.size()));
  return bytes;
}

void check_unusual_arrays(const Value& arrays) {
  CHECK(arrays.at("fields") ==
        Value::record("numpy.record", {{"id", Tensor::from<std::uint8_t>({1, 4})},
                                       {"at", Tensor::from<float>({2, 3, 5, 6}, {2, 2})},
                                       {"name", Value::list({"a", "bc"})}}));
  CHECK(repr(arrays.at("strings")) == "[['a', '一b'], ['', 'd']]");
  CHECK(arrays.at("bytes") == Value::bytes("csr"));
  CHECK(repr(arrays.at("objects")) == "[[1, None], ['x', 2.5]]");
  CHECK(arrays.at("times") ==
        Value::record("numpy.datetime64",
                      {{"unit", "D"}, {"values", Tensor::from<std::int64_t>({2})}}));
  CHECK(arrays.at("long").at("dtype") == "<f16");
  CHECK(tensor_in(arrays.at("long").at("bytes")).shape() == Shape{2, 16});
}

TEST_CASE("Each npy version is read, big-endian and in Fortran order") {
  const std::string bytes =
      pickle_fixture(GENERATE("version1.npy", "version2.npy", "version3.npy"));
  CHECK(read_with(read_npy, bytes).content ==
        Tensor::from<std::int16_t>({0, 1, 2, 3, 4, 5}, {2, 3}));
  check_truncations(read_npy, bytes, 1);
}

TEST_CASE("Pickled arrays of fields, strings, objects and times become lists and records") {
  const Value arrays = formats::load_pickle(framework_file("pickles/arrays.pkl"));
  check_unusual_arrays(arrays);
  CHECK(arrays.at("half") == Tensor::from({bfloat16(1.5)}));
}

TEST_CASE("Old and odd npy headers are read") {
  const auto [bytes, expected] = GENERATE(values<Case>({
      {npy_of("'|S1'", "(2L,)", "ab"), "[b'a', b'b']"},
      {npy_of("'<U0'", "(2, 0)"), "[[], []]"},
      {npy_of("[(('title', u'\\xe9\\''), \"|S1\"), ('', '|V1'), ('in', [('x', 'S1')], (1,))]", "()",
              "a.b"),
       "numpy.record(é'=b'a', in=numpy.record(x=[b'b']))"},
      {npy_of("[('a', (('|S1', (3,)), (1,)), (2,))]", "()", "abcdef"),
       "numpy.record(a=[[[b'a', b'b', b'c']], [[b'd', b'e', b'f']]])"},
  }));
  CHECK(repr(read_with(read_npy, bytes).content) == expected);
}

TEST_CASE("Bad npy files are refused by their cause") {
  const auto [bytes, expected] = GENERATE(values<Case>({
      {"", "an empty file"},
      {std::string("\x93NUMPY\x04\0\0\0", 10), "found 4.0"},
      {npy_of("'<f4'", "(35184372088832,)"), "needs 140737488355328 bytes, found 0"},
      {npy_of("'<f4'", "(4611686018427387904, 4)"), "fewer than 2^63 bytes"},
      {npy_of("'<f4'", "(-1,)"), "expected a value in the npy header"},
      {npy_of("'<f4'", "(2)"), "a tuple for a shape"},
      {npy_of("'<f4'", "(), 'more': 1"), "expected descr, fortran_order and shape"},
      {npy_of("'<i3'", "()"), "expected a NumPy dtype, found '<i3'"},
      {npy_of("'<U1'", "()", "\xFF\xFF\xFF\xFF"), "a Unicode code point"},
      {npy_of("[('a', 'u1'), ('a', 'u1')]", "()", "ab"), "distinct field names"},
      {npy_of("'|S0'", "(1000000000000,)"), "raise limits.max_bytes"},
      {npy_of("'|S1'", "(1000000000000, 0)"), "raise limits.max_bytes"},
      {npy_of(repeated("[", 1000), "()"), "raise limits.max_depth"},
  }));
  CHECK_THAT(refusal_of(read_npy, bytes), ContainsSubstring(expected));
}

TEST_CASE("An npy file holds one tensor of a dtype that NumPy has") {
  const TempDir dir;
  const Tensor turned = grid_of_six().transpose(0, 1);
  formats::save_npy(dir / "a.npy", turned, {.durable = false});
  CHECK(read_whole(dir / "a.npy").size() == 128 + turned.nbytes());
  CHECK(formats::load_npy<Tensor>(dir / "a.npy") == turned);
  CHECK_THAT(write_refusal_of(write_npy, Value::list()),
             StartsWith("expected a tensor, found list"));
  CHECK_THAT(write_refusal_of(write_npy, Tensor::zeros({1}, DType::BFloat16)),
             StartsWith("expected a dtype that npy has, found BFloat16"));
}

#if STATEKIT_HAS_MINIZIP
using formats::detail::read_npz;
using formats::detail::write_npz;

TEST_CASE("An npz archive gives the same Values as a pickle, and is never misread") {
  const std::string bytes = pickle_fixture("arrays.npz");
  check_unusual_arrays(read_with(read_npz, bytes).content);
  check_unusual_arrays(formats::load_npz(framework_file("pickles/arrays.npz")));
  check_truncations(read_npz, bytes, 61);
  CHECK(count_misreads(read_npz, bytes, 300) == 0);

  std::string fewer = bytes;
  fewer[fewer.size() - 12] = fewer[fewer.size() - 14] = 5;
  CHECK_THAT(refusal_of(read_npz, fewer), StartsWith("expected 5 entries in the zip directory"));
}

TEST_CASE("Inflation is charged to the budget") {
  const std::string bytes = pickle_fixture("zeros.npz");
  CHECK(read_with(read_npz, bytes).content.at("zeros") == Tensor::zeros({1 << 21}, DType::UInt8));
  CHECK_THAT(refusal_of(read_npz, bytes, {.limits = {.max_bytes = 1 << 20}}),
             StartsWith("zeros: ") && EndsWith("raise limits.max_bytes"));
}

TEST_CASE("An npz archive holds a tree of tensors under dotted names") {
  const Value tree = Value::dict({{"é", Value::list({grid_of_six()})}});
  CHECK(read_with(read_npz, written_with(write_npz, tree)).content ==
        Value::dict({{"é.0", grid_of_six()}}));
  CHECK(read_with(read_npz, written_with(write_npz, Value::dict())).content == Value::dict());
  CHECK_THAT(write_refusal_of(write_npz, Value::dict({{"epoch", 3}})),
             StartsWith("epoch: expected a tensor, found int"));
}
#endif

}  // namespace
