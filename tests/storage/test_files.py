"""A bad file is refused with its name and the cause, and a failed write loses nothing."""

import errno
import json
import os
import subprocess
import sys
import tracemalloc
import zipfile

import numpy as np
import pytest

import gramian
from gramian.storage import StorageError, archive

CONTENT = {"certificate": gramian.Certificate("gap", 0.0, 1.0), "values": np.arange(5.0)}


@pytest.fixture
def path(tmp_path):
    gramian.save(CONTENT, tmp_path / "my.gramian")
    return tmp_path / "my.gramian"


def rewrite(path, compression=zipfile.ZIP_STORED, **changes):
    with zipfile.ZipFile(path) as old:
        members = {name: old.read(name) for name in old.namelist()}
    members["model.json"] = json.dumps(json.loads(members["model.json"]) | changes)
    with zipfile.ZipFile(path, "w", compression) as new:
        for name, content in members.items():
            new.writestr(name, content)


def layout(**changes):
    return {"arrays": [{"dtype": "<f8", "shape": [5], "order": "C"} | changes]}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"version": 2}, "format 2.*Upgrade"),
        ({"format": "other"}, "not a gramian model"),
        ({"model": {"object": ["os:system", {}]}}, "'os:system', which this release does not know"),
        ({"model": {"class": "builtins:eval"}}, "does not know"),
        ({"model": {"generator": {"dict": [["bit_generator", "seed"]]}}}, "does not know"),
        ({"model": {"object": ["Ridge", {"__class__": 1}]}}, "reserved"),
        ({"model": {"object": ["certificate", {}]}}, "has no measure"),
        ({"model": {"tuple": {"range": [0, 10**12, 1]}}}, "a list is missing"),
        ({"model": {"objects": [[10**6, 10**6], []]}}, "corrupt"),
        (layout(shape=[10**9]), "not of the size that it declares"),
        (layout(shape=[-5, -1]), "impossible"),
        (layout(dtype="|O"), "impossible"),
        ({"compression": zipfile.ZIP_DEFLATED, "pad": " " * 10**6}, "more bytes than it has"),
    ],
)
def test_a_bad_file_is_refused_before_memory_is_taken(path, changes, cause):
    rewrite(path, **changes)
    gramian.Ridge()
    tracemalloc.start()
    try:
        with pytest.raises(StorageError, match=f"my.gramian.*{cause}"):
            gramian.load(path)
        assert tracemalloc.get_traced_memory()[1] < 500_000
    finally:
        tracemalloc.stop()


def test_a_file_cut_anywhere_is_refused(path):
    whole = path.read_bytes()
    for size in range(len(whole)):
        path.write_bytes(whole[:size])
        with pytest.raises(StorageError, match=r"my.gramian.*(cut|empty)"):
            gramian.load(path)


def test_a_changed_byte_is_refused_or_changes_nothing(path, rng):
    whole, refused = path.read_bytes(), 0
    for place in range(len(whole)):
        data = bytearray(whole)
        data[place] ^= rng.integers(1, 256)
        path.write_bytes(data)
        try:
            assert repr(gramian.load(path)) == repr(CONTENT)
        except StorageError:
            refused += 1
    assert refused > len(whole) / 2


def test_a_field_that_a_file_lacks_gets_its_default(path):
    rewrite(path, model={"object": ["Ridge", {"alpha": 3.0}]})
    assert gramian.load(path).get_params() == gramian.Ridge(alpha=3.0).get_params()


def test_a_full_disk_leaves_the_old_file_and_no_litter(path, monkeypatch):
    def fill_the_disk(file, *_):
        file.write(b"half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    whole = path.read_bytes()
    monkeypatch.setattr(archive, "write", fill_the_disk)
    with pytest.raises(OSError, match=r"No space.*my.gramian"):
        gramian.save([1], path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (whole, [path])


def test_a_kill_leaves_the_old_file(path):
    whole = path.read_bytes()
    program = (
        "import os, sys; from gramian.core.files import replacing\n"
        "with replacing(sys.argv[1]) as file: file.write(b'half'); file.flush(); os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", program, path]).returncode == 9
    assert path.read_bytes() == whole


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes and links")
def test_saving_keeps_a_private_file_private_and_a_link_a_link(path):
    path.chmod(0o600)
    (link := path.with_name("latest")).symlink_to(path)
    gramian.save([1], link)
    assert (link.is_symlink(), path.stat().st_mode & 0o777, gramian.load(path)) == (
        True,
        0o600,
        [1],
    )
