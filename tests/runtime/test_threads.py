import loky
import pytest

from misspec import InputError
from misspec.runtime import threads


def test_the_default_is_the_count_that_honours_a_quota(monkeypatch):
    for name in threads._LIMIT_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(loky.backend.context, "_cpu_count_cgroup", lambda cores: 1)
    threads._usable_cores.cache_clear()
    assert threads.thread_count() == 1
    threads._usable_cores.cache_clear()


@pytest.mark.parametrize("count", [0, 1.5, 10**6])
def test_a_count_has_limits(count):
    with pytest.raises(InputError, match="from 1 to 1,024"):
        threads.thread_count(count)
