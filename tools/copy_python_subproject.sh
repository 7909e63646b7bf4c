#!/bin/sh
# Run by `meson dist`. An sdist drops links to folders, so this one becomes a copy.
set -eu
cd "$MESON_PROJECT_DIST_ROOT"
rm -rf subprojects/statekit-python
cp -R python subprojects/statekit-python
