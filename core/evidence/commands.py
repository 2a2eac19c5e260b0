"""What a shell command line runs, read without running it."""


def stem(command: str) -> str:
    return " ".join(command.split()[:2])


def is_read_only(command: str) -> bool:
    looks = stem(command).partition(" ")[0] in {"ls", "cat", "grep", "cd", "echo", "pwd"}
    return looks and not any(mark in command for mark in ">;&|`(\n")


def runs_memdesk(command: str) -> bool:
    return "memdesk" in command
