"""A model-written record in the layout of each public set."""

AQUA = {
    "question": "A van covers 90 km in 2 hours. What is its speed?",
    "options": ["A)40 km/h", "B)B)45 km/h", "C)50 km/h", "D)55 km/h", "E)None of these"],
    "rationale": "Explanation:\nSpeed = 90/2 = 45 km/h\nAnswer: Option B",
    "correct": "B",
}
STRATEGYQA = {
    "qid": "s1",
    "question": "Is a lynx heavier than a moose?",
    "answer": False,
    "facts": ["A lynx weighs about 20 kg", "A moose weighs about 500 kg."],
    "decomposition": ["How heavy is a lynx?", "How heavy is a moose?", "Is #1 more than #2?"],
}
TABMWP = {
    "question": "Which share of the pens is red?",
    "choices": None,
    "answer": "1/4",
    "unit": None,
    "table_title": "Pens",
    "table": "Colour | Count\nred | 1\ngreen | 3",
    "solution": "There are 4 pens.\n\nThe share is \\frac{1}{4}.",
}
GSM8K = {
    "question": "A crate holds 600 figs.  How many are in 2 crates?",
    "answer": "They hold 600*2 = <<600*2=1200>>1,200 figs.\n#### 1,200",
}
MOREHOPQA = {
    "question": "How many letters has the capital of the country of Cusco?",
    "answer": "4",
    "previous_question": "What is the capital of the country of Cusco?",
    "question_decomposition": [
        {"question": "Where is Cusco?", "answer": "Peru", "paragraph_support_title": "Cusco"},
        {"question": "How many letters has Peru's capital?", "answer": "4"},
    ],
    "context": [["Cusco", ["Cusco is a city.", " It is in Peru."]], ["Oslo", ["Oslo is cold."]]],
}
MUSIQUE = {
    "question": "Where was the author of Emma born?",
    "answer": "Steventon,",
    "answer_aliases": ["Steventon, Hampshire"],
    "question_decomposition": [
        {"question": "Emma >> author", "answer": "Jane Austen"},
        {"question": "where was #1 born ?", "answer": "Steventon,"},
    ],
    "paragraphs": [
        {"title": "Emma", "paragraph_text": "A novel by Jane Austen.", "is_supporting": True},
        {"title": "Oslo", "paragraph_text": "Oslo is cold.", "is_supporting": False},
    ],
}
TWO_WIKI = {
    "type": "comparison",
    "question": "Which came out first, Alien or Heat?",
    "answer": "Alien",
    "evidences": [["Alien", "publication date", "1979"], ["Heat", "publication date", "1995"]],
    "supporting_facts": [["Alien", 0]],
    "context": [["Alien", ["Alien is a 1979 film."]], ["Oslo", ["Oslo is cold."]]],
}
SVAMP = {
    "Body": "Ida ate 2 plums. If she had 9 at first",
    "Question": "How many are left?",
    "Equation": "( 9.0 - 2.0 )",
    "Answer": 7.0,
}
MULTIARITH = {"sQuestion": " Ida has 3 bags of 10 plums.  How many plums? ", "lSolutions": [30.0]}
FINQA = {
    "pre_text": ["sales were as follows .", "."],
    "table": [["year", "sales"], ["2020", "300"], ["2021", "400"]],
    "post_text": ["sales are in millions ."],
    "qa": {"question": "how much did sales grow?\\\\n", "answer": "33%", "exe_ans": 0.33333},
}
SUBQA_FILES = {
    "dev_ori.json": [{"_id": "a", "question": "Where was Emma's author born?", "answer": "Hants"}],
    "dev_sub1.json": [{"_id": "a_sub1", "question": "Who wrote Emma?", "answer": "Austen"}],
    "dev_sub2.json": [{"_id": "a_sub2", "question": "Where was Austen born?", "answer": "Hants"}],
}
