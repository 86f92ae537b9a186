import os

from agent.control_server import sole_daemon
from tests.support import needs


@needs(root=True)
def test_what_root_writes_in_another_users_folder_becomes_theirs_but_no_file_outside(tmp_path):
    (theirs := tmp_path / "state").mkdir()
    os.chown(theirs, 1234, 1234)
    (outside := tmp_path / "outside").touch()
    with sole_daemon(theirs):
        (theirs / "cache").mkdir()
        (theirs / "cache/index").touch()
        (theirs / "soft").symlink_to(outside)
        (theirs / "hard").hardlink_to(outside)
    assert [path.stat().st_uid for path in (theirs / "cache", theirs / "cache/index", outside)] == [
        1234,
        1234,
        0,
    ]
