"""What the ICAT paper reports, in percent, with gpt-3.5-turbo and k = 6."""

_COLUMNS = (
    *("few-shot", "zero-shot-cot", "few-shot-cot", "self-ask", "auto-cot"),
    *("static-random", "static", "random", "knn", "mmr", "ftd"),
)
_ROWS = {
    "musique": (11.66, 12.22, 20.85, 23.64, None, 23.24, 25.24, 24.36, 26.99, 27.07, 27.24),
    "2wikimultihopqa": (28.41, 19.25, 34.08, 32.58, None, 25.08, 34.00, 29.41, 30.69, 30.33, 36.00),
    "multiarith": (85.74, 88.75, 94.79, None, 93.83, 92.44, 96.14, 92.95, 95.13, 94.96, 96.14),
    "svamp": (78.2, 75.4, 79.4, None, 76.2, 75.90, 80.0, 77.60, 80.70, 80.70, 80.70),
    "finqa": (42.55, 47.51, 52.22, None, None, 51.17, 53.35, 50.74, 52.65, 52.14, 55.36),
}


def paper_accuracy(target: str, method: str) -> float | None:
    """Return the paper's score from 0 to 1, if it has one for this target and method."""
    percent = dict(zip(_COLUMNS, _ROWS.get(target, ()), strict=False)).get(method)
    return None if percent is None else round(percent / 100, 4)
