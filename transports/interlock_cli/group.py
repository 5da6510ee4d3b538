"""The typer group, which finds verbs lazily."""

from collections.abc import Sequence
from typing import Annotated, Any

import typer

from interlock.host import Host
from interlock_cli.commands import GLOBAL_OPTIONS, build_command, with_parameters
from interlock_cli.output import report
from interlock_cli.parsing import Group

HELP = """Parallel coding agents on one repository: conflicts surface at the edit, and only tested work lands.

Exit status: 0 done, 2 refused, 1 error. These options work on either side of the command."""
FIRST_SECTIONS = ("Everyday", "Intents")
LAST_SECTION = "Upkeep"


class Verbs(Group):
    host: Host

    def list_commands(self, ctx: Any) -> list[str]:
        return [verb.name for verb in self.host.all_verbs()]

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if ctx.resilient_parsing and cmd_name not in self.host.verbs:
            return None
        return build_command(self.host.verb(cmd_name))

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {name: [] for name in FIRST_SECTIONS}
        for verb in self.host.all_verbs():
            summary = verb.doc.split("\n\n")[0].replace("\n", " ")
            sections.setdefault(verb.traits.get("section", "Other"), []).append((verb.name, summary))
        for name in sorted(sections, key=LAST_SECTION.__eq__):
            if sections[name]:
                with formatter.section(name):
                    formatter.write_dl(sections[name])


def _version(asked: bool) -> None:
    if asked:
        from importlib import metadata

        typer.echo(f"interlock {metadata.version('interlock')}")
        raise typer.Exit


def _root(ctx: typer.Context, **options: Any) -> None:
    ctx.obj = options
    if ctx.invoked_subcommand is None:
        typer.echo(ctx.get_help())


def run_group(host: Host, argv: Sequence[str]) -> int:
    version = typer.Option("--version", callback=_version, is_eager=True, help="Show the version and exit.")
    options = {**GLOBAL_OPTIONS, "version": (Annotated[bool, version], False)}
    app = typer.Typer(cls=Verbs, help=HELP, rich_markup_mode=None, invoke_without_command=True)
    app.callback(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})(
        with_parameters(_root, options)
    )
    group: Any = typer.main.get_command(app)
    group.host = host
    try:
        return int(group.main(argv, prog_name="interlock", standalone_mode=False) or 0)
    except typer.TyperException as error:
        usage = getattr(error, "ctx", None)
        report(error.format_message(), f"See `{usage.command_path if usage else 'interlock'} --help`.")
    except typer.Abort:
        report("interrupted")
    return 1
