"""Synthesizes the local variant in a child process, so that CDK's Node process ends with it."""

import os
import sys
from pathlib import Path

from lenscheck.errors import LenscheckError, SetupError
from lenscheck.settings import Settings
from lenscheck_infra.local.processes import process_group

STACK_NAME = "Lenscheck"


def synthesize_assembly(settings: Settings, scratch: Path) -> Path:
    """Returns the directory of the cloud assembly."""
    settings_file, assembly, log = scratch / "settings.json", scratch / "assembly", scratch / "synthesis.log"
    settings_file.write_text(settings.model_dump_json(), encoding="utf-8")
    # CDK's check of the template against AWS's rules would take most of the start, and only warn in a log nobody sees.
    environment = {**os.environ, "TMPDIR": str(scratch), "CDK_VALIDATION": "false"}
    with process_group(__name__, str(settings_file), str(assembly), environment=environment, log=log) as process:
        if process.wait() != 0:
            raise SetupError(f"the stack could not be synthesized: {log.read_text(errors='replace')[-2000:].strip()}")
    return assembly


def _main(settings_file: Path, assembly: Path) -> None:
    try:
        from lenscheck_infra.app import synthesize

        settings = Settings.model_validate_json(settings_file.read_bytes())
        synthesize(settings, assembly, stack_name=STACK_NAME, local=True)
    except LenscheckError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    _main(Path(sys.argv[1]), Path(sys.argv[2]))
