"""A file gets the format that its name says, or the save reports that it does not."""

import bz2
import gzip
import io
import lzma
import pickle

import pytest

import statekit

pytestmark = pytest.mark.filterwarnings("error::statekit.LossWarning")

STATE = {"step": 3}


class Remote(io.BytesIO):
    def __init__(self, path):
        super().__init__()
        self.path = path


def format_of(data):
    return statekit.load_document(io.BytesIO(data)).format


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("x.JSON", "json"),
        ("x.pth.tar", "torch"),
        ("X.PT.TAR", "torch"),
        ("x.state", "statekit"),
        ("json", "statekit"),
    ],
)
def test_the_suffix_chooses(tmp_path, name, expected):
    statekit.save(tmp_path / name, STATE)
    assert format_of((tmp_path / name).read_bytes()) == expected


@pytest.mark.parametrize("suffix", [".pkl.gz", ".yaml", ".GGUF", ".onnx", ".h5", ".tar", ".sk.zst"])
def test_a_format_that_cannot_be_written_is_a_loss(tmp_path, suffix):
    path = tmp_path / f"x{suffix}"
    with pytest.raises(statekit.EncodeError, match="statekit's own format"):
        statekit.save(path, STATE, strict=True)
    assert not path.exists()
    with pytest.warns(statekit.LossWarning, match=path.suffix.lower()):
        statekit.save(path, STATE)
    assert path.read_bytes() == statekit.dumps(STATE)
    statekit.save(path, STATE, format="statekit", strict=True)


@pytest.mark.parametrize("wrap", [lambda file: file, io.BufferedWriter])
def test_a_file_object_may_have_its_name_in_path(wrap):
    wrapped = wrap(file := Remote("bucket/m.safetensors"))
    statekit.save(wrapped, STATE)
    assert format_of(file.getvalue()) == "safetensors"


def test_such_a_name_never_stops_a_save():
    with pytest.warns(statekit.LossWarning, match=".ckpt"):
        statekit.save(file := Remote("bucket/last.ckpt"), STATE)
    assert format_of(file.getvalue()) == "statekit"


@pytest.mark.parametrize(("module", "suffix"), [(gzip, "gz"), (bz2, "bz2"), (lzma, "xz")])
def test_a_compressor_gets_what_the_rest_of_its_name_says(tmp_path, module, suffix):
    with module.open(tmp_path / f"x.pkl.{suffix}", "wb") as file:
        statekit.save(file, STATE)
    with module.open(remote := Remote(f"x.pkl.{suffix}"), "wb") as file:
        statekit.save(file, STATE)
    for data in (tmp_path / f"x.pkl.{suffix}").read_bytes(), remote.getvalue():
        assert pickle.loads(module.decompress(data)) == STATE
    with open(tmp_path / f"x.pkl.{suffix}", "wb") as file, pytest.warns(statekit.LossWarning):
        statekit.save(file, STATE)
