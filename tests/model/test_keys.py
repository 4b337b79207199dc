import subprocess
import sys

import numpy as np

from claimsuite.model.sampling.keys import sample_keys, uniforms


def test_uniforms_are_the_top_bits_of_splitmix64():
    # The first outputs of the reference implementation, seeded with 1234567.
    outputs = [6457827717110365317, 3203168211198807973, 9817491932198370423]
    drawn = uniforms(np.array([1234567], np.uint64), np.arange(3))
    assert drawn.tolist() == [(output >> 40) / 2**24 for output in outputs]


def test_more_keys_extend_fewer_and_numpy_integers_name_the_same_ones():
    assert sample_keys(np.int64(3), "a", n=8)[:5] == sample_keys(3, "a", n=5)


def test_neighbouring_or_similar_names_share_no_key():
    names = [(1, 23), (12, 3), (1, 24), (2, 23), ("1", 23), (1, 23, 0), ("1, 23",)]
    assert len({key for name in names for key in sample_keys(*name, n=50)}) == 50 * len(names)


def test_keys_are_the_same_in_another_process_which_needs_no_torch():
    code = (
        "import sys; from claimsuite.model.sampling.keys import sample_keys;"
        "print(sample_keys(0, 'test', n=2), 'torch' in sys.modules)"
    )
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert printed.strip() == f"{sample_keys(0, 'test', n=2)} False"
