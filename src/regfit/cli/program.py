"""The `regfit` command, and how each kind of ending becomes an exit status."""

import sys
from contextlib import suppress

import click

from regfit import __version__
from regfit.cli.fit import fit, select
from regfit.cli.output import ReaderGone, complain
from regfit.cli.predict import predict
from regfit.errors import RegfitError
from regfit.runtime.files import all_or_none

INTERRUPTED = 130


@click.group(commands=[fit, select, predict], context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="regfit %(version)s")
def regfit() -> None:
    """Regression on CSV files, in one line.

    \b
      regfit fit     blossom.csv --y bloom_doy --x temp_feb,temp_mar
      regfit select  blossom.csv --y bloom_doy --save model.json
      regfit predict model.json next_year.csv
    """


def exit_status() -> int:
    try:
        with all_or_none(), suppress(ReaderGone):
            regfit.main(prog_name="regfit", standalone_mode=False, windows_expand_args=False)
            sys.stdout.flush()
        return 0
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except RegfitError as error:
        complain("Error", str(error))
        return error.exit_code
    except click.Abort, KeyboardInterrupt:
        complain("Error", "interrupted.")
        return INTERRUPTED
    except SystemExit as ending:
        return int(ending.code or 0)
    except MemoryError:
        complain("Error", "out of memory. Use fewer columns, levels or groups.")
        return 1
    except OSError as error:
        complain("Error", f"cannot write the output: {error.strerror or error}.")
        return 1
