"""Ask for a Wikidata relation in words: (`Green`, `performer`) gives `Who performed Green?`."""

_QUESTIONS = {
    "author": "Who wrote {}?",
    "award received": "Which award did {} receive?",
    "capital of": "What is {} the capital of?",
    "cast member": "Who is in the cast of {}?",
    "composer": "Who composed the music of {}?",
    "conflict": "Which conflict was {} involved in?",
    "contains administrative territorial entity": "Which administrative area lies within {}?",
    "continent": "On which continent is {}?",
    "country": "Which country is {} in?",
    "country of citizenship": "What is the nationality of {}?",
    "country of origin": "Which country is {} from?",
    "creator": "Who created {}?",
    "crosses": "What does {} cross?",
    "date of birth": "When was {} born?",
    "date of death": "When did {} die?",
    "developer": "Who developed {}?",
    "director": "Who directed {}?",
    "educated at": "Where was {} educated?",
    "employer": "Who employed {}?",
    "followed by": "What came after {}?",
    "follows": "What came before {}?",
    "has part": "What is a part of {}?",
    "headquarters location": "Where are the headquarters of {}?",
    "inception": "When was {} established?",
    "instance of": "What is {} an instance of?",
    "instrument": "Which instrument does {} play?",
    "languages spoken, written or signed": "Which language does {} use?",
    "league": "Which league does {} play in?",
    "licensed to broadcast to": "Where is {} licensed to broadcast to?",
    "located in or next to body of water": "Which body of water is {} in or next to?",
    "located in the administrative territorial entity": "Which administrative area is {} in?",
    "located on terrain feature": "On which terrain feature is {}?",
    "location": "Where is {}?",
    "location of formation": "Where was {} formed?",
    "manufacturer": "Who made {}?",
    "member of": "What is {} a member of?",
    "member of political party": "Which political party is {} a member of?",
    "member of sports team": "Which team did {} play for?",
    "mouth of the watercourse": "What does {} flow into?",
    "movement": "Which movement does {} belong to?",
    "named after": "Who or what is {} named after?",
    "notable work": "What is a notable work of {}?",
    "original language of film or tv show": "What is the original language of {}?",
    "owned by": "Who owns {}?",
    "part of the series": "Which series is {} part of?",
    "participant": "Who took part in {}?",
    "participant in": "What did {} take part in?",
    "performer": "Who performed {}?",
    "place of birth": "Where was {} born?",
    "place of burial": "Where is {} buried?",
    "place of death": "Where did {} die?",
    "place of detention": "Where was {} detained?",
    "place served by transport hub": "Which place does {} serve?",
    "platform": "Which platform is {} on?",
    "position held": "Which position did {} hold?",
    "present in work": "In which work does {} appear?",
    "publication date": "When was {} released?",
    "shares border with": "What shares a border with {}?",
    "student of": "Who taught {}?",
    "winner": "Who won {}?",
    "work location": "Where did {} work?",
}
_PEOPLE = {
    *("child", "father", "mother", "sibling", "spouse", "doctoral advisor"),
    *("editor", "occupant", "operator", "presenter", "producer", "publisher", "screenwriter"),
}


def relation_question(subject: str, relation: str) -> str:
    """Return the question whose answer is the object of `relation` for `subject`."""
    relation = relation.strip().lower()
    return _QUESTIONS.get(relation, _by_grammar(relation)).replace("{}", subject.strip())


def _by_grammar(relation: str) -> str:
    if relation in _PEOPLE:
        return f"Who is the {relation} of {{}}?"
    if relation.endswith(" by"):
        return f"Who was {{}} {relation}?"
    if relation.endswith((" of", " in", " on", " at", " to", " for", " from", " with")):
        return f"What is {{}} {relation}?"
    return f"What is the {relation} of {{}}?"
