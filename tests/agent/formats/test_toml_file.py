import pytest

from agent.errors import UserError
from agent.formats.toml_file import read_toml


@pytest.mark.parametrize("place", ["KEY = 1", "x = 1\n[ KEY ]", "[[KEY]]", "x = {y = 1, KEY = 1}"])
@pytest.mark.parametrize("part", ["a", ' "a.\\"" ', "'a'"])
def test_a_key_of_too_many_parts_is_refused_unparsed(tmp_path, place, part):
    path = tmp_path / "in.toml"
    path.write_text(place.replace("KEY", ".".join([part] * 100)))
    assert read_toml(path)
    path.write_text(place.replace("KEY", ".".join([part] * 101)))
    with pytest.raises(UserError, match="limit of 100 parts"):
        read_toml(path)
