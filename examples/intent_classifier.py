"""Sort messages by intent, with a typed label and a small local model.

The examples are model-written.
"""

from enum import Enum

from langchain_core.prompts import ChatPromptTemplate
from langchain_huggingface import ChatHuggingFace, HuggingFacePipeline
from transformers import pipeline

from langchain_icat import TunedExampleSelector, create_icat_chain


class Intent(Enum):
    REFUND = "refund"
    DELIVERY = "delivery"
    LOGIN = "login"


MESSAGES = {
    Intent.REFUND: [
        "I was charged twice and want my money back.",
        "Can I return these shoes and be repaid?",
        "Please cancel the payment and credit my card.",
    ],
    Intent.DELIVERY: [
        "Where is my parcel?",
        "The courier never came yesterday.",
        "When will my order be shipped?",
    ],
    Intent.LOGIN: [
        "I forgot my password.",
        "The app says that my account is locked.",
        "The sign-in code never arrives.",
    ],
}

# Any chat model will do, such as init_chat_model("openai:gpt-5-mini").
name = "HuggingFaceTB/SmolLM2-135M-Instruct"
generator = pipeline("text-generation", name, dtype="float32", max_new_tokens=16, do_sample=False)
llm = HuggingFacePipeline(pipeline=generator, model_id=name)
model = ChatHuggingFace(llm=llm, tokenizer=generator.tokenizer, model_id=name)

examples = [
    {"question": message, "answer": intent.value}
    for intent, messages in MESSAGES.items()
    for message in messages
]
# The examples show no reasoning, so the prompt asks for none.
prompt = ChatPromptTemplate(
    [("system", "Name the intent of the customer's message."), ("human", "Question: {question}")]
)
selector = TunedExampleSelector.from_examples(examples, k=3)
chain = create_icat_chain(model, selector, prompt=prompt, response_format=Intent)

for message in ["My package has still not been delivered.", "I cannot get into my account."]:
    print(message, chain.invoke(message).structured_response)
