# `./dev bench`, which sources this file.

dev_bench() {
  tools bench
  torch_environment
  pip_install .venv-interop bench
  apt_install "${libraries[@]}" "${peers[@]}"
  # Debian has no magic_enum. Without it, its row is left out.
  if command -v micromamba >/dev/null && [[ ! -d $build/magic_enum ]]; then
    micromamba create -qy -p "$build/magic_enum" -c conda-forge --no-deps magic_enum
  fi
  export CPLUS_INCLUDE_PATH=$build/magic_enum/include${CPLUS_INCLUDE_PATH:+:$CPLUS_INCLUDE_PATH}
  configure bench -Doptimization=2 -Ddebug=false -Db_ndebug=true -D{benchmarks,python}=enabled \
    -D{tests,examples}=disabled
  ninja -C "$build/bench"
  .venv-interop/bin/python bench/run.py "$build/bench" "$@"
}
