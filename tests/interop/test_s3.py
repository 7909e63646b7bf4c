import numpy as np

import statekit
from statekit._remote import locate, put


def test_a_folder_is_listed_and_its_files_are_replaced_and_removed(s3):
    folder = locate(s3.url, s3.options)
    assert folder.entries() == {}
    put(folder / "a", b"one")
    statekit.save(folder / "b.sk", {"w": np.arange(3 << 20)})
    assert (
        statekit.load(f"{s3.url}/b.sk", "numpy", storage_options=s3.options)["w"][-1]
        == (3 << 20) - 1
    )
    assert sorted(folder.entries()) == ["a", "b.sk"]
    (folder / "a").remove()
    assert sorted(folder.entries()) == ["b.sk"]
    statekit.save("memory://a/b.sk", [1])
    assert statekit.load("memory://a/b.sk") == [1]
    assert list(locate("memory://a").entries()) == ["b.sk"]
