"""One S3 server for the session, and a folder in it for each test."""

import os
import shutil
import uuid

import pytest

pytest.register_assert_rewrite("dcp_helpers")

BUCKET = "tests"


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    s3fs = pytest.importorskip("s3fs")
    from s3_server import HOST, S3Server, find_program

    if (program := find_program()) is None:
        pytest.skip("needs SeaweedFS, which ./dev interop installs if it finds micromamba")
    folder = tmp_path_factory.mktemp("s3")
    server = S3Server(program, folder)
    try:
        with pytest.MonkeyPatch.context() as patch:
            for name in list(os.environ):
                if name.startswith(("AWS_", "FSSPEC_")) or name.lower().endswith("_proxy"):
                    patch.delenv(name)
            for name, value in server.client_environment().items():
                patch.setenv(name, value)
            patch.setenv("FSSPEC_CONFIG_DIR", str(folder / "no-settings"))
            patch.delitem(pytest.importorskip("fsspec.config").conf, "s3", raising=False)
            server.wait_until_ready()
            s3fs.S3FileSystem(**server.options).mkdir(BUCKET)
            assert server.addresses() == {HOST}
            yield server
            assert server.addresses() == {HOST}
    finally:
        server.stop()
        shutil.rmtree(folder)


@pytest.fixture
def bucket(s3_server):
    """A folder in S3. Its `system` keeps no listings, and so sees the store as it is."""
    import s3fs
    from stores import Store

    system = s3fs.S3FileSystem(**s3_server.options, use_listings_cache=False)
    return Store(f"s3://{BUCKET}/{uuid.uuid4().hex}", dict(s3_server.options), system)


@pytest.fixture(params=["s3", "memory", "disk"])
def store(request, tmp_path):
    """A folder in each kind of store."""
    from stores import Store

    return Store.of(request.param, request, tmp_path)
