from tests.support import run


def answers(service):
    ping = "org.freedesktop.DBus.Peer.Ping"
    return run("dbus-send", "--system", "--print-reply", f"--dest={service}", "/", ping).returncode == 0
