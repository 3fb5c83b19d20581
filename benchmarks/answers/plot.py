"""The README's picture of how often the model is right with each selector's examples."""

import matplotlib
from matplotlib.figure import Figure

_TITLES = {
    "GeoQuery": "SQL (GeoQuery)",
    "Banking77": "Intents (Banking77)",
    "Break": "Query plans (Break)",
    "2Wiki": "Sub-questions (2Wiki)",
}
# Text stays text, and fixed ids make the same results give the same file.
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "answers", "font.size": 9}


def draw(summaries, path):
    """Draw a panel for each of the four main tasks in {task: summary}, all on one scale."""
    tasks = [task for task in _TITLES if task in summaries]
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(8, 2.1), layout="constrained")
        (panels,) = figure.subplots(ncols=len(tasks), sharex=True, sharey=True, squeeze=False)
        for panel, task in zip(panels, tasks, strict=True):
            _draw_panel(panel, _TITLES[task], summaries[task])
        figure.supxlabel(
            "% of questions answered correctly, by how the prompt's examples were chosen "
            "(95% intervals)",
            fontsize=9,
            color="#555555",
        )
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def _draw_panel(panel, title, summary):
    for method, figures in summary["methods"].items():
        share = 100 * figures["accuracy"]
        low, high = (100 * end for end in figures["accuracy_interval"])
        is_tuned = method == "Tuned"
        panel.barh(method, share, height=0.68, color="#2f6fde" if is_tuned else "#b8c0cc")
        panel.hlines(method, low, high, color="#222222", linewidth=1)
        weight = "bold" if is_tuned else "normal"
        panel.text(high + 3, method, f"{share:.0f}", va="center", weight=weight)
    panel.set_title(f"{title}\n{summary['n']} questions", loc="left", fontsize=9)
    panel.set(xlim=(0, 105), xticks=[])
    panel.tick_params(length=0)
    panel.spines[["top", "right", "bottom"]].set_visible(False)
