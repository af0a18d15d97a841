# Sourced by .ci/run, with $root set. Installs into .tools/ the real programs that tests drive.

tools=$root/.tools
mkdir -p "$tools"

from_conda_forge() {
    if ! command -v "$1" >/dev/null; then
        [ -x "$tools/$1/bin/$1" ] || micromamba create --quiet --yes --prefix "$tools/$1" -c conda-forge "$2"
        PATH=$tools/$1/bin:$PATH
    fi
}

from_conda_forge go go-nocgo
from_conda_forge cargo rust
from_conda_forge npm nodejs
from_conda_forge nvim nvim
# conda-forge has no Chromium.
if ! command -v chromium >/dev/null && command -v apt-get >/dev/null && [ "$(id -u)" = 0 ]; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends chromium >/dev/null
fi
# The hosts run inside `unshare -n`. Codex brings its own bubblewrap.
[ "$(uname)" != Linux ] || from_conda_forge unshare util-linux
npm install --prefix "$tools/node" --silent --no-audit --no-fund --no-package-lock \
    typescript@7.1.2 eslint@10.17.0 vitest@3.2.7 jest@30.5.2 mocha@12.0.3 pyright@1.1.414 \
    @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3

PATH=$tools/node/node_modules/.bin:$PATH
MUSCLE_TEST_TOOLS=required
export PATH MUSCLE_TEST_TOOLS
