"""Make the model that `--model` names."""

import logging
import os
from collections.abc import Callable
from functools import partial, wraps
from typing import TYPE_CHECKING, Any

import click

from langchain_icat.cli import flags
from langchain_icat.cli.terminal import tell

if TYPE_CHECKING:
    from langchain_icat.chains.models import Model

MakeModel = Callable[[], "Model"]

_LOCAL_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
_LOCAL_TOKEN_LIMIT = 512
_KEY_VARIABLES = {
    "openai": ("OPENAI_API_KEY",),
    "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    "google_genai": ("GOOGLE_API_KEY", "GEMINI_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI"),
}


def model_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Add a model's flags. The command gets `make_model`, to call once its files are checked."""

    @flags.together(
        click.option(
            "--model",
            metavar="PROVIDER:NAME",
            help=f"Such as openai:gpt-5-mini. Without it, {_LOCAL_MODEL} runs on this machine.",
        ),
        click.option("--base-url", metavar="URL", help="The provider's address, if not its usual."),
        click.option("--temperature", type=click.FloatRange(min=0), help="For the model."),
        click.option("--max-tokens", type=click.IntRange(min=1), help="The longest reply."),
    )
    @wraps(command)
    def with_model(**given: Any) -> None:
        settings = [given.pop(name) for name in ("model", "base_url", "temperature", "max_tokens")]
        command(make_model=partial(_make_model, *settings), **given)

    return with_model


def _make_model(
    model: str | None, base_url: str | None, temperature: float | None, max_tokens: int | None
) -> "Model":
    """Return a chat model. Settings that are not given stay the provider's own."""
    provider, _, name = (model or f"huggingface:{_LOCAL_MODEL}").partition(":")
    provider = provider.lower().replace("-", "_")
    if not name:
        raise ValueError(f"--model {model} must be PROVIDER:NAME, such as openai:{model}.")
    if provider == "huggingface":
        if base_url:
            raise ValueError("--base-url needs the server's model, such as --model openai:NAME.")
        return _local_model(name, temperature, max_tokens or _LOCAL_TOKEN_LIMIT)
    if base_url and not base_url.lower().startswith(("http://", "https://")):
        raise ValueError("--base-url must start with http:// or https://.")
    limit_name = "num_predict" if provider == "ollama" else "max_tokens"
    settings = {"base_url": base_url, "temperature": temperature, limit_name: max_tokens}
    given: dict[str, Any] = {key: value for key, value in settings.items() if value is not None}
    variables = _KEY_VARIABLES.get(provider, ())
    if variables and not any(map(os.environ.get, variables)):
        if not base_url:
            raise ValueError(f"{model} needs an API key. Set {variables[0]}.")
        # A server of your own needs no key, but the client insists on one.
        given["api_key"] = "unused"
    from langchain.chat_models import init_chat_model

    chat_model: Model = init_chat_model(name, model_provider=provider, **given)
    return chat_model


def _local_model(name: str, temperature: float | None, max_tokens: int) -> "Model":
    import torch
    import transformers
    from langchain_huggingface import ChatHuggingFace, HuggingFacePipeline

    transformers.logging.set_verbosity(logging.ERROR)
    has_gpu = torch.cuda.is_available()
    # Without its instructions, bfloat16 is many times slower than float32. Older versions of
    # torch cannot say whether the processor has them.
    capabilities: dict[str, Any] = getattr(torch.cpu, "get_capabilities", dict)()
    dtype = torch.bfloat16 if has_gpu or capabilities.get("avx512_bf16") else torch.float32

    def load(**where: Any) -> dict[str, Any]:
        # The tokenizer first, so that a cache with the weights has that too.
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, **where)
        # Another program may have cached the model without it.
        if not tokenizer.chat_template:
            raise OSError(f"{name} has no chat template. Name a chat model with --model.")
        model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=dtype, **where)
        return {"tokenizer": tokenizer, "model": model}

    tell(f"Running {name} on this machine. Choose another model with --model.")
    try:
        # Otherwise transformers asks the Hub first, and waits a minute if that is out of reach.
        parts = load(local_files_only=True)
    except OSError:
        tell(f"Downloading it once{' (3.4 GB)' if name == _LOCAL_MODEL else ''}.")
        parts = load()
    generator = transformers.pipeline(
        "text-generation",
        device="cuda" if has_gpu else "cpu",
        max_new_tokens=max_tokens,
        do_sample=bool(temperature),
        temperature=temperature or None,
        **parts,
    )
    llm = HuggingFacePipeline(pipeline=generator, model_id=name)
    return ChatHuggingFace(llm=llm, tokenizer=generator.tokenizer, model_id=name)
