"""The README's picture of selection quality."""

import matplotlib
from matplotlib.figure import Figure

_BARS = {
    "FTD": "FTD",
    "KNN": "KNN",
    "MMR": "MMR",
    "Static": "Static",
    "Random": "Random, per question",
}
_TITLES = {
    "2Wiki": "2Wiki\nsame type and relations",
    "Arithmetic": "GSM8K for SVAMP, MultiArith\nsame operators",
    "StrategyQA": "StrategyQA\nsame number of steps",
}
# Text stays text, and fixed ids make the same results give the same file.
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "selection", "font.size": 9}


def draw(results, path):
    """Draw {task: {selector: Estimate}} as one panel for each task, all on one scale."""
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(7.6, 2.3), layout="constrained")
        panels = figure.subplots(ncols=len(results), sharex=True, sharey=True)
        for panel, (task, rows) in zip(panels, results.items(), strict=True):
            _draw_panel(panel, _TITLES.get(task, task), rows)
        panels[0].invert_yaxis()
        figure.supxlabel(
            "% of the six examples with the question's own reasoning structure "
            "(MiniLM, 95% intervals)",
            fontsize=9,
            color="#555555",
        )
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def _draw_panel(panel, title, rows):
    for label, row in _BARS.items():
        mean, low, high = rows[row]
        panel.barh(label, mean, height=0.68, color="#2f6fde" if label == "FTD" else "#b8c0cc")
        panel.hlines(label, low, high, color="#222222", linewidth=1)
        panel.text(high + 2, label, f"{mean:.1f}", va="center")
    panel.set_title(title, loc="left", fontsize=9)
    panel.set(xlim=(0, 90), xticks=[])
    panel.tick_params(length=0)
    panel.spines[["top", "right", "bottom"]].set_visible(False)
