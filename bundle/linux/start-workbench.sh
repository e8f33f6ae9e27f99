#!/bin/sh
# Opens the workbench on the folder that is given, or on the usual one.
exec "$(dirname "$(readlink -f "$0")")/millwatch" workbench "${1:-$HOME/millwatch-data/machine-1}"
