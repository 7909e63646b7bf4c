# `./dev fuzz`, which sources this file.

# fuzz_words TARGET prints a dictionary: the short string literals in the target's reader. A dotted
# name also gets the spelling that it has in a pickle.
fuzz_words() {
  local folders
  case $1 in
    value | struct) folders=(../runtime ../../../tests/fuzz/state_targets.cpp) ;;
    pickle | torch | joblib | script | tar) folders=(pickle torch numpy paddle dialects pt script) ;;
    npy | npz) folders=(numpy npy npz) ;;
    gzip) folders=(compressed) ;;
    zip) folders=(zip bundle) ;;
    meta) folders=(paddle_meta) ;;
    ckpt) folders=(mindspore) ;;
    safetensors | json | pt2 | distributed | gguf | onnx) folders=("$1") ;;
    *) folders=(catalog) ;;
  esac
  grep -rhoE '"[A-Za-z0-9_.@]{1,64}"' "${folders[@]/#/include/statekit/formats/}" \
    include/statekit/tensor/dtype.hpp | sort -u |
    sed -E 'p; s/^"(.+)\.(.+)"$/"c\1\\x0A\2\\x0A"/' | uniq
}

# dev_fuzz [TARGET] [SECONDS] [OPTION...] runs one target, or each in turn. Options go to libFuzzer.
dev_fuzz() {
  local targets='' seconds=300 target fuzzer=$build/fuzz/tests/fuzz/fuzzer
  if [[ ${1:-} == [a-z]* ]]; then targets=$1 && shift; fi
  if [[ ${1:-} == [0-9]* ]]; then seconds=$1 && shift; fi
  tools build
  apt_install "${libraries[@]}" catch2 clang-16 libclang-rt-16-dev llvm-16
  CXX=${CLANG:-clang++-16} configure fuzz -Doptimization=1 -Ddebug=false -D{formats,tests}=enabled \
    -D{benchmarks,examples}=disabled
  ninja -C "$build/fuzz" tests/fuzz/fuzzer
  # Short stack traces and a small quarantine make each execution cheaper.
  export ASAN_OPTIONS=${ASAN_OPTIONS:-malloc_context_size=2:quarantine_size_mb=32}
  for target in ${targets:-$("$fuzzer")}; do
    say "fuzzing $target for $seconds seconds"
    local corpus=$build/fuzz/corpus/$target
    mkdir -p "$corpus" tests/fuzz/findings
    fuzz_words "$target" >"$corpus.dict"
    FUZZ_TARGET=$target FUZZ_CORPUS=$corpus "$fuzzer" "$corpus" -dict="$corpus.dict" \
      -artifact_prefix="tests/fuzz/findings/$target-" -max_total_time="$seconds" -max_len=8192 \
      -timeout=20 -malloc_limit_mb=64 -print_final_stats=1 "$@"
  done
}
