"""The 32 norms of std.vertigo as plain data, written from the paper, for the peers to translate."""

TESTS = ["Romberg", "Hallpike", "StepTest", "Headshake", "Saccade", "Halmagyi", "BabinskiWeil"]
ACTIONS = [*TESTS, "TeachingActivity"]

# Each is a role (None for any doctor), a kind of condition with its arguments, and what is required.
# "three", "two", "any", "many" and "few" are facts about a step's tests.
RULES = [
    (None, ("always",), "three"),
    (None, ("mod", 31, 0), "TeachingActivity"),
    ("Assistant", ("mod", 2, 0), "StepTest"),
    ("Chief", ("mod", 2, 0), "Saccade"),
    ("Chief", ("mod", 2, 1), "BabinskiWeil"),
    ("Assistant", ("mod", 4, 0), "Hallpike"),
    (None, ("mod", 5, 0), "Saccade"),
    ("Assistant", ("mod", 6, 0), "Romberg"),
    ("Chief", ("mod", 7, 0), "Halmagyi"),
    ("Chief", ("mod", 9, 0), "BabinskiWeil"),
    (None, ("mod", 10, 0), "Headshake"),
    (None, ("mod", 13, 0), "Romberg"),
    (None, ("mod", 15, 0), "Hallpike"),
    (None, ("mod", 20, 0), "Halmagyi"),
    ("Assistant", ("mod", 25, 0), "Halmagyi"),
    ("Chief", ("prime",), "StepTest"),
    (None, ("previous", "Headshake", False), "Headshake"),
    ("Assistant", ("previous", "Saccade", False), "Saccade"),
    ("Chief", ("previous", "Hallpike", False), "Hallpike"),
    ("Chief", ("previous", "StepTest", False), "StepTest"),
    ("Assistant", ("without", "StepTest", 3), "StepTest"),
    ("Assistant", ("without", "Headshake", 4), "Headshake"),
    (None, ("without", "Hallpike", 5), "StepTest"),
    ("Assistant", ("without", "BabinskiWeil", 5), "BabinskiWeil"),
    ("Chief", ("without", "Romberg", 7), "Romberg"),
    (None, ("without", "BabinskiWeil", 8), "BabinskiWeil"),
    (None, ("without", "Romberg", 10), "Romberg"),
    (None, ("without", "Headshake", 12), "Headshake"),
    (None, ("previous", "many", True), "Romberg"),
    ("Assistant", ("previous", "few", True), "BabinskiWeil"),
    (None, ("without", "any", 2), "Saccade"),
    (None, ("mod", 14, 0), "two"),
]


def primes(largest: int) -> list[int]:
    sieve = bytearray([0, 0]) + bytearray([1]) * (largest - 1)
    for factor in range(2, int(largest**0.5) + 1):
        sieve[factor * factor :: factor] = bytes(len(range(factor * factor, largest + 1, factor)))
    return [number for number, flag in enumerate(sieve) if flag]
