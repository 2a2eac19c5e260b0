"""The entry point. An agent waits for a hook after every command, so starting is kept cheap."""

import gc
import io
import os
import sys
import time

# Starting makes up to this many objects, which stay. Looking through them for cycles is wasted.
_OBJECTS_AT_START = 200_000
_OBJECTS_BETWEEN_COLLECTIONS = 10_000
_WITH_A_VALUE = ("--store", "--client", "--format")


def main() -> None:
    gc.set_threshold(_OBJECTS_AT_START)
    gc.callbacks.append(_spare_what_starting_made)
    _open_standard_streams()
    try:
        _dispatch()
    finally:
        gc.freeze()  # Or Python would take every module apart on its way out.


def _spare_what_starting_made(*_: object) -> None:
    """At the first garbage collection, exempt all that exists from every later one."""
    if gc.get_threshold()[0] == _OBJECTS_AT_START:
        gc.freeze()
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)


def _dispatch() -> None:
    """Start a hook, a prompt's count or the app directly, since Typer is slow to load."""
    arguments = sys.argv[1:]
    at = 2 if arguments[:1] == ["--store"] else 0
    name = arguments[at : at + 1]
    options = _options(arguments[:at] + arguments[at + 1 :])
    if name == ["hook"] and not {"--help", "-h"} & set(arguments):
        _hook(options)
    elif name == ["waiting"] and _are_for_waiting(options):
        code = print_waiting_count(
            options.get("--store"), options.get("--format"), "--json" in options
        )
        sys.exit(code)
    elif not name and all(options.values()) and "_MEMDESK_COMPLETE" not in os.environ:
        _open_app(options.get("--store"))
    else:
        from memdesk.cli.help_and_parsing import app

        app(prog_name="memdesk")


def _options(arguments: list[str]) -> dict[str, str]:
    """Read options without Typer. A flag's value is empty."""
    options = {}
    words = iter(arguments)
    for word in words:
        name, equals, value = word.partition("=")
        options[name] = next(words, "") if name in _WITH_A_VALUE and not equals else value
    return options


def _are_for_waiting(options: dict[str, str]) -> bool:
    """Whether these are well-formed options of `waiting`. Typer explains any that are not."""
    return all(
        name in ("--store", "--format") if value else name == "--json"
        for name, value in options.items()
    )


def print_waiting_count(
    store: str | os.PathLike[str] | None, wording: str | None, as_json: bool
) -> int:
    """Print how many proposals wait, and return the exit code.

    A prompt runs `memdesk waiting` after every command, so it loads little.
    """
    from memdesk.config.locations import SettingsError, store_path
    from memdesk.core.errors import StoreError
    from memdesk.core.store import waiting_count

    try:
        number, problem = waiting_count.read(str(store_path(store)), time.time()), None
    except (StoreError, SettingsError) as error:
        number, problem = None, str(error)
    shown = "?" if number is None else str(number)
    if as_json:
        import json

        print(json.dumps({"waiting": number} | ({"error": problem} if problem else {})))
    elif wording is None:
        print(shown)
    elif number != 0:
        print(wording.replace("{}", shown))
    # In a prompt the output is captured, and a message would come back after every command.
    if problem and os.isatty(1):
        from memdesk.core.display import one_line

        print(f"memdesk: {one_line(problem, 2000)}", file=sys.stderr)
    return 1 if problem else 0


def _open_app(store: str | None) -> None:
    try:
        from pathlib import Path

        from memdesk.cli.caller_and_errors import open_app, run_command

        sys.exit(run_command(open_app, Path(store) if store else None, False, {}))
    except KeyboardInterrupt:
        sys.exit(130)


def _hook(options: dict[str, str]) -> None:
    """Never through Typer, whose exit code 2 would block an agent's prompt."""
    if "--shell" not in options:
        answer_hook(options)
        return
    from memdesk.agents.hooks import error_log

    with error_log.kept():
        from memdesk.agents.shell import prompt
        from memdesk.config.settings import usable_settings

        prompt.record(sys.stdin.buffer, usable_settings(options.get("--store"))[0])


def answer_hook(options: dict[str, str]) -> None:
    """Print the reply to the event on stdin, and exit 0. Without a server, answer it here."""
    from memdesk.agents.hooks import forwarder

    call, event = forwarder.read_call(options)
    reply = forwarder.ask_a_server(call, event)
    if reply is None:
        from memdesk.agents.hooks import error_log

        with error_log.kept():
            from memdesk.agents.hooks import answers

            reply = answers.answer(call, event)
    try:
        if reply:
            print(reply, flush=True)
    finally:
        # Python's own way out is slow, and may crash under work that missed the deadline.
        os._exit(0)


def _open_standard_streams() -> None:
    # A closed stream's number would go to the next file that is opened, such as the store.
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(spare, True)
    os.close(spare)
    sys.stdin = sys.stdin or io.TextIOWrapper(io.BytesIO())
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
