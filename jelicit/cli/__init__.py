"""The `jelicit` command. Each command imports NumPy and JAX only once it runs."""

import os
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from jelicit._core.errors import JelicitError
from jelicit.cli import bliss, dirichlet, fit, predict, read, study
from jelicit.cli._output import Exit, tell
from jelicit.cli._process import prepare_process
from jelicit.cli.app import app as workshop

app = App(
    name="jelicit",
    help="Turn experts' judgements into priors, and fit Bliss functional regression.",
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
    result_action="return_value",
)
for position, command in enumerate([dirichlet.dirichlet, fit.fit, bliss.bliss, predict.predict]):
    app.command(command, sort_key=position)
app.command(study.study, sort_key=8)
app.command(workshop, sort_key=9)
app.command(read.app)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    prepare_process()
    return int(_run(arguments))


def _run(arguments: Sequence[str] | None) -> int:
    try:
        status = app(arguments, print_error=False, exit_on_error=False)
        sys.stdout.flush()
    except CycloptsError as error:
        error.verbose = False
        tell(f"{error} See --help.")
        return Exit.USAGE
    except JelicitError as error:
        tell(str(error))
        return Exit.BAD_INPUT
    except MemoryError:
        tell("Out of memory; use fewer rows or grid points, or a computer with more.")
        return Exit.BAD_INPUT
    except KeyboardInterrupt:
        return Exit.INTERRUPTED
    except BrokenPipeError:
        # `head` has left. Python would complain at exit about what is still in the buffer.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return Exit.PIPE_CLOSED
    except OSError as error:
        tell(f"{error}; check the disk and the path.")
        return Exit.BAD_INPUT
    return status or Exit.OK
