#!/usr/bin/env bash
# Installs micromamba on one of GitHub's Ubuntu runners. Their own conda does it, so that the job
# that signs runs no third party's action.
set -euo pipefail

"${CONDA:?is set on a runner}/bin/conda" create --quiet --yes --prefix "${RUNNER_TEMP:?}/micromamba" \
  --override-channels --channel conda-forge micromamba=2.9.0
sudo ln -sf "$RUNNER_TEMP/micromamba/bin/micromamba" /usr/local/bin
