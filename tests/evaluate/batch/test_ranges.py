"""Ranges of indices and counts of bits, against plain Python."""

from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from normdsl.evaluate.batch import bits, ranges


@given(st.lists(st.tuples(st.integers(0, 50), st.integers(0, 5))))
def test_joined_ranges_may_be_empty_overlap_or_go_back(pairs):
    firsts, lengths = np.array(pairs, np.int64).reshape(-1, 2).T
    expected = [index for first, length in pairs for index in range(first, first + length)]
    assert ranges.joined(firsts, lengths).tolist() == expected


@given(st.lists(st.sampled_from([0, 1, 5, 63, 64, 65, 128]), max_size=6), st.integers(0, 99))
def test_a_segment_s_count_is_that_of_its_flags(lengths, seed):
    starts = ranges.starts_of(np.array(lengths, np.int64))
    flags = np.random.default_rng(seed).random(starts[-1]) < 0.5
    expected = [flags[first:stop].sum() for first, stop in pairwise(starts)]
    assert bits.Segments(starts).counts(bits.pack(flags)).tolist() == expected
