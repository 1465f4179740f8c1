"""The check that both svep and Inspect AI run."""


def is_short(answer: str) -> bool:
    return len(answer) < 1500
