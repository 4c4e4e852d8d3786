name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  packaged-server:
    name: PostgreSQL ${{ matrix.major }}
    runs-on: ubuntu-latest
    container: postgres:${{ matrix.major }}-bookworm
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        major: [17, 18]
    env:
      PG_MAJOR: ${{ matrix.major }}
    steps:
      - uses: actions/checkout@v4
      - name: Install the build and test tools
        run: |
          apt-get update
          apt-get install -y --no-install-recommends build-essential libkrb5-dev \
            libipc-run-perl libtap-parser-sourcehandler-pgtap-perl \
            "postgresql-server-dev-$PG_MAJOR" "postgresql-$PG_MAJOR-pgtap" "postgresql-$PG_MAJOR-pgvector"
      - run: make COPT=-Werror && make install
      - run: make test
      - run: make test FORCE_LOOKAHEAD=1 KINDS='regress isolation pgtap'

  everything:
    name: Linters, assertions, sanitizer, PostgreSQL's suites and Debian's servers
    runs-on: ubuntu-latest
    container:
      image: debian:12
      # Docker's default profile forbids io_uring, and the mounts of scripts/in-debian.
      options: --privileged
    timeout-minutes: 90
    steps:
      - run: apt-get update && apt-get install -y ca-certificates git
      - uses: actions/checkout@v4
        with:
          # The upgrade test builds the first release.
          fetch-depth: 0
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: bash .ci/run
