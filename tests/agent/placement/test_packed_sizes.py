import random

from agent.placement import packed_sizes
from agent.placement.packed_sizes import PackedSizes


def test_it_behaves_as_a_dict_even_where_keys_overlap_one_another(monkeypatch):
    monkeypatch.setattr(packed_sizes, "_BUCKETS", 2)
    rng = random.Random(1)
    # Mostly zeros, so that a key also turns up across the records of others.
    keys = [f"{rng.randrange(4) << 8 * rng.randrange(32) | rng.randrange(9):064x}" for _ in range(400)]
    packed, plain = PackedSizes(), {}
    for _ in range(4000):
        key = rng.choice(keys)
        if rng.random() < 0.6:
            packed[key] = plain[key] = rng.choice([0, 1, 2**40])
        else:
            assert packed.pop(key, None) == plain.pop(key, None)
    assert list(packed.items()) == list(plain.items()) and len(packed) == len(plain) > 100
    assert list(reversed(packed)) == list(reversed(plain))
    for key in packed:
        del packed[key]
    assert not packed and not list(packed)
