# `./dev consumers` builds these outside the checkout. This target only tells clang-tidy their flags.
static_library(
  'consumer_sources',
  files('project/core.cpp', 'project/exchange.cpp',  'project/extension.cpp', 'project/formats.cpp'),
  dependencies: [statekit_formats_dep, statekit_python_dep],
  build_by_default: false,
)
