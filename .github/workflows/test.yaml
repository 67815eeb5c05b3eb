name: Test
on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "0 2 * * 6"
  workflow_dispatch:
permissions:
  contents: read
defaults:
  run:
    shell: bash
jobs:
  stages:
    runs-on: ubuntu-latest
    outputs:
      stages: ${{ steps.list.outputs.stages }}
    steps:
      - uses: actions/checkout@v4
      # The empty name stands for what .ci/run runs. Each week, every other stage runs too, the fuzzers among them.
      - id: list
        env:
          IS_WEEKLY: ${{ github.event_name == 'schedule' || github.event_name == 'workflow_dispatch' }}
        run: |
          stages='[""]'
          if [ "$IS_WEEKLY" = true ]; then
            slow=$(scripts/test --slow-stages)
            stages=$(jq -Rnc '["", inputs]' <<<"$slow")
          fi
          echo "stages=$stages" >>"$GITHUB_OUTPUT"
  test:
    needs: stages
    runs-on: ubuntu-latest
    timeout-minutes: 180
    strategy:
      fail-fast: false
      matrix:
        stage: ${{ fromJSON(needs.stages.outputs.stages) }}
    # The lab needs Debian 12, and makes namespaces, mounts and cgroups.
    container:
      image: debian:12
      options: --privileged --init
    steps:
      - run: apt-get update -qq && apt-get install -y -qq git ca-certificates
      # The upgrade tests build the last release from its commit.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - run: git config --global --add safe.directory "$PWD"
      - if: matrix.stage == ''
        run: .ci/run
      - if: matrix.stage != ''
        env:
          STAGE: ${{ matrix.stage }}
        run: scripts/test "$STAGE"
