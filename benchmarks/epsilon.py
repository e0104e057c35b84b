"""Three ε schedules, three seeds each, as one plot: python -m benchmarks.epsilon"""

from benchmarks.common import card, command, machine, trained

SCHEDULES = {"quick-fall": 100, "slow-fall": 1500, "hardly-falls": 100_000}

if __name__ == "__main__":
    print(machine())
    runs = []
    for name, updates in SCHEDULES.items():
        flags = f"--config benchmarks/epsilon.toml --set learner.epsilon_updates={updates}"
        runs += [trained(f"{name}-{seed}", f"{flags} --seed {seed}") for seed in range(3)]
        scores = [card(run, "--opponent", "negamax:2", "--games", 1000)["matches"][0]["score"] for run in runs[-3:]]
        print(f"{name}: {scores} v negamax:2")
    command("dqn-plot", *runs, "-o", "docs/epsilon.png")
