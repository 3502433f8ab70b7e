import pytest

from condor_triage.config.settings import Settings
from condor_triage.errors import UserError
from condor_triage.runtime import disk


@pytest.fixture
def mounted(tmp_path, monkeypatch):
    def mounted(kind):
        table = f"/dev/vda / ext4 rw 0 0\nnas:/x {tmp_path}/my\\040home {kind} rw 0 0\n"
        (tmp_path / "mounts").write_text(f"{table}tmpfs {tmp_path}/my\\040home/local tmpfs rw 0 0\n")
        monkeypatch.setattr(disk, "MOUNTS", tmp_path / "mounts")
        (tmp_path / "my home").mkdir()
        return tmp_path / "my home"

    return mounted


@pytest.mark.parametrize("kind", ["nfs", "nfs4", "cifs", "lustre", "fuse.sshfs", "fuse"])
def test_a_network_filesystem_is_refused_also_through_a_link(tmp_path, mounted, kind):
    home = mounted(kind)
    (tmp_path / "link").symlink_to(home)
    with pytest.raises(UserError, match=rf"network filesystem \({kind}\)"):
        disk.state_dir(Settings(state=tmp_path / "link" / "state"), "bus")
    assert list(home.iterdir()) == []
    assert disk.state_dir(Settings(state=home / "local"), "bus").is_dir()


@pytest.mark.parametrize("kind", ["xfs", "fuseblk", "fuse.fuse-overlayfs"])
def test_a_local_one_is_taken_and_made_private(mounted, kind):
    directory = disk.state_dir(Settings(state=mounted(kind)), "bus")
    assert {path.stat().st_mode & 0o777 for path in (directory, directory.parent)} == {0o700}


def test_a_directory_with_other_things_keeps_its_mode(tmp_path):
    (tmp_path / "thesis.tex").touch()
    tmp_path.chmod(0o755)
    assert disk.state_dir(Settings(state=tmp_path), "bus").stat().st_mode & 0o777 == 0o700
    assert tmp_path.stat().st_mode & 0o777 == 0o755
