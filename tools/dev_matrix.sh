# `./dev matrix`, which sources this file. Each entry builds in build/matrix/ENTRY.

matrix_entries=(gcc12 gcc-newest clang16 clang16-libc++ clang19 clang19-libc++ aarch64
  python3.10 python3.14t python3.15 reflection gcc11 glibc2.28 no-rtti nvcc macos)
toolchains=$build/toolchains

# conda_environment NAME PACKAGE... makes build/toolchains/NAME from conda-forge.
conda_environment() {
  [[ -f $toolchains/$1/installed ]] && return
  command -v micromamba >/dev/null || die "$1 comes from conda-forge, and needs micromamba"
  say "installing from conda-forge: ${*:2}"
  rm -rf "${toolchains:?}/$1"
  micromamba create -qy -p "$toolchains/$1" -c conda-forge "${@:2}"
  touch "$toolchains/$1/installed"
}

# Debian installs one libc++ at a time, so each is unpacked into a folder of its own.
unpack_libcxx() {
  local folder=$toolchains/libc++-$1 archive
  [[ -f $folder/installed ]] && return
  say "unpacking libc++ $1 into $folder"
  mkdir -p "$folder"
  apt_get update || true
  (cd "$folder" && apt-get -qq download libc++{,abi}{1-"$1",-"$1"-dev} libunwind-"$1"{,-dev})
  for archive in "$folder"/*.deb; do dpkg -x "$archive" "$folder"; done
  touch "$folder/installed"
}

# These two run the tests named in $chosen_tests, or else all, for $entry.
cpp_suite() {
  configure "matrix/$entry" "${quick[@]}" -Dwerror=true -Dtests=enabled \
    -D{benchmarks,examples}=disabled "$@"
  meson_test "matrix/$entry" "${chosen_tests[@]}"
}

# python_suite PACKAGE TEST... takes Python from that package, and by default runs those tests.
python_suite() {
  conda_environment "$entry" "$1" pip
  pip_install "$toolchains/$entry" test
  export PATH=$toolchains/$entry/bin:$PATH
  use_pinned_pybind11
  configure "matrix/$entry" "${quick[@]}" -Dwerror=true -D{python,formats,tests}=enabled \
    -Dbenchmarks=disabled
  meson_test "matrix/$entry" "${chosen_tests[@]:-${@:2}}"
}

# These entries also have the newest libraries, such as Catch2 3.
newest_gcc_suite() {
  local prefix=$toolchains/gcc-newest
  conda_environment gcc-newest gxx catch2 nlohmann_json zlib
  ln -sfn /usr/include/protozero "$prefix/include/protozero" # conda-forge has none.
  CXX=$prefix/bin/g++ PKG_CONFIG_LIBDIR=$prefix/lib/pkgconfig:$prefix/share/pkgconfig \
    cpp_suite -Dformats=enabled "$@"
}

# clang_suite VERSION [libc++]
clang_suite() {
  apt_install "clang-$1"
  export CXX=clang++-$1
  if (($# == 2)); then
    unpack_libcxx "$1"
    local llvm=$toolchains/libc++-$1/usr/lib/llvm-$1
    CXX+=" -nostdinc++ -isystem $llvm/include/c++/v1"
    export LDFLAGS="-stdlib=libc++ -L$llvm/lib -Wl,-rpath,$llvm/lib"
  fi
  cpp_suite -Dformats=enabled
}

aarch64_suite() {
  # The other build of qemu 7.2 aborts when the child of a process with threads starts a thread.
  apt_install g++-aarch64-linux-gnu qemu-user-static
  export QEMU_LD_PREFIX=/usr/aarch64-linux-gnu
  cpp_suite --cross-file tools/aarch64.ini

  # The emulator lists the code that it runs, with the name of each function.
  local trace=(qemu-aarch64-static -d in_asm -D "$folder/executed.txt")
  ninja -C "$folder" tests/binary_test
  "${trace[@]}" "$folder/tests/binary_test" '*golden*'
  grep -qw crc32cx "$folder/executed.txt" || die "the CRC instructions were not used"
  ! grep -q crc32c_portable "$folder/executed.txt" || die "the table-driven checksum was used"
  say "the golden files were checked with Arm's CRC instructions"

  ninja -C "$folder" tests/tensor_test
  "${trace[@]}" "$folder/tests/tensor_test" '*write just their*'
  grep -qE 'fcvtn +v[0-9]+\.4h' "$folder/executed.txt" || die "NEON did not cast to float16"
  "${trace[@]}" "$folder/tests/binary_test" '*arrays of integers*'
  grep -qw tbl "$folder/executed.txt" || die "NEON did not pack the long arrays"
  say "numbers were cast and packed with NEON"
}

# The entries below build only tests/toolchains/program.cpp.
program=tests/toolchains/program.cpp
strict_flags=(-std=c++20 -Wall -Wextra -Wconversion -Werror -Iinclude -Itests)

# build_program [OPTION...] builds it with Meson, and so with only the flags that users get.
build_program() {
  configure "matrix/$entry" "${quick[@]}" -Dwerror=true -D{formats,tests}=enabled \
    -D{benchmarks,examples}=disabled "$@"
  ninja -C "$folder" tests/toolchains/program
}

# old_glibc_program GCC GLIBC also runs it on that glibc, through its loader.
old_glibc_program() {
  local prefix=$toolchains/$entry lib
  conda_environment "$entry" "gxx=$1" "sysroot_linux-64=$2" catch2 nlohmann_json zlib
  ln -sfn /usr/include/protozero "$prefix/include/protozero"
  CXX=$prefix/bin/g++ CXXFLAGS="-isystem $prefix/include" \
    PKG_CONFIG_LIBDIR=$prefix/lib/pkgconfig:$prefix/share/pkgconfig build_program
  lib=$prefix/x86_64-conda-linux-gnu/sysroot/lib64
  "$lib/ld-linux-x86-64.so.2" --library-path "$lib:$prefix/lib" "$folder/tests/toolchains/program"
}

no_rtti_program() {
  build_program -Dcpp_rtti=false
  "$folder/tests/toolchains/program"
  local check=("${CXX:-c++}" "${strict_flags[@]}" -fno-rtti -fsyntax-only -xc++) errors
  "${check[@]}" -DFINAL=final tests/toolchains/dynamic_type.cpp.in
  errors=$("${check[@]}" -DFINAL= tests/toolchains/dynamic_type.cpp.in 2>&1 | grep 'error:' || true)
  [[ $errors == *'-fno-rtti hides'* && $errors != *$'\n'* ]] ||
    die "expected one error that names -fno-rtti, found: $errors"
}

# The program has no kernel, so it needs no GPU.
nvcc_program() {
  local nvcc=(nvcc)
  if ! command -v nvcc >/dev/null; then
    conda_environment nvcc cuda-nvcc=13
    nvcc=("$toolchains/nvcc/bin/nvcc" -ccbin "$(command -v g++)")
  fi
  mkdir -p "$folder"
  "${nvcc[@]}" -x cu -std=c++20 -Werror all-warnings -Iinclude -Itests -DSTATEKIT_HAS_MINIZIP=1 \
    "$program" -lz -o "$folder/program"
  "$folder/program"
}

# Nothing here can run it, and there is no zlib for macOS to link to.
macos_program() {
  tools macos
  mkdir -p "$folder/include"
  ln -sfn /usr/include/{nlohmann,protozero,zlib.h,zconf.h} "$folder/include"
  local zig=(python -m ziglang c++ "${strict_flags[@]}" -isystem "$folder/include" -O0 -g0
    -fno-sanitize=undefined -DSTATEKIT_HAS_MINIZIP=1 -c "$program" -o "$folder/program.o")
  export ZIG_GLOBAL_CACHE_DIR=$folder/cache
  "${zig[@]}" -target aarch64-macos
  "${zig[@]}" -target x86_64-macos
}

# A subshell, so that an entry's variables do not reach the next.
matrix_entry() (
  say "matrix: $entry"
  folder=$build/matrix/$entry
  case $entry in
  gcc12) apt_install g++-12 && CXX=g++-12 cpp_suite -Dformats=enabled ;;
  gcc-newest) newest_gcc_suite ;;
  reflection) newest_gcc_suite -Dcpp_std=c++26 -Dcpp_args='-std=c++26 -freflection' ;;
  clang*-libc++) clang_suite "${entry//[^0-9]/}" libc++ ;;
  clang*) clang_suite "${entry#clang}" ;;
  aarch64) aarch64_suite ;;
  # With the GIL on from the start, CPython does not warn in each process that the tests start.
  python3.14t) PYTHON_GIL=1 python_suite python-freethreading=3.14 python nanobind ;;
  python*) python_suite "python=${entry#python}" python ;;
  gcc11) old_glibc_program 11 2.17 ;;
  glibc2.28) old_glibc_program 12 2.28 ;;
  no-rtti) no_rtti_program ;;
  nvcc) nvcc_program ;;
  macos) macos_program ;;
  esac
)

dev_matrix() {
  local entry entries=() chosen_tests=()
  while (($#)) && [[ $1 != -- ]]; do
    [[ " ${matrix_entries[*]} " == *" $1 "* ]] ||
      die "expected one of ${matrix_entries[*]}, found $1"
    entries+=("$1")
    shift
  done
  chosen_tests=("${@:2}")
  ((${#entries[@]})) || entries=("${matrix_entries[@]}")
  tools build
  apt_install "${libraries[@]}" catch2
  for entry in "${entries[@]}"; do matrix_entry; done
  say "matrix: passed ${entries[*]}"
}
