"""The tags with which models open and close their thoughts, and end their turn."""

_THINK = r"(?i:(?:\w++:)?think|thinking|thought|scratchpad)"
_THOUGHT_TAGS = (
    (rf"<{_THINK}>", rf"</{_THINK}>"),
    (r"\[THINK\]", r"\[/THINK\]"),  # Mistral
    ("◁think▷", "◁/think▷"),  # Kimi
    (r"<\|begin_of_thought\|>", r"<\|end_of_thought\|>"),  # OpenThinker
    (r"<\|START_THINKING\|>", r"<\|END_THINKING\|>"),  # Cohere
    (r"<\|channel>thought", r"<channel\|>"),  # Gemma
    (r"<\|channel\|>analysis<\|message\|>", r"<\|channel\|>final.{0,20}?<\|message\|>"),  # gpt-oss
    (r"\Aanalysis(?=[^\W_]|[\[…])", "assistantfinal"),  # gpt-oss without its special tokens
    (r"\A<reasoning>", "</reasoning>"),  # gpt-oss on Bedrock
)
THOUGHT_START, THOUGHT_END = ("|".join(tags) for tags in zip(*_THOUGHT_TAGS, strict=True))
# Left in the text by a server that does not stop at them. Within a line, </s> is HTML.
END_OF_TURN = (
    r"<\|(?:im_end|im_start|endoftext|end_of_text|eot_id|end|return|END_RESPONSE)\|>|<end_of_turn>"
    r"|<turn\|>|<｜end▁of▁sentence｜>|</s>(?= ?(?:<s>|[\r\n]|\Z))"
)
