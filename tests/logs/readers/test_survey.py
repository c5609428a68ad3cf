import io

from hypothesis import given
from hypothesis import strategies as st

from normdsl.logs.readers.survey import survey


@given(st.lists(st.tuples(st.integers(1, 300), st.integers(0, 3)), min_size=1, max_size=8), st.booleans())
def test_the_widest_line_is_found_wherever_it_starts(lines, ended):
    text = "\n".join(",".join(["x" * size] * width) for width, size in lines) + "\n" * ended
    assert survey(io.BytesIO(f"x{text}".encode()), ",", True).widest == max(width for width, _ in lines)
