"""FORWARDER"""

from langchain_icat.examples.keys import MAX_QUESTION_CHARACTERS as MAX_QUESTION_CHARACTERS
from langchain_icat.examples.keys import checked_question as checked_question
from langchain_icat.examples.keys import compared_text as compared_text
