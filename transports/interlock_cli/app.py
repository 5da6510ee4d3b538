"""Runs one command line, and turns every failure into a message and an exit status."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

import click

from interlock.errors import InterlockError, InvalidInput, NotAllowed, as_interlock_error
from interlock.files import write_durably
from interlock.host import Host
from interlock.settings import Assembly
from interlock_cli.commands import VerbCommand, expand_flags, global_options
from interlock_cli.output import report

HELP = """Parallel coding agents on one repository: conflicts surface at the edit, and only tested work lands.

Exit status: 0 done, 2 refused, 1 error."""
MORE = """`interlock COMMAND --help` explains one command. `interlock --help-all` lists them all, and the
options that every command takes. To see Interlock at work on a scratch repository, run `interlock demo`."""
A_DAY = ("init", "run", "start", "status", "ui", "diff", "land", "pr", "undo", "clean")
FIRST_SECTIONS = ("Everyday", "Intents")
LAST_SECTION = "Upkeep"
INTERRUPTED = 130

# By shell: where its completion script goes, the file that must load that, and what it must run first.
_COMPLETION = {
    "bash": (".bash_completions/interlock.sh", ".bashrc", ""),
    "zsh": (".zfunc/_interlock", ".zshrc", "autoload -Uz compinit; compinit; "),
    "fish": (".config/fish/completions/interlock.fish", None, ""),
}


def _completion(ctx: click.Context, option: click.Parameter, asked: bool) -> None:
    if not asked or ctx.resilient_parsing:
        return
    from click.shell_completion import get_completion_class

    shell = Path(os.environ.get("SHELL", "")).name
    if shell not in _COMPLETION or (completion := get_completion_class(shell)) is None:
        raise InvalidInput(
            f"there is no completion for the shell {shell!r}", hint="Set SHELL to bash, zsh or fish."
        )
    script = completion(ctx.command, {}, "interlock", "_INTERLOCK_COMPLETE").source()
    if option.name == "show_completion":
        click.echo(script)
        ctx.exit()
    name, profile, first = _COMPLETION[shell]
    write_durably(Path.home() / name, script.encode())
    if profile:
        with (Path.home() / profile).open("a+b") as file:
            file.seek(0)
            if (line := f"{first}source ~/{name}".encode()) not in file.read().splitlines():
                file.write(b"\n%b\n" % line)
    click.echo(f"Installed {shell} completion in ~/{name}. It takes effect in a new terminal.")
    ctx.exit()


def _help_all(ctx: click.Context, option: click.Parameter, asked: bool) -> None:
    if asked and not ctx.resilient_parsing:
        formatter = ctx.make_formatter()
        click.Group.format_help(ctx.command, ctx, formatter)
        click.echo(formatter.getvalue(), nl=False)
        ctx.exit()


class Verbs(click.Group):
    """Every operation as a subcommand. Only the one that is run is imported."""

    def __init__(self, host: Host) -> None:
        self.host = host
        completions = {
            "--install-completion": "Install completion for your shell.",
            "--show-completion": "Print the completion script for your shell.",
        }
        params = global_options(hidden=False) + [
            click.Option([flag], is_flag=True, callback=_completion, help=text)
            for flag, text in completions.items()
        ]
        params.append(click.Option(["--help-all"], is_flag=True, callback=_help_all, help="Show this list."))
        settings = {"help_option_names": ["-h", "--help"], "max_content_width": 110}
        super().__init__(
            "interlock",
            params=params,
            help=HELP,
            context_settings=settings,
            invoke_without_command=True,
            callback=_help_if_no_verb,
        )
        click.version_option(package_name="interlock", message="interlock %(version)s")(self)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, expand_flags(self, ctx, args))

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [verb.name for verb in self.host.all_verbs()]

    def get_command(self, ctx: click.Context, cmd_name: str) -> VerbCommand | None:
        if ctx.resilient_parsing and cmd_name not in self.host.verbs:  # a word that is still being completed
            return None
        return VerbCommand(self.host.verb(cmd_name))

    def format_help(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        self.format_usage(ctx, formatter)
        self.format_help_text(ctx, formatter)
        with formatter.section("A day's commands, in order"):
            formatter.write_dl(
                [(name, self.host.verb(name).summary) for name in A_DAY if name in self.host.verbs]
            )
        formatter.write_paragraph()
        formatter.write_text(MORE)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {name: [] for name in FIRST_SECTIONS}
        for verb in self.host.all_verbs():
            sections.setdefault(verb.traits.get("section", "Other"), []).append((verb.name, verb.summary))
        for name in sorted(sections, key=LAST_SECTION.__eq__):
            if sections[name]:
                with formatter.section(name):
                    formatter.write_dl(sections[name])


def _help_if_no_verb(**_: object) -> None:
    ctx = click.get_current_context()
    if ctx.invoked_subcommand is None:
        click.echo(ctx.get_help())


def main(argv: Sequence[str], assembly: Assembly) -> int:
    try:
        return int(Verbs(assembly.host).main(argv, "interlock", standalone_mode=False, obj=assembly) or 0)
    except click.Abort as abort:  # how click passes on Ctrl-C and Ctrl-D
        if not isinstance(abort.__cause__, EOFError):
            return INTERRUPTED
        report("the input ended too soon")
    except click.UsageError as error:
        report(
            error.format_message(), f"See `{error.ctx.command_path if error.ctx else 'interlock'} --help`."
        )
    except Exception as error:
        if os.environ.get("INTERLOCK_DEBUG") and not isinstance(error, InterlockError | OSError):
            raise
        known = as_interlock_error(error)
        report(known.message, known.hint)
        return 2 if isinstance(known, NotAllowed) else 1
    finally:
        sys.stdout.flush()
    return 1
