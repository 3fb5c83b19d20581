"""Answer from the pool when it is sure, ask a model when it is not, and hand on what is unfamiliar.

The examples are model-written. Set OPENAI_API_KEY, or name another model.
"""

from langchain.chat_models import init_chat_model
from langchain_core.prompts import ChatPromptTemplate

from langchain_icat import TunedExampleSelector, create_icat_chain

MESSAGES = {
    "refund": [
        "I was charged twice and want my money back.",
        "Can I return these shoes and be repaid?",
        "Please cancel the payment and credit my card.",
        "How do I get a refund?",
        "The lamp arrived broken, so I would like a refund.",
        "When will the money be back in my account?",
    ],
    "delivery": [
        "Where is my parcel?",
        "The courier never came yesterday.",
        "When will my order be shipped?",
        "My package has not arrived yet.",
        "Can I change the delivery address?",
        "The tracking page shows no progress.",
    ],
    "login": [
        "I forgot my password.",
        "The app says that my account is locked.",
        "The sign-in code never arrives.",
        "How do I reset my password?",
        "I cannot log in on my phone.",
        "It does not accept my user name.",
    ],
}
# Choose both limits on a sample of your own messages.
SURE, FAMILIAR = 0.9, 0.3

selector = TunedExampleSelector.from_examples(
    [{"question": text, "answer": label} for label, texts in MESSAGES.items() for text in texts]
)
prompt = ChatPromptTemplate(
    [("system", f"Name the intent: {', '.join(MESSAGES)}."), ("human", "Question: {question}")]
)
chain = create_icat_chain(init_chat_model("openai:gpt-5-mini"), selector, prompt=prompt)


def route(message):
    guess = selector.predict(message)
    if guess.familiarity < FAMILIAR:
        return "hand on to a person"
    if guess.confidence >= SURE:
        return f"{guess.output}, from the pool"
    return f"{chain.invoke(message).answer}, from the model"


for message in [
    "I have lost my password.",
    "My account shows an order that I want to return.",
    "Who won the match last night?",
]:
    print(f"{message} -> {route(message)}")
