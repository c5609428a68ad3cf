"""The ways in which exports spell a missing value, folded."""

# No text that anyone means is spelt like these.
_NOTHING = frozenset({"null", "#n/a", "<na>", "\\n"})
# Nor like a formula's errors, which are refused where a number, a bool or a time should be.
NO_TEXT = _NOTHING | {"#ref!", "#value!", "#name?", "#div/0!", "#num!", "#null!"}
# These may be real: `NA` is North America, and `Nan` a name.
PERHAPS_NO_TEXT = frozenset({"na", "n/a", "nan", "?"})
# In a column of numbers, bools or times, none of them can be a value.
NO_VALUE = _NOTHING | PERHAPS_NO_TEXT | {"", "nat"}
