"""Recognises what stands where a secret would."""


def is_placeholder(value: str) -> bool:
    return "EXAMPLE" in value or "xxxxxx" in value.lower()
