import pytest

from paceline.actors.session.java_options import heap_options
from paceline.actors.session.sizing import SessionSize


def caps(cores, memory, users=""):
    return [each for each in heap_options(SessionSize(1, cores, memory), users) if "MaxNewSize" in each]


def test_a_large_heap_has_its_young_generation_capped_by_its_cores():
    assert caps(2, 8192) == ["-XX:MaxNewSize=512m"]
    assert caps(16, 65536, "-Dname=value") == ["-XX:MaxNewSize=4096m"]


def test_a_small_heap_is_left_to_the_jvm():
    assert caps(2, 1024) == []


@pytest.mark.parametrize("users", ["-Xmn2g", "-XX:NewRatio=1", "-XX:NewSize=2g", "-XX:G1NewSizePercent=20"])
def test_a_young_generation_that_the_user_sizes_is_left_alone(users):
    assert caps(2, 8192, users) == []
