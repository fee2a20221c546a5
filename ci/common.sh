# shellcheck shell=bash disable=SC2034
# Places that the scripts share.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# Outside the checkout, so that a new clone does not download PyTorch or lint everything again.
cache=${XDG_CACHE_HOME:-$HOME/.cache}/fp4check
venv=${FP4CHECK_VENV:-$cache/venv}
