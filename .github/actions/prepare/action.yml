name: prepare
description: What Debian's packages need on Ubuntu.

runs:
  using: composite
  steps:
    - shell: bash
      run: |
        if [ -z "$REMEASURE_DEBIAN_MIRROR" ]; then
          echo "::error::Set the repository's variable DEBIAN_MIRROR to the address of a Debian mirror."
          exit 2
        fi
        sudo apt-get update -qq
        sudo apt-get install -y -qq debian-archive-keyring python3-venv
