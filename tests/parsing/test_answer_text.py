"""What is kept of an answer, and what is trimmed from around it."""

import pytest

from langchain_icat.parsing.whole_reply import parse_reply

WHOLE = [
    *("3.5", "-4", "−4", "1,200", "1/12", ".5", "$1,200.50", "12%", "1e-3", "3:35 P.M.", "2**10"),
    *("U.S.", "Washington, D.C.", "J. R. R. Tolkien", "Martin Luther King Jr.", "St. Louis"),
    *("Apple Inc.", "No. 10 Downing Street", "No Country for Old Men", "Portugal. The Man"),
    *("Who Framed Roger Rabbit?", "Mamma Mia!", "M*A*S*H", "C++", "C#", "A*", "snake_case"),
    *("Yes, Minister", "Paris, France", "(b) 22 cm", "[0, 1]", "{2, 4}", "y = 2x + 3", "東京"),
    *("May 4, 1979", "5 ft. 3 in", "Alien (1979 film)", "Star Wars: A New Hope", "A", "0"),
    *("Brown v. Board of Education of Topeka", "E. coli", "2, 3, and 5", "Not Fade Away"),
    *("Mr. Smith Goes to Washington", "Symphony No. 5", "$5 to $10", "<5", "Let It Be"),
]


@pytest.mark.parametrize("answer", WHOLE)
@pytest.mark.parametrize(
    "form", ["[Final Answer]: {}", "**Final answer:** {}", "Answer:\n{}", "So the answer is {}"]
)
def test_answer_stays_whole(form, answer):
    assert parse_reply(form.format(answer)).answer == answer


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("The answer is 3.5.", "3.5"),
        ("The answer is the U.S.", "the U.S."),
        ('The answer is "Emma".', "Emma"),
        ('The answer is "Emma."', "Emma"),
        ("The answer is *Emma*.", "Emma"),
        ("The answer is 19. We are done.", "19"),
        ("The answer is Paris. It lies on the Seine.", "Paris"),
        ("The answer is Paris. Hope this helps!", "Paris"),
        ("The answer is Paris because Lyon is smaller.", "Paris"),
        ("The answer is **Paris**, the capital of France.", "Paris"),
        ("The answer is **2.54** (rounded to two places).", "2.54"),
        ("The answer is **5** million.", "5 million"),
        ("The answer is **5**, **7** and **9**.", "5, 7 and 9"),
        ("The answer is 24 - 5 = 19.", "19"),
        ("The answer is 5! = 120.", "120"),
        ("The answer is 5!", "5"),
        ("The answer is 2x + 3 = 9.", "2x + 3 = 9"),
        ("The answer is yes, a camel could do that.", "yes"),
        ("The answer is **No** — they differ.", "No"),
        ("The answer is most likely No.", "No"),
        ("The answer is probably not.", "probably not"),
        ("Final answer: Yes. Both were born in Ohio.", "Yes"),
        ("Final answer: No one knows who wrote it.", "No one knows who wrote it"),
        ("Final answer: She was born in **Steventon**.", "Steventon"),
        ("Final answer: The author of **Emma** is Austen.", "The author of Emma is Austen"),
        ("Final answer: It was not **Paris**.", "It was not Paris"),
        ("Final answer:\n- Paris\n- Lyon", "Paris, Lyon"),
        ("Final answer: 2 cities:\n1. Paris\n2. Lyon", "Paris, Lyon"),
        ("\\boxed{\\frac{1}{\\sqrt{2}}}", "\\frac{1}{\\sqrt{2}}"),
        ("\\boxed{\\dfrac{3}{4}}", "\\frac{3}{4}"),
        ("\\boxed{\\{1, 2\\}}", "\\{1, 2\\}"),
        ("\\boxed{\\$1{,}200}", "$1,200"),
        ("\\boxed{1,\\!200}", "1,200"),
        ("\\boxed{12.5\\%}", "12.5%"),
        ("\\boxed{18 \\text{ eggs}}", "18 eggs"),
        ("\\boxed{\\text{New\\ York}}", "New York"),
        ("\\boxed{5!}", "5!"),
        ("\\[\\boxed{\n19\n}\\]", "19"),
        ("The roots are $\\boxed{2}$ and $\\boxed{3}$.", "2, 3"),
        ("The answer is $19$ eggs.", "19 eggs"),
        ("[Final Answer]: Steventon.", "Steventon"),
        ("[Final Answer]: **19** eggs", "19 eggs"),
        ("[Final Answer]: \\$18", "$18"),
        ("[Final Answer]: 5!", "5!"),
        ("[Final Answer]: No. Only one is in Ohio.", "No. Only one is in Ohio."),
        ("[Final Answer]: Wait Until Dark", "Wait Until Dark"),
        ("[Final Answer]: The Answer Is Blowing in the Wind", "The Answer Is Blowing in the Wind"),
        ("The answer is Washington, D.C. It is the capital.", "Washington, D.C."),
        ("Final answer:\n```sql\nSELECT a\nFROM b;\n```", "SELECT a\nFROM b;"),
        ("[Final Answer]: **Steventon**.", "Steventon"),
        ("[Final Answer]: Yes, because both are in Ohio", "Yes, because both are in Ohio"),
    ],
)
def test_answer_is_trimmed(reply, answer):
    assert parse_reply(reply).answer == answer
