#!/bin/sh
# Installs, upgrades or removes the rat-agent service on 64-bit Pi OS, Debian or Ubuntu.
set -eu
umask 022

CLONE=$(dirname "$(dirname "$(readlink -f "$0")")")
HOME_DIR=/opt/rat-agent
CURRENT=$HOME_DIR/current
CONFIG=/etc/rat-agent/config.toml
STATE=/var/lib/rat-agent
UNIT=/etc/systemd/system/rat-agent.service
POLKIT=/etc/polkit-1/rules.d/60-rat-agent.rules
BIN=/usr/local/bin
SHARE=/usr/local/share
PYTHON=${PYTHON:-/usr/bin/python3}

usage() {
    cat <<EOF
Usage: sudo $0 [--steer | --remove | --purge]

  (nothing)  install or upgrade; a new install only watches the links
  --steer    the same, and let the agent switch links
  --remove   remove the service; keep its config, learned state and cache
  --purge    remove those too
EOF
}

fail() {
    echo "install.sh: $1" >&2
    exit 1
}

# False while an image is being prepared in a chroot.
booted() { [ -d /run/systemd/system ]; }

completion_file() {
    case $2 in
        bash) echo "$SHARE/bash-completion/completions/$1" ;;
        zsh) echo "$SHARE/zsh/site-functions/_$1" ;;
        fish) echo "$SHARE/fish/vendor_completions.d/$1.fish" ;;
    esac
}

check_machine() {
    command -v systemctl >/dev/null || fail "this machine has no systemd; use 'pip install .' and 'rat-agent run'"
    [ "$(getconf LONG_BIT)" = 64 ] || fail "this system is 32-bit, and onnxruntime is not; install a 64-bit one"
    if ! "$PYTHON" -c 'import ensurepip' 2>/dev/null; then
        echo "Installing python3-venv..."
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends python3-venv >/dev/null
    fi
    "$PYTHON" -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
        fail "Python 3.11 or newer is needed; install one, then: sudo PYTHON=/usr/bin/python3.11 $0"
}

# Beside the running release, which a failed download must not harm.
build_release() {
    echo "Installing rat-agent and its libraries in $HOME_DIR..."
    mkdir -p "$HOME_DIR"
    release=$(mktemp -d "$HOME_DIR/release-XXXXXX")
    trap remove_unused_releases EXIT
    trap 'exit 130' INT TERM
    chmod 755 "$release"
    "$PYTHON" -m venv "$release"
    "$release/bin/pip" install --quiet --no-cache-dir --disable-pip-version-check --only-binary :all: \
        --constraint "$CLONE/constraints.txt" "$CLONE" || fail "pip failed, as it says above; the service is as it was"
    # So that the service can be removed after the clone is gone.
    install -m 755 "$CLONE/deploy/install.sh" "$release/install.sh"
}

remove_unused_releases() {
    for old in "$HOME_DIR"/release-*; do
        [ "$old" = "$(readlink "$CURRENT")" ] || rm -rf "$old"
    done
    rmdir --ignore-fail-on-non-empty "$HOME_DIR"
}

add_account() {
    groupadd --system --force netdev
    groupadd --system --force rat-agent
    id rat-agent >/dev/null 2>&1 ||
        useradd --system --gid rat-agent --home-dir "$STATE" --no-create-home --shell /usr/sbin/nologin rat-agent
    [ "${SUDO_USER:-root}" = root ] || usermod --append --groups rat-agent "$SUDO_USER"
}

write_config() {
    [ -e "$CONFIG" ] || install -D -m 644 "$CLONE/deploy/config.toml" "$CONFIG"
    if [ "$1" = --steer ]; then
        # First in the file, since any later place might be inside a table.
        if grep -Eq '^\s*steer\s*=' "$CONFIG"; then
            sed -Ei --follow-symlinks 's/^\s*steer\s*=\s*false/steer = true/' "$CONFIG"
        else
            sed -i --follow-symlinks '1i steer = true' "$CONFIG"
        fi
    fi
}

link_commands() {
    for name in rat-agent rat-controller; do
        ln -sfn "$CURRENT/bin/$name" "$BIN/$name"
        variable=_$(echo "$name" | tr a-z- A-Z_)_COMPLETE
        for shell in bash zsh fish; do
            env "$variable=${shell}_source" "$BIN/$name" | install -D -m 644 /dev/stdin "$(completion_file $name $shell)"
        done
    done
}

start_or_go_back() {
    systemctl daemon-reload
    systemctl restart rat-agent && return
    journalctl --unit rat-agent --lines 8 --no-pager --output cat >&2 || true
    if [ -n "$1" ]; then
        ln -sfn "$1" "$CURRENT"
        systemctl restart --no-block rat-agent
        fail "the service did not start, as it says above; the earlier release is back in place"
    fi
    systemctl stop rat-agent
    fail "the service did not start, as it says above; correct that and run this again"
}

install_service() {
    [ -f "$CLONE/pyproject.toml" ] || fail "to install or upgrade, run deploy/install.sh in a clone"
    check_machine
    build_release
    add_account
    write_config "$1"
    previous=$(readlink "$CURRENT" || true)
    ln -sfn "$release" "$CURRENT"
    link_commands
    install -D -m 644 "$CLONE/deploy/systemd/rat-agent.service" "$UNIT"
    install -D -m 644 "$CLONE/deploy/systemd/60-rat-agent.rules" "$POLKIT"
    systemctl enable --quiet rat-agent
    if booted; then
        start_or_go_back "$previous"
        echo "rat-agent is running. Try: sudo rat-agent status"
    else
        echo "rat-agent is installed, and starts at the next boot."
    fi
    [ "${SUDO_USER:-root}" = root ] || echo "After your next login, $SUDO_USER needs no sudo for that."
    grep -Eq '^\s*steer\s*=\s*true' "$CONFIG" ||
        echo "It only watches. To let it switch links, set steer = true in $CONFIG and: sudo systemctl reload rat-agent"
}

remove_service() {
    if [ -e "$UNIT" ]; then
        if booted; then systemctl stop rat-agent; fi
        systemctl disable --quiet rat-agent
    fi
    for name in rat-agent rat-controller; do
        [ "$(readlink "$BIN/$name")" != "$CURRENT/bin/$name" ] || rm "$BIN/$name"
        for shell in bash zsh fish; do rm -f "$(completion_file $name $shell)"; done
    done
    rm -rf "$UNIT" "$POLKIT" "$HOME_DIR"
    if booted; then systemctl daemon-reload; fi
    if [ "$1" = --purge ]; then
        rm -rf "$(dirname "$CONFIG")" "$STATE" "$UNIT.d"
        ! id rat-agent >/dev/null 2>&1 || userdel rat-agent 2>/dev/null
        ! getent group rat-agent >/dev/null || groupdel rat-agent
        echo "rat-agent is removed, with its config, learned state and cache."
    else
        echo "rat-agent is removed. $CONFIG and $STATE are kept; --purge removes them."
    fi
}

case $#:${1:-} in
    1:-h | 1:--help) usage && exit ;;
    0: | 1:--steer) action=install_service ;;
    1:--remove | 1:--purge) action=remove_service ;;
    *) fail "unknown arguments '$*'; see '$0 --help'" ;;
esac
[ "$(id -u)" = 0 ] || fail "this needs root; run: sudo $0 $*"
$action "${1:-}"
