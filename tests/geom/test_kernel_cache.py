import numba
import pytest

from polyra_geom.core.jit import kernel


def double(x):
    return 2 * x


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))


@pytest.mark.parametrize("ending", ["nbi", "nbc"])
@pytest.mark.parametrize("length", [0, 60])
def test_a_file_that_is_cut_short_is_compiled_and_cached_again(tmp_path, ending, length):
    kernel(double)(1)
    (file,) = tmp_path.rglob(f"*.{ending}")
    file.write_bytes(file.read_bytes()[:length])
    assert kernel(double)(2) == 4
    again = kernel(double)
    assert again(3) == 6
    assert sum(again.stats.cache_hits.values()) == 1


def test_a_full_disk_does_not_stop_a_kernel():
    resource = pytest.importorskip("resource")
    limit, compiled = resource.getrlimit(resource.RLIMIT_FSIZE), kernel(double)
    resource.setrlimit(resource.RLIMIT_FSIZE, (40, limit[1]))
    try:
        assert compiled(2) == 4
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limit)
