name: tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  # Ubuntu's apt knows no Debian mirror, so the repository's variable names one.
  REMEASURE_DEBIAN_MIRROR: ${{ vars.DEBIAN_MIRROR }}

jobs:
  tests:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/prepare
      - run: python3 noxfile.py -s lint
      - run: python3 noxfile.py -s tests
        env:
          REMEASURE_NEVER_SKIP: "1"
