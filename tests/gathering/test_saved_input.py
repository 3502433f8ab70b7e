"""Zip archives, `df` output and configuration dumps as input of `analyze`."""

import zipfile

import pytest

from condor_triage.analyze.run import analyze, observations
from condor_triage.config.settings import Settings
from condor_triage.errors import UserError
from tests.support.recordings import inputs

MB = 2**20


def zipped(folder, target):
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in sorted(folder.rglob("*.*")) + sorted(folder.rglob("*Log")):
            archive.writestr(f"..\\{path.relative_to(folder)}".replace("/", "\\"), path.read_bytes())
    return target


def test_a_zip_archive_gives_what_its_folder_does(tmp_path):
    folder, settings = inputs("config_crashes_schedd"), Settings(timezone="America/Chicago")
    packed, plain = (analyze([path], settings) for path in (zipped(folder, tmp_path / "a.zip"), folder))
    assert [(each.id, each.summary) for each in packed.incidents] == [
        (each.id, each.summary) for each in plain.incidents
    ]
    assert (packed.incidents[0].kind, packed.warnings, plain.warnings) == ("bad_configuration", [], [])


def test_a_zip_archive_that_is_cut_off_is_named(tmp_path):
    archive = zipped(inputs("config_crashes_schedd"), tmp_path / "a.zip")
    archive.write_bytes(archive.read_bytes()[:5000])
    with pytest.raises(UserError, match=r"a\.zip: is a zip archive that is cut off"):
        analyze([archive], Settings())


def headroom(tmp_path, text, name="ap1.20260302T090000Z.txt"):
    (tmp_path / name).write_text(text)
    [beat] = observations([tmp_path], Settings())
    return [(beat.host, each.resource, each.of, each.limit, each.free) for each in beat.report.headroom]


@pytest.mark.parametrize(
    "text",
    [
        "Filesystem 1024-blocks Used Available Capacity Mounted on\n/dev/a 2200 1024 1024 50% /my disk\n",
        "Filesystem Type 1M-blocks Used Available Use% Mounted on\r\n/dev/long\r\n   xfs 2 1 1 50% /my disk\r\n",
        "$ df -h\nFilesystem Size Used Avail Use% Mounted on\n/dev/a 2.0M 1.0M 1.0M 50% /my disk\nu 1M 1M 0 1% /dev\n",
        "Dateisystem Größe Benutzt Verf. Verw% Eingehängt auf\n/dev/a 2,0M 1,0M 1,0M 50% /my disk\n",
        "Sys. de fichiers blocs de 1K Utilisé Disponible Uti% Monté sur\n/dev/a 2048 1024 1024 50% /my disk\n",
    ],
)
def test_df_is_read_in_its_usual_forms(text, tmp_path):
    assert headroom(tmp_path, text) == [("ap1", "space", "/my disk", 2 * MB, MB)]


def test_df_of_inodes(tmp_path):
    text = "Filesystem Inodes IUsed IFree IUse% Mounted on\n/dev/a 300 100 200 34% /var\n/dev/b 0 0 0 - /btrfs\n"
    assert headroom(tmp_path, text) == [("ap1", "inodes", "/var", 300, 200)]


def test_several_runs_of_df_in_one_file_are_refused_with_the_cure(tmp_path):
    with pytest.raises(UserError, match="save each in a file of its own"):
        headroom(tmp_path, "Filesystem 1024-blocks Used Available Capacity Mounted on\n/dev/a 2 1 1 50% /\n" * 2)
