"""`memdesk project`: which folders share their memories, and under what name."""

from pathlib import Path

from memdesk.cli.caller_and_errors import Invocation
from memdesk.cli.help_and_parsing import argument, command, flag, top_level
from memdesk.cli.output import out
from memdesk.core.display import count, from_home, one_line
from memdesk.core.model import SHORT_ID

group = top_level("project", help="List, rename and merge projects.", no_args_is_help=True)


_PROJECT_HELP = "A project's name or id. A dot is this folder's."


@command("list", group=group)
def list_projects(call: Invocation) -> None:
    """List the projects, with the folders and remotes that they are known by."""
    records = []
    for each in call.reader.projects():
        project, short_id = each.project, each.project.id[:SHORT_ID]
        kept = count(each.memories, "memory", "memories")
        if each.is_here:
            kept += ", this folder"
        out.line((short_id, "id"), f"  {one_line(project.name)}", (f"  {kept}", "dim"))
        for place in (*(from_home(it, Path.home()) for it in each.folders), *each.remotes):
            out.dim(f"          {one_line(place)}")
        for other in each.lookalikes:
            merge = f"memdesk project merge {short_id} {other.id[:SHORT_ID]}"
            out.warning(f"          Perhaps a double. Join: {merge}")
        records.append(
            {
                "id": project.id,
                "name": project.name,
                "memories": each.memories,
                "here": each.is_here,
                "folders": each.folders,
                "remotes": each.remotes,
                "like": [other.id for other in each.lookalikes],
            }
        )
    advice = "No projects yet. A repository becomes one with its first memory."
    out.end_list("projects", records, advice)


@command(group=group)
def rename(
    call: Invocation,
    project: str = argument("PROJECT", _PROJECT_HELP),
    name: str = argument("NAME"),
) -> None:
    """Give a project a name that stays, whatever becomes of its remote."""
    renamed = call.person("rename a project").rename_project(project, name)
    out.result(f"It is now called {one_line(renamed.name)}.", id=renamed.id, name=renamed.name)


@command(group=group)
def merge(
    call: Invocation,
    project: str = argument("PROJECT", _PROJECT_HELP),
    into: str = argument("INTO", _PROJECT_HELP),
    dry_run: bool = flag("--dry-run", "Only say what would move."),
) -> None:
    """Move all that one project has into another. There is no undo."""
    kept, moved = call.person("merge projects").merge_projects(project, into, dry_run=dry_run)
    verb = "Would move" if dry_run else "Moved"
    out.result(
        f"{verb} {count(moved, 'memory', 'memories')} into {one_line(kept.name)}.",
        id=kept.id,
        name=kept.name,
        moved=moved,
    )


@command("name", group=group)
def name_folder(
    call: Invocation,
    name: str = argument("NAME"),
    folder: Path = argument("[FOLDER]", default=Path()),
) -> None:
    """Make a folder a project, or part of the project of that name. It needs no git."""
    project = call.person("name a project").name_folder(folder, name)
    out.result(
        f"That folder now belongs to {one_line(project.name)}.", id=project.id, name=project.name
    )
