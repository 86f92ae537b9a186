from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.parsers import PARSERS


@pytest.mark.parametrize("name", PARSERS)
def test_its_seeds_are_read_without_a_refusal(name):
    assert PARSERS[name].seeds
    for seed in PARSERS[name].seeds:
        PARSERS[name].read(seed)


@pytest.mark.parametrize("name", PARSERS)
@given(data=st.data())
def test_a_spoilt_input_is_read_or_refused(name, data):
    seed = data.draw(st.sampled_from(PARSERS[name].seeds))
    start = data.draw(st.integers(0, len(seed)))
    PARSERS[name](
        seed[:start] + data.draw(st.binary(max_size=4)) + seed[start + data.draw(st.integers(0, 4)) :]
    )


@pytest.mark.parametrize(
    "found", sorted(Path(__file__).with_name("found").iterdir()), ids=lambda path: path.name[:24]
)
def test_what_once_broke_a_parser(found):
    PARSERS[found.name.partition(".")[0]](found.read_bytes())
