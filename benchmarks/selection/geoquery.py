"""GeoQuery's SQL in a form that costs a model few tokens, and returns the same rows."""

import re
from collections import Counter

_ALIAS = re.compile(r"\w+alias\d+")
_KEYWORDS = re.compile(
    r"SELECT|DISTINCT|FROM|WHERE|AND|OR|NOT|IN|ALL|AS|ON|LEFT|OUTER|JOIN|GROUP|ORDER|BY|HAVING"
    r"|DESC|ASC|LIMIT|COUNT|MAX|MIN|SUM|AVG"
)


def compact_sql(sql):
    """Return the query with an alias or a table's name only where a column needs one."""
    tokens = re.findall(r'"[^"]*"|[\w.]+|[<>=!]+|[^\s;]', sql)
    scopes = _scopes(tokens)
    # Each alias of a table or of a subquery: its scope, and the table or ")".
    declared = {
        tokens[i + 1]: (scopes[i], tokens[i - 1])
        for i, token in enumerate(tokens)
        if token == "AS" and "FIELD" not in tokens[i + 1]
    }
    uses = {(token.partition(".")[0], scope) for token, scope in zip(tokens, scopes, strict=True)}
    sources = Counter(scope for scope, _ in declared.values())
    repeats = Counter(declared.values())
    names, short = {}, {}
    for alias in dict.fromkeys(_ALIAS.findall(sql)):
        scope, table = declared.get(alias, (None, None))
        correlated = any(name == alias and place != scope for name, place in uses)
        if table and not correlated and sources[scope] == 1:
            names[alias] = ""
        elif table not in (None, ")") and not correlated and repeats[scope, table] == 1:
            names[alias] = table
        else:
            letter = "t" if table else "n"
            short[alias] = f"{letter}{sum(name[0] == letter for name in short.values()) + 1}"
    text = re.sub(r" AS (\w+)", lambda m: "" if m[1] in names else m[0], " ".join(tokens))
    text = _ALIAS.sub(lambda m: (names | short)[m[0]], text).replace(" .", " ").replace('"', "'")
    text = re.sub(r"\w+", lambda m: m[0] if _KEYWORDS.fullmatch(m[0]) else m[0].lower(), text)
    return re.sub(r"(?<=\() | (?=[),])|(?:(?<=COUNT)|(?<=MAX|MIN|SUM|AVG)) ", "", text)


def _scopes(tokens):
    """Return, for each token, the place of the SELECT that it belongs to."""
    scopes, open_scopes = [], [0]
    for i, token in enumerate(tokens):
        if token == "(":
            open_scopes.append(i if tokens[i + 1] == "SELECT" else open_scopes[-1])
        scopes.append(open_scopes[-1])
        if token == ")":
            open_scopes.pop()
    return scopes
