"""A world's speed with fixed policies: against Mesa and hand-written NumPy, and as it grows.

NORMDSL_MESA_PYTHON names a Python that has Mesa. `python -m benchmarks.world_speed once AGENTS STEPS` plays one game.
"""

import json
import os
import subprocess
import sys
from functools import partial

import normdsl
from benchmarks import world_peers
from benchmarks.measure import best_time, run_command, show_ratio
from benchmarks.world_peers import COST, FISH, GAIN, RESTOCK, STAKES, TIRE

LAKE = """
role Fisher
action Does({{Fish, Restock}})
state stock: number
state tired: bool
def catch = count b: Fisher (Does(b, Fish))

world for a {{
  shared stock in 0..{most} = {most}
  own tired = false
  next stock = a.stock + {growth} - catch + count b: Fisher (Does(b, Restock))
  next tired = Does(a, Fish) and chance({tire})
  can Fish when not a.tired
  pay {gain} when Does(a, Fish)
  pay -{cost} when Does(a, Restock)
}}

norm give_back {{ forall a (Does(a, Fish) -> later[0, 3] Does(a, Restock)) penalty {give_back} }}
norm rest {{ forall a (previous Does(a, Fish) -> not Does(a, Fish)) penalty {rest} }}
norm crowd {{ forall a (Does(a, Fish) -> catch <= {limit}) penalty {crowd} }}
norm neighbours {{ forall a (Does(a, Fish) -> exists b: Fisher (b != a and b.tired = a.tired and Does(b, Restock))) }}

scenario "A lake" {{
  induction {{
    policies = {{habit: {{Fisher: {agents}}}}}
    enforced = [give_back, rest, crowd]
    steps = {steps}
    history = none
  }}
}}
"""


class Habit(normdsl.Policy):
    def act(self, view):
        fish = (self.random.random(self.size) < FISH) & (view.states["stock"] > self.size)
        return {"Fish": fish, "Restock": self.random.random(self.size) < RESTOCK}


def play(agents: int, steps: int, **keys: object):
    sizes = {"most": 10 * agents, "growth": agents // 10, "limit": int(0.44 * agents)}
    text = LAKE.format(agents=agents, steps=steps, tire=TIRE, gain=GAIN, cost=COST, **sizes, **STAKES)
    overrides = {f"induction.{key}": value for key, value in keys.items()}
    return normdsl.run(text, using={"habit": Habit}, set=overrides)


def peer_command(peer: str, agents: int, steps: int) -> list[str]:
    python = os.environ["NORMDSL_MESA_PYTHON"] if peer == "mesa" else sys.executable
    return [python, world_peers.__file__, peer, str(agents), str(steps)]


def against_peers(agents: int, steps: int) -> None:
    result = play(agents, steps)
    counts = (
        result.table("induction.compliance").select("norm", "satisfied", "violated").group_by("norm").sum()
    )
    ours = {"welfare": result.metrics["induction.welfare"][0]} | {
        norm: kept / (kept + broken) for norm, kept, broken in counts.rows()
    }
    seconds = best_time(partial(play, agents, steps), 5)
    print(f"{agents:,} agents, {steps:,} steps: {_figures(ours)}")
    for peer, repeats in (("numpy", 5), ("mesa", 2)):
        command = peer_command(peer, agents, steps)
        answer = json.loads(subprocess.run([*command, str(repeats)], capture_output=True, check=True).stdout)
        print(f"  {peer}: {_figures(answer['results'])}")
        show_ratio("    the call", seconds, answer["seconds"])


def whole_scripts(agents: int, steps: int) -> None:
    """Run this before any game, since a child's peak memory is at least its parent's."""
    ours = [sys.executable, "-m", "benchmarks.world_speed", "once", str(agents), str(steps)]
    seconds, memory = min(run_command(ours, (0,)) for _ in range(3))
    for peer in ("numpy", "mesa"):
        theirs, their_memory = run_command(peer_command(peer, agents, steps), (0,))
        label = f"whole script, {steps:,} steps, against {peer} ({memory:.0f} MB and {their_memory:.0f} MB)"
        show_ratio(label, seconds, theirs)


def _figures(results: dict[str, float]) -> str:
    return ", ".join(f"{name} {results[name]:.3f}" for name in ("welfare", *STAKES))


def growth() -> None:
    sizes = ((100, 200), (1000, 200), (10_000, 200), (100_000, 200), (1000, 2000), (1000, 20_000))
    for agents, steps in sizes:
        seconds = best_time(partial(play, agents, steps, judged=["neighbours"]))
        print(
            f"{agents:,} agents, {steps:,} steps: {seconds:.3f} s, {seconds / agents / steps * 1e9:.0f} ns each"
        )


if __name__ == "__main__":
    if sys.argv[1:2] == ["once"]:
        play(int(sys.argv[2]), int(sys.argv[3]))
    else:
        whole_scripts(1000, 1000)
        whole_scripts(1000, 10_000)
        against_peers(1000, 1000)
        against_peers(1000, 10_000)
        growth()
