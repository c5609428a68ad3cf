"""The ways in which exports spell a missing value, folded."""

# No text that anyone means is spelt like these.
NO_TEXT = frozenset({"null", "#n/a", "<na>", "\\n"})
# These may be real: `NA` is North America, and `Nan` a name.
PERHAPS_NO_TEXT = frozenset({"na", "n/a", "nan", "?"})
# In a column of numbers, bools or times, none of them can be a value.
NO_VALUE = NO_TEXT | PERHAPS_NO_TEXT | {"", "nat"}
