#!/bin/sh
# Fails on a gap, a conflict, a violated assertion or a failed test. Given a git revision, such as
# origin/main, it also shows whom the change treats differently.
set -eu
cd "$(dirname "$0")"
kb check rules/
kb test rules/ rules/tests.csv
if [ $# -gt 0 ]; then
  old=$(mktemp -d)
  trap 'rm -r "$old"' EXIT
  git archive "$1" rules | tar -x -C "$old"
  kb diff "$old/rules" rules/
fi
