// pickle_fidelity_test.cpp: what pickles and torch files keep, and what their audits report.
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "formats/pickle_support.hpp"
#include "statekit/formats/pickle.hpp"
#include "statekit/formats/torch.hpp"

namespace {

using namespace statekit;
using namespace statekit::testing;
using namespace std::string_literals;
using detail::with_note;
using Lines = std::vector<std::string>;

struct Format {
  formats::detail::ReadFormat read;
  formats::detail::WriteFormat write;
  formats::detail::AuditFormat audit;

  [[nodiscard]] Value again(const Value& state) const {
    return read_with(read, written_with(write, state)).content;
  }

  [[nodiscard]] Lines losses(const Value& state) const {
    Lines lines;
    const detail::LossHandler handler = [&](const std::vector<SaveLoss>& found) {
      for (const SaveLoss& loss : found) lines.push_back(loss.path + ": " + loss.change);
    };
    detail::Losses losses(false, handler);
    formats::detail::report_losses(state, audit, losses);
    return lines;
  }
};

const Format pkl{formats::detail::read_pickle, formats::detail::write_pickle,
                 formats::detail::audit_pickle};
const Format pt{formats::detail::read_torch, formats::detail::write_torch,
                formats::detail::audit_torch};

Value call_of(std::string_view name, const std::vector<Value>& arguments) {
  return Value::record(name, {{"__args__", Value::tuple(arguments)}});
}

TEST_CASE("A dict keeps its class and its attributes") {
  const Format format = GENERATE(pkl, pt);
  const Value linear = formats::load_torch(framework_file("pickles/linear.pt"));
  const Value counter =
      with_note(Value::dict({{3, 1}}), Value::dict({{"class", "collections.Counter"}}));
  const Value state = Value::list({linear, Value::ref(counter)});
  CHECK(format.losses(state).empty());
  const Value again = format.again(state);
  CHECK(again == state);
  CHECK(*detail::find_in_note(again.at(0), "class") == "collections.OrderedDict");
  CHECK(repr(*detail::find_in_note(again.at(0), "attributes")) ==
        "{'_metadata': {'': {'version': 1}}}");
  CHECK(*detail::find_in_note(again.at(1), "class") == "collections.Counter");
}

TEST_CASE("What the writers change is reported at its path") {
  const Format format = GENERATE(pkl, pt);
  const Value extra = Value::dict({{"attributes", Value::dict({{"ema", 1}})}});
  const Value number = Value::ref(7);
  const Value state = Value::dict({
      {"run", with_note(Value::record("Run", {{"up", Value::record("statekit.Cycle")}}), extra)},
      {"mode", Value::enum_member("Mode", "Fast")},
      {"phase", with_note(Value::enum_member("Phase", "WARMUP"),
                          Value::dict({{"value", 0}, {"is_value", true}}))},
      {"dtype", DType::Float16},
      {"noted", with_note(Value::dict(), extra)},
      {"keys", Value::set_of({Value::list({1})})},
      {"shared", Value::list({number, number})},
  });
  const Value again = format.again(state);
  CHECK(repr(*detail::find_in_note(again.at("run"), "attributes")) == "{'ema': 1}");
  CHECK(repr(again) ==
        "{'run': {'up': {}}, 'mode': 'Fast', 'phase': 0, 'dtype': DType.Float16, "
        "'noted': {}, 'keys': {(1,)}, 'shared': [7, 7]}");
  CHECK(format.losses(state) ==
        Lines{"run: a record of type Run becomes a dict",
              "run.up: a link that closed a cycle (statekit.Cycle) becomes an empty dict",
              "mode: a member of Mode becomes its name",
              "phase: a member of Phase becomes its value", "noted.ema: an attribute is left out",
              "keys[0]: a list in a key becomes a tuple",
              "shared[1]: a shared int becomes a copy"});
  CHECK(pkl.losses(DType::BFloat16) == Lines{": a member of DType becomes its name"});
  CHECK(pt.losses(DType::BFloat16).empty());
}

TEST_CASE("A strict save is refused before the file is made") {
  const TempDir dir;
  const Value record = Value::record("Run");
  CHECK_THROWS_AS(formats::save_pickle(dir / "a", record, {.strict = true}), EncodeError);
  CHECK_THROWS_AS(formats::save_torch(dir / "a", record, {.strict = true}), EncodeError);
  CHECK_FALSE(std::filesystem::exists(dir / "a"));
}

TEST_CASE("Ties that are cut are reported") {
  const Tensor grid = grid_of_six();
  const std::string cut = ": tensors that share memory become separate";
  const Value row = Value::list({grid, grid.slice(0, 1, 2)});
  CHECK(pkl.losses(row) == Lines{"[0]" + cut, "[1]" + cut});
  CHECK(pt.losses(row).empty());
  CHECK(pt.losses(Value::list({grid, grid.view({6}, {-1}, 5)})) == Lines{"[0]" + cut, "[1]" + cut});
  CHECK(pkl.losses(Value::list({grid, grid})).empty());
  CHECK(pkl.losses(Value::list({grid.slice(0, 0, 1), grid.slice(0, 1, 2)})).empty());
  CHECK(pkl.losses(grid.view({4, 2}, {0, 1}, 0)) ==
        Lines{": elements that share memory become separate"});
}

TEST_CASE("A layout from torch is stored, and still loads in C order") {
  const Tensor turned = detail::with_torch_strides(grid_of_six(), {1, 2});
  const Value state = Value::list({turned, turned});
  CHECK(pt.losses(state).empty());
  const Value again = pt.again(state);
  const Tensor first = tensor_in(again.at(0));
  CHECK(first == turned);
  CHECK(first.is_contiguous());
  CHECK(*detail::torch_strides_of(first) == Shape{1, 2});
  CHECK(detail::first_element(first) == detail::first_element(tensor_in(again.at(1))));

  CHECK(pkl.losses(turned) == Lines{": a tensor loses its layout"});
  const Value overlapped = Value::list({turned, turned.slice(0, 0, 1)});
  CHECK(pt.losses(overlapped) == Lines{"[0]: a tensor loses its layout"});
  CHECK(pt.again(overlapped) == overlapped);
}

TEST_CASE("Long text that recurs is stored once, and loads as one ref") {
  const Format format = GENERATE(pkl, pt);
  const std::string content(4000, 'x');
  const Value text = Value::ref(GENERATE_REF(Value(content), Value::bytes(content)));
  const Value rows = Value::list(std::vector(1000, Value::tuple({text})));
  CHECK(format.losses(rows).empty());
  const std::string bytes = written_with(format.write, rows);
  CHECK(bytes.size() < 12'000);
  const Value again = read_with(format.read, bytes, {.limits = {.max_bytes = 500'000}}).content;
  CHECK(again == rows);
  CHECK(again.at(0).at(0).same_ref(again.at(999).at(0)));
}

TEST_CASE("A pickle is never taken for another format") {
  const Tensor half = Tensor::from<std::uint16_t>({1});
  const Value state = GENERATE_REF(
      Value::dict({{"StructuredToParameterName@@", Value::dict()}, {"w", half}}),
      Value::dict({{"UnpackBigParamInfor@@", 1}}), Value("\0{"s),
      Value::int_from_bytes(detail::bytes_of("\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19")));
  CHECK(formats::detail::looks_like_pickle(detail::bytes_of(written_with(pkl.write, state))));
  CHECK(pkl.again(state) == state);
}

TEST_CASE("A well-known record is written back only if it has its type's shape") {
  const Format format = GENERATE(pkl, pt);
  const Value day = call_of("datetime.date", {Value::bytes("\x07\xE4\x01\x02")});
  const Value good = Value::dict({
      {day, call_of("pathlib._local.PosixPath", {"/", "data"})},
      {"args",
       Value::record("argparse.Namespace", {{"price", call_of("decimal.Decimal", {"-1.5E+3"})}})},
      {"dtype", Value::record("torch.qint8", {{"__global__", true}})},
      {"names", Value::record("numpy.str_array", {{"dtype", "<U2"},
                                                  {"shape", Value::tuple({2, 1})},
                                                  {"values", Value::list({"é😀", ""})}})},
  });
  CHECK(format.losses(good).empty());
  CHECK(format.again(good) == good);

  const Value grid = grid_of_six();
  for (const Value& bad : {
           call_of("os.system", {"ls"}),
           call_of("pathlib.PosixPath.unlink", {"a"}),
           call_of("pathlib.PosixPath", {1}),
           call_of("datetime.date", {Value::bytes("\x07\xE4\x0D\x02")}),
           call_of("datetime.time", {Value::bytes("\0\0\0\0\0\0"s), call_of("pytz._UTC", {})}),
           call_of("decimal.Decimal", {"1e"}),
           call_of("builtins.range", {0, 1, 0}),
           call_of("argparse.Namespace", {1}),
           Value::record("uuid.UUID", {{"int", -1}}),
           Value::record("torch.load", {{"__global__", true}}),
           Value::record("torch.raw_tensor", {{"dtype", "torch.load"}, {"bits", grid}}),
           Value::record("torch.sparse_coo",
                         {{"indices", 1}, {"values", grid}, {"shape", Value::tuple({2})}}),
           Value::record("numpy.datetime64",
                         {{"unit", "eon"}, {"values", Tensor::from<std::int64_t>({1})}}),
           Value::record("numpy.str_array", {{"dtype", "|S2000000000"},
                                             {"shape", Value::tuple()},
                                             {"values", Value::list({Value::bytes("")})}}),
       }) {
    CAPTURE(repr(bad));
    CHECK(format.again(bad).kind() == Kind::Dict);
    CHECK_FALSE(format.losses(bad).empty());
  }
}

TEST_CASE("A pickle that default limits would refuse is reported") {
  const Format format = GENERATE(pkl, pt);
  Value doubled = Value::ref(std::string(200, 'x'));
  Value lists = Value::ref(Value::list());
  for (int level = 0; level < 30; ++level) {
    doubled = Value::ref(Value::tuple({doubled, doubled}));
    lists = Value::ref(Value::list({lists, lists}));
  }
  CHECK_THAT(format.losses(doubled).back(), ContainsSubstring("limits.max_bytes"));
  CHECK_THROWS_AS(format.again(doubled), DecodeError);
  CHECK(format.losses(lists).empty());
}

TEST_CASE("A broadcast tensor in a torch file loads, or is reported") {
  const Tensor mask = grid_of_six().view({16, 12, 1024, 1024}, {0, 0, 0, 0}, 0);
  CHECK(pt.losses(mask).empty());
  CHECK(tensor_in(pt.again(mask)).shape() == mask.shape());
  const Value vast = Value::list({mask.view({1 << 20, 1 << 20}, {0, 0}, 0)});
  CHECK(pt.losses(vast) == Lines{"[0]: "s + detail::past_default_budget});
  CHECK_THROWS_AS(pt.again(vast), DecodeError);
}

}  // namespace
