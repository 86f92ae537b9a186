#!/bin/sh
# Installs, upgrades or removes the rat-agent service on 64-bit Pi OS, Debian or Ubuntu.
set -eu
umask 022
PATH=$PATH:/usr/sbin:/sbin

CLONE=$(dirname "$(dirname "$(readlink -f "$0")")")
HOME_DIR=/opt/rat-agent
CURRENT=$HOME_DIR/current
CONFIG=/etc/rat-agent/config.toml
GROUP=/etc/rat-agent/group.pem
STATE=/var/lib/rat-agent
UNIT=/etc/systemd/system/rat-agent.service
POLKIT=/etc/polkit-1/rules.d/60-rat-agent.rules
BIN=/usr/local/bin
SHARE=/usr/local/share
PYTHON=${PYTHON:-/usr/bin/python3}

usage() {
    cat <<EOF
Usage: sudo $0 [--steer] [--group FILE]
       sudo $0 --remove | --purge

Installs or upgrades. With no option, a new install only watches the links.

  --steer       let the agent switch links
  --group FILE  share downloads with the devices that have this group file; it is made if it does not exist
  --remove      remove the service; keep its config, learned state and cache
  --purge       remove those too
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
    set --
    "$PYTHON" -c 'import ensurepip' 2>/dev/null || set -- python3-venv
    command -v nft >/dev/null || set -- "$@" nftables
    command -v ip >/dev/null || set -- "$@" iproute2
    if [ $# -gt 0 ]; then
        echo "Installing $*..."
        apt-get update -qq || true # one stale source need not stop the others
        DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null ||
            fail "could not install $*; install them, and run this again"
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
    # So that it can be removed, or gone back to, without the clone that it came from.
    install -m 755 "$CLONE/deploy/install.sh" "$release"
    install -m 644 "$CLONE"/deploy/systemd/* "$release"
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
    # Before the first start, 'sudo rat-agent get' would make it root's.
    [ -e "$STATE" ] || install -d -m 750 -o rat-agent -g rat-agent "$STATE"
    [ "${SUDO_USER:-root}" = root ] || usermod --append --groups rat-agent "$SUDO_USER"
}

write_config() {
    [ -s "$CONFIG" ] || install -D -m 644 "$CLONE/deploy/config.toml" "$CONFIG"
    # A config that was written by hand may lack what the service needs.
    grep -Eq '^\s*state_dir\s*=' "$CONFIG" || set_key '' state_dir "\"$STATE\""
    grep -Eq '^\s*control_group\s*=' "$CONFIG" || set_key '' control_group '"rat-agent"'
    [ -z "$steer" ] || set_key '' steer true
    if [ -n "$group_file" ]; then
        # The file that this replaces may be the last copy of another group's key.
        cmp -s "$group_file" "$GROUP" || install --backup=numbered -o rat-agent -m 400 "$group_file" "$GROUP"
        set_key cache group_file "\"$GROUP\""
    fi
}

# Arguments: the table, or nothing for the top; the key; its value.
set_key() {
    if grep -Eq "^#?\s*$2\s*=" "$CONFIG"; then
        live=$(grep -Eq "^\s*$2\s*=" "$CONFIG" || echo '#')
        change="0,/^$live\s*$2\s*=.*/s||$2 = $3|"
    elif [ -z "$1" ]; then
        change="1i $2 = $3"
    else
        grep -Eq "^\s*\[$1\]" "$CONFIG" || printf '\n[%s]\n' "$1" >>"$CONFIG"
        change="/^\s*\[$1\]/a $2 = $3"
    fi
    sed -Ei --follow-symlinks "$change" "$CONFIG"
}

make_or_check_group() {
    if [ ! -e "$group_file" ]; then
        "$release/bin/rat-agent" group new -- "$group_file" >/dev/null
        chown "${SUDO_USER:-root}:" -- "$group_file"
        echo "Made a new group. Copy $group_file privately to each other device, and install there with --group."
    fi
    "$release/bin/python" -P -c '
import pathlib, sys
from agent.errors import UserError
from agent.group.file import GroupFile
try:
    GroupFile(pathlib.Path(sys.argv[1]))
except UserError as error:
    sys.exit(f"install.sh: {error}")' "$group_file"
}

activate() {
    ln -sfn "$1" "$CURRENT"
    install -D -m 644 "$1/rat-agent.service" "$UNIT"
    install -D -m 644 "$1/60-rat-agent.rules" "$POLKIT"
    if booted; then systemctl daemon-reload; fi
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
    systemctl restart rat-agent && return
    journalctl --unit rat-agent --lines 8 --no-pager --output cat >&2 || true
    if [ -n "$1" ]; then
        activate "$1"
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
    [ -z "$group_file" ] || make_or_check_group
    add_account
    write_config
    previous=$(readlink "$CURRENT" || true)
    activate "$release"
    link_commands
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

# A tool that was pointed at the cache could download nothing once it is gone.
undo_cache_setup() {
    "$CURRENT/bin/rat-agent" cache setup apt --undo || true
    for tool in pip uv huggingface containers; do
        runuser -u "${SUDO_USER:-root}" -- "$CURRENT/bin/rat-agent" cache setup $tool --undo || true
    done
}

remove_service() {
    if [ -x "$CURRENT/bin/rat-agent" ]; then undo_cache_setup | grep -v 'has no setting' || true; fi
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
    if [ "$removal" = --purge ]; then
        rm -rf "$(dirname "$CONFIG")" "$STATE" "$UNIT.d"
        ! id rat-agent >/dev/null 2>&1 || userdel rat-agent 2>/dev/null
        ! getent group rat-agent >/dev/null || groupdel rat-agent
        echo "rat-agent is removed, with its config, learned state and cache."
    else
        echo "rat-agent is removed. $CONFIG and $STATE are kept; --purge removes them."
    fi
}

arguments=$* steer='' group_file='' removal=''
while [ $# -gt 0 ]; do
    case $1 in
        -h | --help) usage && exit ;;
        --steer) steer=yes ;;
        --group) group_file=${2:-} && { [ -n "$group_file" ] || fail "--group needs a file"; } && shift ;;
        --remove | --purge) removal=$1 ;;
        *) fail "unknown option '$1'; see '$0 --help'" ;;
    esac
    shift
done
[ -z "$removal" ] || [ "$removal" = "$arguments" ] || fail "$removal takes no other option"
[ "$(id -u)" = 0 ] || fail "this needs root; run: sudo $0 $arguments"
if [ -n "$removal" ]; then remove_service; else install_service; fi
