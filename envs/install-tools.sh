#!/bin/sh
# Installs PAPI and Valgrind where it can, and never fails: times can be measured without them.
set -u
prefix=$PWD/.venv/tools

[ "$(uname -s)" = Linux ] || exit 0
[ -f "$prefix/include/papi.h" ] && [ -x "$prefix/bin/valgrind" ] && exit 0

# conda-forge first, because distributions' older PAPI switches itself off on new CPUs.
for conda in micromamba mamba conda; do
    command -v "$conda" >/dev/null || continue
    echo "Installing PAPI and Valgrind into .venv/tools."
    rm -rf "$prefix"
    "$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
        'papi>=7.2' valgrind && exit 0
done

if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
    echo "Installing PAPI and Valgrind with apt."
    export DEBIAN_FRONTEND=noninteractive
    apt-get update -qq && apt-get install -y -qq libpapi-dev papi-tools valgrind >/dev/null && exit 0
fi

cat >&2 <<'TEXT'
PAPI (hardware counters) and Valgrind (simulated counters) could not be installed.
Going on with what this machine has; `.venv/bin/hwsweep doctor` shows what that is. To add them,
  install micromamba or conda, and run: make tools
  or, on Debian and Ubuntu:             sudo apt install libpapi-dev valgrind
  or, on a cluster:                     module load papi
TEXT
