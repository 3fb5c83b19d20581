import json
import shutil

import pytest
from playwright.sync_api import sync_playwright

from langchain_icat import KNNExampleSelector, create_few_shot_prompt
from langchain_icat.evaluation import compare, evaluate
from tests.evaluation.support import POOL, TARGET, adder, adding_model, asked_number
from tests.stand_ins.scripted import scripted

MARKUP = "</pre></script><img src=x onerror='document.title=1'>{{ 7 * 7 }}"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("install Chromium to test the report")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def open_report(browser, tmp_path):
    page, requested, errors = browser.new_page(offline=True), [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("pageerror", errors.append)
    address = (tmp_path / "out/report.html").as_uri()

    def open_report(target, model, pool=POOL):
        methods = ["ftd", "knn", "zero-shot-cot"]
        evaluate(target, model, pool=pool, methods=methods, k=2, out=tmp_path / "out")
        page.goto(address)
        return page

    yield open_report
    page.close()
    assert (requested, errors) == ([address], [])


def test_the_plot_the_pair_table_and_the_filters(open_report):
    page = open_report(TARGET, adding_model())
    assert page.locator("#plot circle").all_text_contents() == ["100.0%", "100.0%", "50.0%"]
    assert page.locator("#plot .paper").count() == 0
    page.select_option("#second", "zero-shot-cot")
    assert page.locator(".pair:visible td").all_text_contents() == ["", "6", "6", "0", "0"]
    page.select_option("#outcome", "wrong")
    assert page.locator(".question:visible").count() == page.locator(".trial:visible").count() == 6
    page.fill("#search", "11 PLUS")
    assert page.locator(".question:visible h3").all_text_contents() == ["What is 11 plus 11?"]


def test_the_papers_figures_stand_beside_one_of_its_targets(open_report, tmp_path):
    record = {"ID": "1", "Body": "Add.", "Question": "What is 2 plus 2?", "Answer": 4.0}
    (tmp_path / "svamp.json").write_text(json.dumps([{**record, "Equation": "2+2", "Type": "A"}]))
    page = open_report(tmp_path / "svamp.json", adding_model())
    assert page.locator("#plot .paper").all_text_contents()[::2] == ["Paper: 80.7%", "Paper: 75.4%"]
    page.set_viewport_size({"width": 1200, "height": 800})
    assert page.locator(".wide").evaluate("box => box.scrollWidth - box.clientWidth") == 0


def test_markup_from_questions_examples_replies_and_errors_stays_text(open_report):
    def reply(messages):
        steps = f"[Question 1]: {MARKUP}?\n[Answer 1]: {MARKUP}\n"
        return RuntimeError(MARKUP) if len(messages) == 2 else steps + adder(messages) + MARKUP

    target = [{"question": f"What is 1 plus 1? {MARKUP}", "answer": MARKUP, "context": MARKUP}]
    page = open_report(target, scripted(reply), [{**e, "reasoning": MARKUP} for e in POOL])
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)
    assert page.locator("h3").text_content() == target[0]["question"]
    assert page.locator(".trial").count() == 3
    assert page.locator("pre").count() > 3
    assert all(MARKUP in text for text in page.locator(".trial, pre").all_text_contents())


def test_differing_cases_come_first_with_their_examples(browser, tmp_path):
    def app(k):
        def reply(messages):
            n = asked_number(messages[-1].text)
            return str(0 if (n, k) == (9, 1) else 2 * n)

        return create_few_shot_prompt(KNNExampleSelector.from_examples(POOL, k=k)) | scripted(reply)

    compare({"one": app(1), MARKUP: app(3)}, TARGET, out=tmp_path)
    page = browser.new_page(offline=True)
    page.goto((tmp_path / "report.html").as_uri())
    first = page.locator(".question").first
    assert first.locator("h3").text_content() == "What is 9 plus 9?"
    assert [text.count("times 3?") for text in first.locator(".trial").all_text_contents()] == [
        1,
        3,
    ]
    assert MARKUP in page.locator(".pair:visible").text_content()
    assert page.locator("img").count() == 0
