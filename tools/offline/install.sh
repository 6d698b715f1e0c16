#!/bin/sh
# Installs tilesweep from the wheels beside this script, with no network and no root.
set -eu
unset CDPATH

usage="Usage: [PYTHON=/path/to/python3] sh install.sh FOLDER
Installs tilesweep as a virtual environment in FOLDER, which must be new or empty."

fail() {
  printf '%s\n' "$@" >&2
  exit 1
}

check_files() {
  command -v sha256sum >/dev/null || fail "Cannot check the bundle: put coreutils' sha256sum on PATH."
  (cd "$bundle" && sha256sum --check --quiet --strict SHA256SUMS >&2) ||
    fail "The bundle is damaged or incomplete. Copy the archive again, and unpack all of it."
}

check_host() {
  [ "$(uname -m)" = "$machine" ] ||
    fail "This bundle is for $machine, and this host is $(uname -m)." \
      "Build another: make bundle PLATFORM=$(uname -m)"
  found=$(getconf GNU_LIBC_VERSION 2>/dev/null) ||
    fail "This bundle needs Linux with glibc $glibc or later, and getconf finds no glibc here." \
      "Use a host or a container that has it."
  minor=$(echo "$found" | cut -d . -f 2)
  [ "$minor" -ge "${glibc#2.}" ] ||
    fail "This bundle needs glibc $glibc or later, and this host has $found." \
      "Use a newer host or container, or try: make bundle PLATFORM=manylinux_2_${minor}_$machine"
}

# Prints 3.11 for a usual CPython 3.11, and more than that for a build that needs other wheels.
version_of() {
  "$1" -I -c 'import sys
name = sys.implementation.name.replace("cpython", "")
print("%s%d.%d%s" % (name, sys.version_info[0], sys.version_info[1], sys.abiflags))' 2>/dev/null
}

find_python() {
  if [ -n "${PYTHON:-}" ]; then set -- "$PYTHON"; else set -- "python$python_version" python3 python; fi
  seen=
  for python; do
    found=$(version_of "$python") || found="missing or unusable"
    [ "$found" != "$python_version" ] || return 0
    seen="$seen, $python is $found"
  done
  fail "This bundle needs Python $python_version, but${seen#,}." \
    "Name one with PYTHON=/path/to/python$python_version, or build a bundle for the host's Python" \
    "(3.11 or later): make bundle PYTHON_VERSION=..."
}

claim_folder() {
  made_folder=
  if [ ! -e "$folder" ]; then
    mkdir -p "$folder" || fail "Cannot create $folder. Name a folder that you can write to."
    made_folder=yes
  fi
  if ! { [ -d "$folder" ] && [ -w "$folder" ] && contents=$(ls -A "$folder/"); }; then
    fail "$folder is not a folder that you can write to. Name another."
  fi
  [ -z "$contents" ] || fail "$folder is not empty, and was left as it is. Name a new folder."
}

undo() {
  for entry in bin etc include lib lib64 share pyvenv.cfg .gitignore; do
    rm -rf "${folder:?}/$entry"
  done
  [ -z "$made_folder" ] || rmdir "$folder" || true
  echo "The install did not finish, and was undone. Fix the cause above, and run it again." >&2
}

# Deaf to the site's pip settings, and to the PYTHONPATH that CANN sets.
run_pip() (
  cd "$bundle"
  PIP_CONFIG_FILE=/dev/null "$folder/bin/python" -I "$bundle/$pip_wheel/pip" \
    --isolated --disable-pip-version-check --no-cache-dir "$@"
)

[ $# -eq 1 ] || fail "$usage"
case $1 in
  -h | --help) echo "$usage" && exit ;;
  -* | "") fail "$usage" ;;
  /*) folder=$1 ;;
  *) folder=$PWD/$1 ;;
esac
bundle=$(cd "$(dirname "$0")" && pwd)

check_files
machine='' glibc='' python_version='' pip_wheel=''
# shellcheck source=/dev/null
. "$bundle/target.sh"
check_host
find_python
claim_folder

trap undo EXIT
trap 'exit 1' HUP INT TERM
printf 'Installing tilesweep into %s\n' "$folder"
"$python" -I -m venv --without-pip "$folder"
run_pip install --quiet --no-index --no-deps --require-hashes --find-links wheels -r requirements.txt
report=$(run_pip check) || fail "$report"
"$folder/bin/tilesweep" --help >/dev/null
trap - EXIT

printf 'Done. To use it:\n  . "%s/bin/activate"\n  tilesweep doctor\n' "$folder"
