"""Sharing a project's memories with a team, through git."""

from memdesk.cli import options
from memdesk.cli.caller_and_errors import Invocation
from memdesk.cli.help_and_parsing import command, flag
from memdesk.cli.output import FAILED, out
from memdesk.cli.print_memories import print_doubted
from memdesk.core.display import count, one_line
from memdesk.core.errors import InvalidInput
from memdesk.core.model import SHARED_FILE, MemoryType
from memdesk.core.model.queries import Filters

_WOULD = {"added": "Would add", "changed": "Would change", "removed": "Would remove"}


@command()
def share(
    call: Invocation,
    ids: list[str] = options.OPTIONAL_IDS,
    everything: bool = flag("--all", "Every memory that this project keeps."),
    types: list[str] = options.TYPES,
    tags: list[str] = options.TAGS,
    remove: bool = flag("--remove", "Take them out of the file."),
    dry_run: bool = options.DRY_RUN,
) -> None:
    """Write chosen memories to .memdesk/shared.md, for you to commit.

    With none chosen, it writes what you have since changed or retired.
    """
    is_filtered = everything or types or tags
    if (ids and is_filtered) or (remove and not ids):
        raise InvalidInput("Give ids, or else --all, --type or --tag. --remove takes ids.")
    person = call.person("share memories")
    chosen = call.memories(ids)
    if is_filtered:
        kinds = tuple(map(MemoryType.parse, options.split_commas(types)))
        chosen = person.own_memories(Filters(types=kinds, tags=options.split_commas(tags)))
        if not chosen:
            raise InvalidInput("No approved memory of this project matches. See: memdesk search")
    shared = person.share(chosen, remove=remove, dry_run=dry_run)
    groups = {"added": shared.added, "changed": shared.changed, "removed": shared.removed}
    for verb, memories in groups.items():
        for memory in memories:
            text = f"  {one_line(memory.text or '(erased)', 200)}"
            label = f"{_WOULD[verb]:<13}" if dry_run else f"{verb.capitalize():<8}"
            out.line(label, (memory.short_id, "id"), text)
    holds = count(shared.items, "memory", "memories")
    if dry_run:
        out.line(f"Dry run: {SHARED_FILE} would hold {holds}.")
    elif any(groups.values()):
        out.line(f"{SHARED_FILE} holds {holds}. Commit it: git add .memdesk && git commit")
    elif shared.doubted:
        out.line(f"{SHARED_FILE} was not changed.")
    elif shared.items:
        out.line(f"{SHARED_FILE} holds {holds}, and has all your changes.")
    else:
        out.line("Nothing is shared yet. Choose memories: memdesk share ID..., or --all")
    print_doubted(shared.doubted, "Not shared, because a possible secret is in")
    if shared.waiting:
        waiting = count(
            shared.waiting, "change from the team awaits", "changes from the team await"
        )
        out.line(f"{waiting} review. Open memdesk.")
    if shared.problem:
        out.note(shared.problem)
        call.exit_code = FAILED
    ids_by_verb = {verb: [memory.id for memory in group] for verb, group in groups.items()}
    ids_by_verb["doubted"] = [memory.id for memory in shared.doubted]
    out.json(
        {
            "path": shared.path,
            **ids_by_verb,
            "items": shared.items,
            "waiting": shared.waiting,
            "problem": shared.problem,
        }
    )
