import pytest
from click.testing import CliRunner

from condor_triage.cli.main import main


@pytest.fixture
def run():
    return lambda *arguments, **options: CliRunner().invoke(main, ["analyze", *map(str, arguments)], **options)
