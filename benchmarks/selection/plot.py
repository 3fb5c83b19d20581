"""The picture of selection quality."""

import matplotlib
from matplotlib.figure import Figure

_BARS = ("Tuned", "FTD", "KNN", "BM25", "Set-BSR")
_COLUMNS = 4
# Text stays text, and fixed ids make the same results give the same file.
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "selection", "font.size": 9}


def draw(results, path):
    """Draw {task: {selector: Estimate}} as one panel for each task, all on one scale."""
    tasks = [task for task in results if task != "Mean"]
    rows = -(-len(tasks) // _COLUMNS)
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(7.6, 0.4 + 1.5 * rows), layout="constrained")
        for number, task in enumerate(tasks):
            panel = figure.add_subplot(rows, _COLUMNS, number + 1)
            _draw_panel(panel, task, results[task])
            panel.tick_params(length=0, labelleft=number % _COLUMNS == 0)
        figure.supxlabel(
            "% of the six nearest examples that have the question's own structure (95% intervals)",
            fontsize=9,
            color="#555555",
        )
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def _draw_panel(panel, title, estimates):
    for name in _BARS:
        mean, low, high = estimates[name]
        panel.barh(name, mean, height=0.68, color="#2f6fde" if name == "Tuned" else "#b8c0cc")
        panel.hlines(name, low, high, color="#222222", linewidth=1)
        panel.text(high + 2, name, f"{mean:.0f}", va="center")
    panel.set_title(title, loc="left", fontsize=9, fontweight="bold")
    panel.set(xlim=(0, 108), xticks=[])
    panel.invert_yaxis()
    panel.spines[["top", "right", "bottom"]].set_visible(False)
