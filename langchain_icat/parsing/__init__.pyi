from .output_parser import DecompositionOutputParser as DecompositionOutputParser
from .output_parser import MissingAnswerError as MissingAnswerError
from .output_parser import RefusalError as RefusalError
from .output_parser import TruncatedReplyError as TruncatedReplyError
