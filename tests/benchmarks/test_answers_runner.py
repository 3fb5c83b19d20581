"""The answer benchmark's model runner, against transformers."""

from pathlib import Path

import pytest
import torch
from huggingface_hub import hf_hub_download
from langchain_core.messages import convert_to_messages
from langchain_core.prompt_values import ChatPromptValue
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.answers.chat_model import ChatModel
from benchmarks.answers.runner import MODELS, Runner

# The shared start ends inside the second block of attention.
START = "".join(f"Q: What comes after {n}?\nA: {n + 1}\n\n" for n in range(1, 6))
PROMPTS = [f"{START}Q: What comes after 7?\nA:", f"{START}Q: Name a city.\nA:", "The sky is"]
LIMIT = 5


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    return Runner("135M", tmp_path_factory.mktemp("answers"), torch.float32)


@pytest.fixture(scope="module")
def folder():
    """The model's files. Given its name, transformers asks the Hub for many that it lacks."""
    names = ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json")
    (folder,) = {Path(hf_hub_download(MODELS["135M"], name)).parent for name in names}
    return folder


@pytest.fixture(scope="module")
def reference(folder):
    """For each prompt, the greedy text of transformers and its log probability."""
    tokenizer = AutoTokenizer.from_pretrained(folder)
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    options = {"max_new_tokens": LIMIT, "output_logits": True, "return_dict_in_generate": True}
    found = []
    for prompt in PROMPTS:
        out = model.generate(**tokenizer(prompt, return_tensors="pt"), do_sample=False, **options)
        best = torch.cat(out.logits).log_softmax(-1).amax(-1)
        found.append((tokenizer.decode(out.sequences[0, -len(best) :]), best.sum().item()))
    return found


def test_packed_replies_are_those_of_transformers(runner, reference):
    assert runner.generate(PROMPTS, LIMIT) == [(text, True) for text, _ in reference]


def test_one_pass_finds_the_greedy_text_and_its_probability(runner, reference):
    scripts = [(prompt, text) for prompt, (text, _) in zip(PROMPTS, reference, strict=True)]
    expected = [
        (True, pytest.approx(log_probability, abs=1e-3)) for _, log_probability in reference
    ]
    assert runner.match(scripts) == expected


def test_only_the_expected_parts_must_be_the_likeliest(runner):
    asked, unlikely = PROMPTS[0], " giraffe\n\nQ: What comes after 6?\nA:"
    scripts = [
        (asked, " 8\n"),
        (asked, " 9\n"),
        (asked, " 8", unlikely, " 7"),
        (asked, " 8", unlikely, " 2"),
    ]
    assert [match.exact for match in runner.match(scripts)] == [True, False, True, False]


def test_a_reply_ends_at_the_stop_and_is_not_computed_again(runner):
    assert runner.generate(PROMPTS[:1], LIMIT, "\n") == [(" 8", False)]
    later = Runner("135M", runner.folder, runner.dtype)
    assert later.generate(PROMPTS[:1] * 2, LIMIT, "\n") == [(" 8", False)] * 2
    assert later.tokens_read == 0
    assert later.generate(PROMPTS[:1], 1, "\n") == [(" ", True)]


def test_concurrent_chats_get_their_own_replies_under_the_models_template(runner, folder):
    chats = [
        [{"role": "system", "content": "Be brief."}, {"role": "user", "content": question}]
        for question in ("What is 2 + 2?", "Name a river.")
    ]
    prompts = [ChatPromptValue(messages=convert_to_messages(chat)) for chat in chats]
    replies = ChatModel(runner, 3).batch(prompts)
    tokens_read = runner.tokens_read
    texts = AutoTokenizer.from_pretrained(folder).apply_chat_template(
        chats, tokenize=False, add_generation_prompt=True
    )
    expected = runner.generate(texts, 3)
    assert runner.tokens_read == tokens_read
    assert [reply.text for reply in replies] == [reply.text for reply in expected]
    assert {reply.response_metadata["finish_reason"] for reply in replies} == {"length"}
