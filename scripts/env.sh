# Sourced by the other scripts, which set $root to the checkout first.
# MUSCLE_PYTHON picks the interpreter, and MUSCLE_VENV the place of the environment.

venv=${MUSCLE_VENV:-$root/.venv}

find_python() {
    # On a Mac, ast-grep-py has no wheel for Python 3.10.
    too_old='import sys; sys.exit(sys.version_info < (3, 11 if sys.platform == "darwin" else 10))'
    for name in ${MUSCLE_PYTHON:-python3 python3.14 python3.13 python3.12 python3.11 python3.10}; do
        if "$name" -c "$too_old" 2>/dev/null; then
            echo "$name"
            return
        fi
    done
    echo "muscle: Python 3.10 or newer (3.11 on a Mac) was not found. Install it, or name it in MUSCLE_PYTHON." >&2
    return 2
}

# prepare run|dev: when the environment is current, this starts no process.
prepare() {
    stamp=$venv/ready-$1
    if [ -x "$venv/bin/python" ] && [ -f "$stamp" ] &&
        [ "$stamp" -nt "$root/pyproject.toml" ] && [ "$stamp" -nt "$root/constraints.txt" ] &&
        IFS= read -r built_for <"$stamp" && [ "$built_for" = "$root" ]; then
        return
    fi
    python=$(find_python)
    "$python" -I "$root/scripts/bootstrap.py" "$venv" "$1"
}
