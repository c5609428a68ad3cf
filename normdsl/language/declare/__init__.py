"""Declare models (`.decl` files), converted to `.norm` text with one norm for each constraint."""
