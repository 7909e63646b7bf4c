// pickle_test.cpp: pickles of every protocol, Paddle's files, and hand-made bad ones.
#include "statekit/formats/pickle.hpp"

#include <string>
#include <string_view>
#include <utility>

#include "formats/pickle_support.hpp"
#include "statekit/formats/pdparams.hpp"

namespace {

using namespace statekit;
using namespace statekit::testing;
using namespace std::string_literals;
using formats::detail::read_pickle;
using formats::detail::write_pickle;
using Case = std::pair<std::string, std::string>;

Value unpickle(std::string_view bytes) { return read_with(read_pickle, bytes).content; }

TEST_CASE("Every protocol gives the same tree") {
  const std::string bytes =
      pickle_fixture(detail::concat("protocol", GENERATE(range(0, 6)), ".pkl"));
  CHECK(formats::detail::looks_like_pickle(detail::bytes_of(bytes)));
  const Value tree = unpickle(bytes);
  CHECK(repr(tree.at("scalars")) ==
        "[None, True, 1, -70000, 18446744073709551616, -1267650600228229401496703205376, 0.1, "
        "-1e+300, (1+2j)]");
  CHECK(tree.at("text") == Value::list({"", "Résumé 一😀\n\\u", Value::bytes(""),
                                        Value::bytes("\0\xFF"s), Value::bytes("\x80")}));
  CHECK(repr(tree.at("containers")) == "[(), (1, 2), {1}, {2}, [3], slice(1, None, 2)]");
  CHECK(repr(tree.at("ordered")) == "{'b': 1, 'a': 2}");
  CHECK(repr(tree.at("counts")) == "{(1, 'x'): 2}");
  CHECK(tree.at("shared").at(0).same_ref(tree.at("shared").at(1)));
  CHECK(tree.at("fortran") == Tensor::from<int>({0, 1, 2, 3, 4, 5}, {2, 3}));
  CHECK(tree.at("numbers") == Value::list({0.5, -3, true, "hi"}));

  const Value again = unpickle(written_with(write_pickle, tree));
  CHECK(again == tree);
  CHECK(again.at("shared").at(0).same_ref(again.at("shared").at(1)));
  check_truncations(read_pickle, bytes, 7);
}

TEST_CASE("Rare and old instructions are followed") {
  const auto [bytes, expected] = GENERATE(values<Case>({
      {"(I00\nI01\nI0\nI1\nL42L\nF1\nF-1.5e+2\nF-inf\nt.",
       "(False, True, 0, 1, 42, 1.0, -150.0, -inf)"},
      {"(S'a\\n\\x41\\101\\''\nU\x01\xFFT\x01\0\0\0zl."s, "['a\\nAA\\'', b'\\xff', 'z']"},
      {"(I1\r\nI2\r\nl.", "[1, 2]"},
      {"(V\xE9\\u4e00\\\\u\nl.", "['é一\\\\\\\\u']"},
      {"(K\x01"
       "2(K\x02"
       "1K\x03"
       "0(0t.",
       "(1, 1)"},
      {"(K\x01p900\nK\x02p7\ng900\ng7\nt.", "(1, 2, 1, 2)"},
      {"(\x8B\x01\0\0\0\xFF\x8A\0\x8D\x01\0\0\0\0\0\0\0a\x8E\x01\0\0\0\0\0\0\0b\x98t."s,
       "(-1, 0, 'a', b'b')"},
      {"X\x03\0\0\0\xED\xA0\x80."s, "b'\\xed\\xa0\\x80'"},
      {"cos\nsystem\n(S'ls'\ntR.", "os.system(__args__=('ls',))"},
      {"cos\nsystem\n.", "os.system(__global__=True)"},
      {"(K\x01im\nC\n}Vx\nK\x02sb.", "m.C(__args__=(1,), x=2)"},
      {"(cm\nC\noK\x01"
       "aK\x02K\x03sK\x04"
       "b.",
       "m.C(__elements__=[1], __entries__={2: 3}, __state__=4)"},
      {"cm\nC\n)}Vk\nNs\x92N}Vslot\nNs\x86"
       "b.",
       "m.C(__kwargs__={'k': None}, slot=None)"},
      {"cm\nC\nK\x01\x85R}V__args__\nNsb.", "m.C(__args__=(1,), __state__={'__args__': None})"},
      {"c__builtin__\ngetattr\ncm\nA\nVB\n\x86R)R.", "m.A.B()"},
      {"\x82\x07)R.", "copyreg.extension_7()"},
      {"Pkey\n.", "statekit.PersistentId(id='key')"},
      {"ccollections\nOrderedDict\n]((Vk\nK\x01le\x85R.", "{'k': 1}"},
      {"cbuiltins\nset\n)RK\x01K\x02s.", "builtins.set(__entries__={1: 2})"},
      // Objects that differ only by identity stay apart.
      {"(cm\nC\n)RK\x01"
       "cm\nC\n)RK\x02"
       "d.",
       "[(m.C(), 1), (m.C(), 2)]"},
      {"(cm\nC\n}\x85R\x91.", "[m.C(__args__=({},))]"},
      {"]p0\ncm\nC\n)R}Vowner\ng0\nsba.", "[m.C(owner=statekit.Cycle())]"},
  }));
  CAPTURE(bytes);
  CHECK(repr(unpickle(bytes)) == expected);
}

/// Each of 60 levels holds the one below it twice.
std::string doubling(std::string_view make_pair) {
  return "Np0\n" + repeated(detail::concat("0(g0\ng0\n", make_pair, "p0\n"), 60);
}

TEST_CASE("Bad pickles are refused by their cause") {
  const std::string dtype = "cnumpy\ndtype\nVf4\n\x85R(K\x03V<\nNNNI-1\nI-1\nI0\ntb";
  const std::string array = "cnumpy.core.multiarray\n_reconstruct\n(NNNtR(K\x01";
  const auto [bytes, expected] = GENERATE_COPY(values<Case>({
      {"", "an empty file"},
      {"version https://git-lfs.github.com/spec/v1\n", "a Git LFS pointer"},
      {"\x80\x06N.", "protocol up to 5, found 6"},
      {"\x80\x02\xFF", "expected a pickle instruction, found '\\xff' (offset 2)"},
      {"\x80\x04\x8E\0\0\0\0\0\x20\0\0"s, "needs 35184372088832 more bytes, 0 remain"},
      {"\x80\x05\x97.", "out-of-band buffer"},
      {"\x78\x9C\x01", "joblib"},
      {"cjoblib.numpy_pickle\nNumpyArrayWrapper\n)RNb.", "one of joblib's arrays"},
      {"h\x05.", "a reference to an earlier value"},
      {"N(\x85.", "lacks a value"},
      {"Nt.", "lacks the MARK"},
      {"](Na.", "lacks an object to add to"},
      {"}(Nu.", "a key without one"},
      {"}Na.", "found a dict"},
      {"cm\nC\nNR.", "expected a tuple of arguments, found None"},
      {"X\x01\0\0\0\xFF."s, "expected UTF-8"},
      {"F1,5\n.", "expected a float"},
      {"S'a\\x4'\n.", "hexadecimal"},
      {"}p0\nVself\ng0\ns.", "self: expected a tree or a graph without cycles"},
      {"cm\nC\n]p0\ng0\na\x85R.", "contains itself"},
      {array + "K\x02\x85" + dtype + "\x89U\x04....tb.", "needs 8 bytes, found 4"},
      {array + "(I4611686018427387904\nI4\nt" + dtype + "\x89U\0tb."s, "fewer than 2^63 bytes"},
      {array + "(I1000000000\nI0\nt" + dtype + "\x89]tb.", "raise limits.max_bytes"},
      {"N" + repeated("\x85", 257) + ".", "raise limits.max_depth"},
      {"N" + repeated("\x85", 200) + "2" + repeated("\x85", 56) + "\x86.",
       "raise limits.max_depth"},
      {repeated("ctorch._utils\n_rebuild_parameter\n(", 300) + "N" + repeated("NNtR", 300) + ".",
       "raise limits.max_depth"},
      {doubling("t") + ".", "raise limits.max_bytes"},
      {"(" + doubling("l") + "Nd.", "raise limits.max_bytes"},
      {"}p0\n" + repeated("0(Va\ncm\nC\n)Rg0\nbVb\ncm\nC\n)Rg0\nbdp0\n", 60) + ".",
       "raise limits.max_bytes"},
      {"L" + repeated("9", 1'000'000) + "L\n.", "raise limits.max_bytes"},
  }));
  CAPTURE(bytes.substr(0, 60));
  CHECK_THAT(refusal_of(read_pickle, bytes), ContainsSubstring(expected));
}

TEST_CASE("What is within the limits loads") {
  CHECK(unpickle("N" + repeated("\x85", 256) + ".").kind() == Kind::Tuple);
  const Value lists = unpickle(doubling("l") + ".");
  CHECK(lists.at(0).same_ref(lists.at(1)));
  const Value holders = unpickle(
      "]\x85"
      "2\x86.");
  CHECK(holders.at(0).same_ref(holders.at(1)));
  CHECK(read_with(read_pickle, "N.\n").metadata.size() == 0);
  CHECK(read_with(read_pickle, "N.K\x01.").metadata.at("unread_bytes") == 3);
}

TEST_CASE("Text is not taken for a pickle") {
  for (const std::string_view text :
       {"", ".", "Not Found.", "N.B. this is text.", "Invalid token."}) {
    CAPTURE(text);
    CHECK_FALSE(formats::detail::looks_like_pickle(detail::bytes_of(text)));
  }
}

TEST_CASE("Arrays with equal bytes do not share them") {
  const std::string array = "cnumpy.core.numeric\n_frombuffer\n(g0\ng1\nM\0\x01\x85VC\ntR"s;
  const Value pair = unpickle("B\0\x01\0\0"s + repeated("x", 256) + "p0\n" +
                              "cnumpy\ndtype\nVu1\n\x85Rp1\n(K\x03V|\nNNNI-1\nI-1\nI0\ntb" + array +
                              array + "\x86.");
  CHECK_FALSE(tensor_in(pair.at(0)).shares_storage(tensor_in(pair.at(1))));
}

TEST_CASE("A torch tensor in a plain pickle is read") {
  CHECK(unpickle(pickle_fixture("tensor.pkl")).at("w") == Tensor::from<float>({2, 3, 4, 5}));
}

TEST_CASE("Paddle's files lose their helper keys") {
  const Tensor half = Tensor::from({bfloat16(1.5)});
  const formats::Document state = read_with(read_pickle, pickle_fixture("state.pdparams"));
  CHECK(state.content == Value::dict({{"half", half}, {"big", grid_of_six()}}));
  CHECK(repr(state.metadata) == "{'StructuredToParameterName@@': {'half': 'w_0'}}");
  CHECK(formats::load_pdparams(framework_file("pickles/nested.pdparams")) ==
        Value::dict({{"w", half}, {"dense", half}}));

  std::string damaged = pickle_fixture("state.pdparams");
  damaged.replace(damaged.rfind("K\x02K\x03"), 4, "K\x02K\x04");
  CHECK_THAT(refusal_of(read_pickle, damaged),
             StartsWith("big: expected pieces that make the shape"));

  const std::string plain = written_with(write_pickle, Tensor::from<std::uint16_t>({0x3FC0}));
  CHECK(tensor_in(unpickle(plain)).dtype() == DType::UInt16);
  CHECK(read_with(formats::detail::read_pdparams, plain).content == half);
}

TEST_CASE("Tensors of every dtype and layout are pickled") {
  const Tensor large = Tensor::zeros({2000}, DType::Float64);
  Value state =
      Value::dict({{"turned", grid_of_six().transpose(0, 1)}, {"a", large}, {"b", large}});
  for (std::size_t index = 0; index < detail::dtype_count; ++index) {
    state.set(index, Tensor::zeros({index % 3}, static_cast<DType>(index)));
  }
  const TempDir dir;
  formats::save_pickle(dir / "a.pkl", state, {.durable = false});
  const detail::FileContent file = detail::read_file(dir / "a.pkl", false);
  const Value again = read_pickle(file, {}).content;
  CHECK(again == state);
  CHECK(again.at("a").same_ref(again.at("b")));
  CHECK(detail::storage_of(tensor_in(again.at("a")))->owner == file.owner);
}

TEST_CASE("The pickle writer names no class, and refuses what Python would lose") {
  const Value record = Value::record("os.system", {{"mode", Value::enum_member("Mode", "Fast")}});
  CHECK(repr(unpickle(written_with(write_pickle, record))) == "{'mode': 'Fast'}");
  const Value frozen = Value::dict({{Value::list({1, Value::set_of({2})}), Value::ellipsis()}});
  CHECK(repr(unpickle(written_with(write_pickle, frozen))) == "{(1, {2}): Ellipsis}");

  const auto refusal = [](const Value& inner) {
    return write_refusal_of(write_pickle, Value::dict({{"at", inner}}));
  };
  CHECK(refusal(Value::dict({{1, 0}, {true, 0}})) ==
        "at: expected keys that differ in Python, found 1 and True");
  CHECK_THAT(refusal(Value::set_of({Value::tuple({0}), Value::tuple({-0.0})})),
             StartsWith("at: expected keys that differ"));
  CHECK_THAT(refusal(Value::dict({{record, 0}})),
             StartsWith("at: expected a key that Python can hash"));
  CHECK_THAT(refusal(Tensor()), StartsWith("at: expected a tensor with data"));
}

}  // namespace
