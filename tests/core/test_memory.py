import pytest

from gramian.core import memory


def test_a_refusal_gives_the_size_and_the_way_out():
    memory.require_memory(1e3, "A little", "")
    with pytest.raises(MemoryError, match=r"^The matrix needs 8 PB of memory.* Use fewer rows\.$"):
        memory.require_memory(8e15, "The matrix", "Use fewer rows.")


@pytest.mark.parametrize(
    "files",
    [
        {
            "pod/job/memory.max": "max",
            "pod/memory.max": "90000000",
            "pod/memory.current": "50000000",
            "pod/memory.stat": "anon 40000000\nactive_file 4000000\ninactive_file 6000000",
        },
        {
            "memory/memory.limit_in_bytes": "90000000",
            "memory/memory.usage_in_bytes": "50000000",
            "memory/memory.stat": "inactive_file 7\ntotal_inactive_file 10000000",
        },
    ],
    ids=["version 2, limit on the parent", "version 1"],
)
def test_a_container_limit_counts_but_its_file_cache_does_not(files, tmp_path, monkeypatch):
    for name, text in {"membership": "0::/pod/job\n", **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(memory, "GROUPS", tmp_path)
    monkeypatch.setattr(memory, "MEMBERSHIP", tmp_path / "membership")
    assert memory.available_bytes() == 50e6
    with pytest.raises(MemoryError, match="needs 60 MB of memory, but 50 MB is free"):
        memory.require_memory(60e6, "This", "")
