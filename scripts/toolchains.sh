# Sourced by .ci/run, with $root and $venv set. Installs into .tools/ the real programs that tests drive.

tools=$root/.tools
mkdir -p "$tools"

from_conda_forge() {
    if ! command -v "$1" >/dev/null; then
        [ -x "$tools/$1/bin/$1" ] || micromamba create --quiet --yes --prefix "$tools/$1" -c conda-forge "${@:2}"
        PATH=$tools/$1/bin:$PATH
    fi
}

from_conda_forge go go-nocgo
from_conda_forge cargo rust
from_conda_forge npm nodejs
from_conda_forge nvim nvim
from_conda_forge golangci-lint golangci-lint --no-deps
from_conda_forge actionlint actionlint
from_conda_forge shellcheck shellcheck
if ! command -v dotnet >/dev/null; then
    [ -d "$tools/dotnet" ] || micromamba create --quiet --yes --prefix "$tools/dotnet" -c conda-forge dotnet-sdk=10
    PATH=$tools/dotnet/lib/dotnet:$PATH
fi
for program in chromium rspec bundle phpunit cmake g++ meson; do
    if ! command -v $program >/dev/null && command -v apt-get >/dev/null && [ "$(id -u)" = 0 ]; then
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends \
            chromium ruby-rspec ruby-minitest bundler phpunit cmake make g++ libgtest-dev meson >/dev/null
    fi
done
if [ ! -x "$tools/managers/bin/hatch" ]; then
    "$venv/bin/python" -m venv "$tools/managers/venv"
    "$tools/managers/venv/bin/pip" install --quiet poetry hatch
    mkdir -p "$tools/managers/bin"
    ln -sf ../venv/bin/poetry ../venv/bin/hatch "$tools/managers/bin"
fi
# The hosts run inside `unshare -n`. Codex brings its own bubblewrap.
[ "$(uname)" != Linux ] || from_conda_forge unshare util-linux
npm install --prefix "$tools/node" --silent --no-audit --no-fund --no-package-lock \
    typescript@7.1.2 eslint@10.17.0 vitest@3.2.7 jest@30.5.2 mocha@12.0.3 pyright@1.1.414 \
    pnpm@9.15.9 @yarnpkg/cli-dist@4.9.2 bun@1.3.5 \
    @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3
# GitHub's own descriptions of its APIs. Installing the packages would unpack hundreds of megabytes.
MUSCLE_GITHUB_API=$tools/github-api
if [ ! -f "$MUSCLE_GITHUB_API/schema.graphql" ]; then
    mkdir -p "$MUSCLE_GITHUB_API"
    (
        cd "$MUSCLE_GITHUB_API"
        tar xzf "$(npm pack --silent @octokit/openapi@24.0.0)" --strip-components=2 \
            package/generated/api.github.com.json package/generated/ghes-3.17.json
        tar xzf "$(npm pack --silent @octokit/graphql-schema@16.0.0)" --strip-components=1 package/schema.graphql
        rm ./*.tgz
    )
fi

PATH=$tools/node/node_modules/.bin:$tools/managers/bin:$PATH
MUSCLE_TEST_TOOLS=required
export PATH MUSCLE_TEST_TOOLS MUSCLE_GITHUB_API
