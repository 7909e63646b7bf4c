"""C++ errors, as Python sees them."""

import errno
import os
import pickle

import pytest
import tensor_probe

import statekit

MESSAGE = "run.sk: a[1].b: bad (offset 7); why"


def raised(function, *args):
    with pytest.raises(statekit.Error) as caught:
        function(*args)
    return caught.value


def with_its_pickles(error):
    protocols = range(pickle.HIGHEST_PROTOCOL + 1)
    return [error, *(pickle.loads(pickle.dumps(error, protocol)) for protocol in protocols)]


@pytest.mark.parametrize(
    ("name", "builtin"),
    [
        ("Error", Exception),
        ("DecodeError", ValueError),
        ("EncodeError", ValueError),
        ("ConversionError", TypeError),
        ("NotFoundError", KeyError),
        ("IoError", OSError),
    ],
)
def test_each_error_keeps_its_class_and_parts(name, builtin):
    for error in with_its_pickles(raised(tensor_probe.fail, name)):
        assert type(error) is getattr(statekit, name)
        assert isinstance(error, builtin)
        assert (str(error), error.path, error.offset) == (MESSAGE, "a[1].b", 7)


def test_a_modules_own_class_comes_first_if_it_is_local_and_registered_later():
    with pytest.raises(tensor_probe.Overheated, match="bad"):
        tensor_probe.fail("Overheated")


def test_a_misfit_is_both_errors():
    for error in with_its_pickles(raised(tensor_probe.fail, "MisfitError")):
        assert isinstance(error, statekit.DecodeError)
        assert isinstance(error, statekit.ConversionError)
        assert str(error) == MESSAGE


@pytest.mark.parametrize(
    ("number", "builtin"),
    [
        (errno.ENOENT, FileNotFoundError),
        (errno.EACCES, PermissionError),
        (errno.EISDIR, IsADirectoryError),
        (errno.EAGAIN, BlockingIOError),
        (errno.ENOSPC, OSError),
    ],
)
def test_an_io_error_is_the_builtin_for_its_errno(number, builtin):
    for error in with_its_pickles(raised(tensor_probe.fail_io, number, "run.sk")):
        assert isinstance(error, builtin)
        assert isinstance(error, statekit.IoError)
        assert (error.errno, error.filename) == (number, "run.sk")
        assert error.strerror == os.strerror(number)
        assert str(error) == "run.sk: cannot open"


def test_text_that_is_not_utf8_still_raises_the_error():
    assert raised(tensor_probe.fail_io, errno.ENOENT, b"\xff").filename == os.fsdecode(b"\xff")
    assert str(raised(tensor_probe.fail_plainly, b"a\xff")) == "a\\xff"


def test_the_parts_have_defaults():
    for error in raised(tensor_probe.fail_plainly, "x"), statekit.NotFoundError("x"):
        assert (str(error), error.path, error.offset) == ("x", "", None)
