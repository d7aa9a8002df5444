#!/usr/bin/env bash
# ./run.sh ARGS     installs what is missing, then runs `neurosil ARGS`
# ./run.sh test     runs the tests
# ./run.sh lint     runs ruff, mypy and import-linter
# PYTHON names the interpreter for a new .venv. The default is the version in .python-version.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
venv=$root/.venv
version=$(<"$root/.python-version")
python=${PYTHON:-python$version}

say() { echo "run.sh: $*" >&2; }
has() { command -v "$1" >/dev/null; }
# A version manager picks its Python by the folder.
in_root() { (cd "$root" && "$@"); }

install_system_tools() {
    local apt=() brew=() sudo=()
    has iverilog || { apt+=(iverilog); brew+=(icarus-verilog); }
    has ngspice || { apt+=(ngspice); brew+=(ngspice); }
    # cocotb loads Python's shared library, which Debian keeps in python3-dev.
    local complete='import ensurepip, os, sysconfig; assert os.path.exists(sysconfig.get_config_h_filename())'
    [ -x "$venv/bin/python" ] || in_root "$python" -c "$complete" 2>/dev/null ||
        { apt+=("python$version-venv" "python$version-dev"); brew+=("python@$version"); }
    [ ${#apt[@]} -gt 0 ] || return 0
    if has apt-get; then
        say "installing ${apt[*]} with apt-get"
        [ "$(id -u)" = 0 ] || sudo=(sudo)
        "${sudo[@]}" apt-get update -qq &&
            "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${apt[@]}"
    elif has brew; then
        say "installing ${brew[*]} with Homebrew"
        brew install "${brew[@]}"
    else
        say "found neither apt-get nor Homebrew to install ${apt[*]}"
        return 1
    fi
}

install_package() {
    local extras=$1 stamp=$venv/installed$1
    cmp -s "$root/pyproject.toml" "$stamp" && return
    [ -x "$venv/bin/python" ] || in_root "$python" -c '' 2>/dev/null ||
        { say "needs Python $version; install it, or set PYTHON to it"; exit 3; }
    say "installing neurosil$extras into $venv"
    { [ -x "$venv/bin/pip" ] || in_root "$python" -m venv "$venv"; } &&
        "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --editable "$root$extras" ||
        { say "the installation failed"; exit 3; }
    cp "$root/pyproject.toml" "$stamp"
}

# Without a simulator much still works, and the commands that need one say so.
install_system_tools >&2 || say "going on without them"

case ${1:-} in
test)
    install_package '[test]' >&2
    cd "$root" && exec "$venv/bin/pytest" --numprocesses 2 --dist loadfile "${@:2}"
    ;;
lint)
    install_package '[lint]' >&2
    cd "$root"
    "$venv/bin/ruff" check .
    "$venv/bin/ruff" format --check .
    "$venv/bin/mypy"
    "$venv/bin/lint-imports"
    ;;
*)
    install_package '' >&2
    exec "$venv/bin/neurosil" "$@"
    ;;
esac
