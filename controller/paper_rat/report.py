"""The paper's figures 2 and 3, drawn from our runs."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from agent.report_page import Page, colour, new_figure
from agent.selection.observation import Floats
from controller.paper_rat.experiment import CELLS, REWARD_PER_MBPS, SQUARE_M
from controller.paper_rat.results import FITTED, LEARNER, POLICIES, Results

WINDOW = 21  # the paper's W
LOAD_STEPS = 600
DRAWN = POLICIES[:3]


def write_report(results: Results, path: Path) -> None:
    page = Page(
        "Cognitive RAT selection, reproduced",
        'The experiment of Pérez, Jayaweera and Lane, "Machine Learning Aided Cognitive RAT Selection for 5G '
        f'Heterogeneous Networks": three clients on two LTE cells. {results.method}.',
    )
    page.table(*results.claims_table())
    page.text(results.verdict)
    page.text(FITTED)
    page.table(*results.policies_table())
    page.text(
        "fixed-split keeps two clients on cell A and one on B. central takes the best sum at each step."
    )
    learned = results.histories["fitted", LEARNER]
    if learned.clusters is not None and learned.states is not None:
        page.heading("Clusters (the paper's figure 2)")
        page.figure(
            _clusters(learned.clusters),
            f"Fitted reading: the first client's examples, with a colour and shape for each of its "
            f"{learned.states[0]} states.",
        )
    page.heading("Rewards (figure 3a)")
    page.figure(
        _rewards(results),
        "The three clients' summed reward, smoothed and averaged over runs. Shaded steps are measured.",
    )
    page.heading("Cell loads (figure 3b)")
    page.figure(
        _loads(results),
        f"Fitted reading, the end of the first run: load cut off at 1 and smoothed over {WINDOW} steps, "
        "as in the paper. One client alone wants more than a cell has, so this is the share of steps "
        "with a client.",
    )
    page.write(path)


def _smoothed(values: Floats, window: int) -> Floats:
    return np.convolve(values, np.full(window, 1 / window), "valid").astype(float)


def _clusters(examples: Floats) -> Figure:
    figure, grid = new_figure(1, CELLS, height=3.8, sharex=True, sharey=True)
    cell, sinr_db, load, state = examples.T
    for number, axes in enumerate(grid.flat):
        for label in np.unique(state).astype(int).tolist():
            shown = (cell.round() == number) & (state == label)
            axes.plot(sinr_db[shown], load[shown], "os^DvP"[label // 9 % 6], color=colour(label), ms=4)
        axes.set(title=f"on cell {'AB'[number]}", xlabel="SINR, dB", yscale="log")
    grid[0, 0].set_ylabel("cell load (equation 4)")
    grid[0, 0].yaxis.set_major_formatter("{x:g}")
    return figure


def _rewards(results: Results) -> Figure:
    figure, grid = new_figure(1, len(SQUARE_M), height=3.6, sharey=True)
    window = max(1, results.steps // 50)
    for axes, reading in zip(grid.flat, SQUARE_M, strict=True):
        for index, policy in enumerate(DRAWN):
            reward = REWARD_PER_MBPS * results.histories[reading, policy].mbps.sum(axis=2).mean(axis=1)
            steps = np.arange(window - 1, results.steps)
            axes.plot(steps, _smoothed(reward, window), color=colour(index), label=policy)
        axes.axvspan(results.steps - results.measured_steps, results.steps, color="#00000010", linewidth=0)
        axes.set(title=f"{reading} reading", xlabel="step", xlim=(0, results.steps))
    grid[0, 0].set(ylabel="reward per step", ylim=(0, None))
    grid[0, 0].legend(frameon=False, loc="lower left")
    return figure


def _loads(results: Results) -> Figure:
    figure, grid = new_figure(len(DRAWN), 1, height=1.6, sharex=True)
    for axes, policy in zip(grid.flat, DRAWN, strict=True):
        load = np.minimum(results.histories["fitted", policy].load[-LOAD_STEPS:, 0], 1)
        steps = np.arange(results.steps - len(load) + WINDOW - 1, results.steps)
        for cell in range(CELLS):
            axes.plot(
                steps, _smoothed(load[:, cell], WINDOW), color=colour(3 + cell), label=f"cell {'AB'[cell]}"
            )
        axes.set_title(policy, loc="left", fontsize=11)
        axes.set(ylabel="load", ylim=(-0.05, 1.05))
    grid[-1, 0].set_xlabel("step")
    grid[0, 0].legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return figure
