# `./dev docs`, which sources this file.

dev_docs() {
  tools docs
  apt_install doxygen
  command -v doxygen >/dev/null || die "the C++ reference needs Doxygen 1.9.4 or later"
  build_package package # The extension holds the docstrings of its classes.
  export PYTHONPATH=$package:$PWD/tools/site STATEKIT_SITE=$build/site
  NO_MKDOCS_2_WARNING=1 mkdocs build --site-dir "$STATEKIT_SITE"
  python -m pytest -q tests/site
  say "the site starts at $STATEKIT_SITE/index.html"
}
