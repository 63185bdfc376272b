"""What the extension's fetcher calls. client/agent/agent.h has the questions and their answers."""

from cubinet import _program
from cubinet._errors import ServiceError
from cubinet._hooks import agent


def ask(*question: str) -> bytes:
    try:
        answer = agent.ask(*question)
    except agent.AgentError as error:
        raise ServiceError(str(error)) from error
    if not answer:
        raise ServiceError(f"{_program.PROGRAM} gave no answer")
    return answer
