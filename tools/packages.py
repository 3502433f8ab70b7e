"""python -m tools.packages: builds the deb and the RPM, each with the pinned wheels for its distribution's Python."""

import gzip
import os
import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import click
from click.shell_completion import BashComplete, ZshComplete

from condor_triage.cli.main import main
from tools import man_page

ROOT = Path(__file__).parents[1]
OLDEST_GLIBC = 17
NFPM = "github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.43.0"


class Distribution(NamedTuple):
    python: str
    glibc: int
    """Its minor version."""
    release_suffix: str


DISTRIBUTIONS = {"deb": Distribution("3.13", 41, "~deb13"), "rpm": Distribution("3.11", 34, ".el9")}


@click.command()
@click.argument("packagers", nargs=-1, type=click.Choice(list(DISTRIBUTIONS)))
@click.option("--release", default=1, help="Raise it for a new package of the same version.")
@click.option("--into", type=click.Path(file_okay=False, path_type=Path), default=ROOT / "dist")
def build(packagers: tuple[str, ...], release: int, into: Path) -> None:
    if not shutil.which("nfpm"):
        raise click.ClickException(f"nfpm is not on the PATH; with Go: go install {NFPM}")
    into.mkdir(parents=True, exist_ok=True)
    os.umask(0o022)
    for packager in packagers or DISTRIBUTIONS:
        distribution = DISTRIBUTIONS[packager]
        with tempfile.TemporaryDirectory() as scratch:
            _make_environment(Path(scratch, "opt"), distribution)
            _add_shared_files(Path(scratch))
            variables = {
                "VERSION": version("condor-triage"),
                "RELEASE": f"{release}{distribution.release_suffix}",
                "PYTHON": f"python{distribution.python}",
            }
            command = ["nfpm", "package", "-f", "deploy/packages/nfpm.yaml", "-p", packager, "-t", into.resolve()]
            subprocess.run(command, cwd=scratch, env=os.environ | variables, check=True)


def _make_environment(prefix: Path, distribution: Distribution) -> None:
    """A virtual environment, so that it and HTCondor's own bindings never see each other."""
    library = prefix / f"lib/python{distribution.python}/site-packages"
    platforms = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(OLDEST_GLIBC, distribution.glibc + 1))]
    install = "-m pip install -q --disable-pip-version-check --no-compile --only-binary :all: -c constraints.txt"
    command = [sys.executable, *install.split(), "--target", library, "--python-version", distribution.python]
    subprocess.run([*command, *(f"--platform={each}_x86_64" for each in platforms), ".[live,s3]"], cwd=ROOT, check=True)
    shutil.rmtree(library / "bin")
    for origin in library.glob("*.dist-info/direct_url.json"):
        origin.unlink()  # it names the folder that the package was built in
    (prefix / "bin").mkdir()
    (prefix / "bin/python").symlink_to(f"/usr/bin/python{distribution.python}")
    (prefix / "pyvenv.cfg").write_text("home = /usr/bin\ninclude-system-site-packages = false\n")
    shutil.copy(ROOT / "deploy/packages/condor-triage", prefix / "bin")


def _add_shared_files(folder: Path) -> None:
    shutil.copytree(ROOT / "deploy", folder / "deploy")
    shutil.copytree(ROOT / "docs", folder / "doc/docs")
    for linked in ("schemas", "examples", "deploy/fluent-bit", "deploy/grafana", "deploy/nginx", "deploy/prometheus"):
        shutil.copytree(ROOT / linked, folder / "doc" / linked)
    for name in ("README.md", "CHANGELOG.md", "LICENSE"):
        shutil.copy(ROOT / name, folder / "doc")
    for shell in (BashComplete, ZshComplete):
        (folder / shell.name).write_text(shell(main, {}, "condor-triage", "_CONDOR_TRIAGE_COMPLETE").source())
    (folder / "condor-triage.1.gz").write_bytes(gzip.compress(man_page.page().encode(), mtime=0))


if __name__ == "__main__":
    build()
