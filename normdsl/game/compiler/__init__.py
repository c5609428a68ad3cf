"""From the core to gates. `verdicts` compiles a norm through `formulas`, which leaves time and other agents to
`temporal` and `quantifiers`. `memory` has the registers that they share, and `windows` counts time in steps."""
