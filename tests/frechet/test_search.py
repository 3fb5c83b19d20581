from unittest.mock import patch

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from langchain_icat import frechet_term_distance
from langchain_icat.frechet import index as index_module
from langchain_icat.frechet import search
from langchain_icat.frechet.gaussian import PackedGaussian, fit_gaussian
from langchain_icat.frechet.index import FrechetIndex


@pytest.fixture(scope="module", params=search.KERNELS, ids=lambda kernel: kernel.__name__)
def each_kernel(request):
    if not search.works(request.param):
        pytest.skip("this processor cannot run the kernel exactly")
    best = search.best_kernel
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(search, "best_kernel", lambda d: request.param if d == "cpu" else best(d))
        patch.setattr(index_module, "_CPU_BLOCK_ROWS", 200)
        yield


def random_texts(seed, count, width):
    """Texts from a small vocabulary, so that near ties, repeats and single tokens are common."""
    rng = np.random.default_rng(seed)
    vocabulary = rng.normal(size=(25, width)) * rng.lognormal(size=width) * 10 ** rng.uniform(-2, 2)
    noise = rng.choice([0, 1e-3, 0.3]) * np.abs(vocabulary).mean()
    texts = [vocabulary[rng.integers(25, size=rng.integers(1, 30))] for _ in range(count)]
    return [text + noise * rng.normal(size=text.shape) for text in texts]


def nearest(index, tokens, k, allowed=None, **options):
    allowed = np.ones(len(index), dtype=bool) if allowed is None else allowed
    found = search.Search(index, fit_gaussian(tokens), **options).nearest(k, allowed)
    return sorted(found, key=lambda pair: pair[1])[:k]


@pytest.mark.usefixtures("each_kernel")
@settings(max_examples=25)
@given(
    st.integers(0, 10**6),
    st.integers(1, 90),
    st.sampled_from([3, 16, 50]),
    st.integers(1, 9),
    st.booleans(),
)
def test_finds_what_brute_force_finds(seed, count, width, k, squared):
    question, *texts = random_texts(seed, count + 1, width)
    allowed = np.random.default_rng(seed).random(count) < 0.8
    index = FrechetIndex().extended(map(fit_gaussian, texts))
    truth = np.array([frechet_term_distance(question, t, squared_mean=squared) for t in texts])
    found = nearest(index, question, k, allowed, squared_mean=squared)
    close = {"rel": 1e-4, "abs": 1e-7 * np.square(question).sum()}
    assert all(allowed[position] for position, _ in found)
    assert [d for _, d in found] == pytest.approx([truth[p] for p, _ in found], **close)
    assert [d for _, d in found] == pytest.approx(np.sort(truth[allowed])[:k], **close)


@pytest.mark.usefixtures("each_kernel")
@settings(max_examples=25)
@given(st.integers(0, 10**6), st.sampled_from([3, 16, 50]))
def test_no_bound_is_below_the_overlap(seed, width):
    question, *pool = map(fit_gaussian, random_texts(seed, 30, width))
    index = FrechetIndex().extended(pool)
    # The search allows this much for summing in float32.
    least = search.exact_overlaps(pool, question) - 2e-5 * (index.traces + question.trace)
    upper = search.Bounds(index, question)
    assert (upper.loose() >= least).all()
    assert (upper.tight(np.arange(len(pool))) >= least).all()


@pytest.mark.usefixtures("each_kernel")
def test_real_questions_need_few_decompositions(encoder, starter, monkeypatch):
    texts = encoder.encode([example["question"] for example in starter])
    [question] = encoder.encode(["Where was the director of Alien born?"])
    decomposed, exact = [], search.exact_overlaps

    def counting(gaussians, question):
        decomposed.extend(gaussians)
        return exact(gaussians, question)

    monkeypatch.setattr(search, "exact_overlaps", counting)
    found = nearest(FrechetIndex().extended(map(fit_gaussian, texts)), question, 6)
    truth = np.argsort([frechet_term_distance(question, text) for text in texts])[:6]
    assert [position for position, _ in found] == truth.tolist()
    assert len(decomposed) < 20


@pytest.mark.usefixtures("each_kernel")
def test_a_change_keeps_the_other_blocks_and_the_old_index():
    gaussians = list(map(fit_gaussian, random_texts(1, 101, 50)))
    before = FrechetIndex().extended(gaussians[:100])
    grown, shrunk = before.extended(gaussians[100:]), before.without(np.array([0, 1]))
    assert len(before.blocks) > 3
    assert all(a is b for a, b in zip(before.blocks[:-1], grown.blocks, strict=False))
    assert all(a is b for a, b in zip(before.blocks[1:], shrunk.blocks[1:], strict=True))
    assert (len(before), len(grown), len(shrunk)) == (100, 101, 98)
    assert shrunk.gaussian(0).to_bytes() == gaussians[2].to_bytes()


def test_the_code_for_a_gpu_selects_the_same_on_cpu_tensors():
    question, *texts = random_texts(2, 80, 50)
    # Any device but plain "cpu" takes the GPU's blocks and kernel.
    on_cpu, as_gpu = (
        FrechetIndex(device=d).extended(map(fit_gaussian, texts)) for d in ("cpu", "cpu:0")
    )
    assert search.best_kernel("cpu:0") is search.DeviceKernel
    assert nearest(as_gpu, question, 6) == nearest(on_cpu, question, 6)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_selects_what_the_cpu_does():
    question, *texts = random_texts(3, 500, 64)
    on_cpu, on_gpu = (
        FrechetIndex(device=d).extended(map(fit_gaussian, texts)) for d in ("cpu", "cuda")
    )
    assert nearest(on_gpu, question, 6) == nearest(on_cpu, question, 6)


@pytest.mark.parametrize(
    ("kernel", "instructions"),
    [(search.Int7Kernel, ["avx2"]), (search.Int8Kernel, ["avx512_vnni", "avx_vnni"])],
)
def test_a_processor_that_has_the_instructions_gets_the_kernel(kernel, instructions):
    if not any(map(torch.cpu.get_capabilities().get, instructions)):
        pytest.skip(f"this processor lacks {instructions[0]}")
    assert search.works(kernel)


@given(st.integers(0, 10**6), st.sampled_from([3, 16, 50]))
def test_no_two_neighbouring_steps_can_overflow_16_bits(seed, width):
    factor = fit_gaussian(random_texts(seed, 1, width)[0]).factor()
    with patch.object(search.Int7Kernel, "_pack") as pack:
        search.Int7Kernel(factor, "cpu")
    steps = np.pad(pack.call_args.args[0].numpy().astype(int), [(0, 0), (0, width % 2)])
    for side in (steps, -steps):
        assert 255 * side.clip(min=0).reshape(-1, 2).sum(axis=1).max() < 2**15


def test_a_missing_private_kernel_is_not_used(monkeypatch):
    monkeypatch.setattr(torch.ops, "onednn", None)
    assert not search.works(search.Int8Kernel)


def test_packing_keeps_the_covariance():
    [tokens] = [text for text in random_texts(4, 20, 50) if len(text) > 5][:1]
    factor = PackedGaussian.from_bytes(fit_gaussian(tokens).to_bytes()).factor()
    covariance = np.cov(tokens.T)
    assert np.abs(factor.T @ factor - covariance).max() < 1e-4 * np.abs(covariance).max()
