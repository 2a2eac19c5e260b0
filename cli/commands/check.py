"""The check command: the added lines that a rule forbids, for a person, a git hook or CI."""

from dataclasses import asdict

from memdesk.cli.caller_and_errors import Invocation, working_folder
from memdesk.cli.help_and_parsing import command, flag, option
from memdesk.cli.output import FAILED, out
from memdesk.core.display import count, one_line
from memdesk.core.errors import InvalidInput
from memdesk.core.model import SHARED_FILE
from memdesk.core.reader import check_changes


@command()
def check(
    call: Invocation,
    staged: bool = flag("--staged", "The index, as before a commit."),
    base: str | None = option("--base REV", "All since this branch left REV."),
    shared: bool = flag("--shared", f"Use {SHARED_FILE} even if there is a store."),
) -> None:
    """List the lines added since HEAD that a rule forbids. It exits 1 if there are any.

    Where there is no store, as in CI, the rules are those of the shared file.
    """
    if staged and base is not None:
        raise InvalidInput("Give --staged or --base, and not both.")
    desk = call.desk if call.settings.store.exists() and not shared else None
    report = check_changes(working_folder(), desk, base, staged=staged)
    out.json(asdict(report))
    for each in report.breaches:
        place = f"{one_line(each.path, 4000)}:{each.line}:"
        out.line((place, "bold"), f" {one_line(each.text, 300)}")
    rules = f"{count(report.rules, 'rule')} in {report.source}"
    found = count(len(report.breaches), "breach", "breaches")
    out.note(f"Held {count(report.files, 'changed file')} against {rules}: {found}.")
    if report.unapproved:
        out.note(
            f"{SHARED_FILE} has {count(report.unapproved, 'pattern')} that you have not approved. "
            "See memdesk review, or check by the file with --shared."
        )
    if report.breaches:
        call.exit_code = FAILED
