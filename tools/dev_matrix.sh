# `./dev matrix`, which sources this file. Each entry builds in build/matrix/ENTRY.

matrix_entries=(gcc12 gcc-newest clang16 clang16-libc++ clang19 clang19-libc++ aarch64
  python3.10 python3.15)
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

python_suite() {
  conda_environment "$entry" "python=${entry#python}" pip
  pip_install "$toolchains/$entry" test
  export PATH=$toolchains/$entry/bin:$PATH
  use_pinned_pybind11
  configure "matrix/$entry" "${quick[@]}" -Dwerror=true -D{python,formats,tests}=enabled \
    -Dbenchmarks=disabled
  meson_test "matrix/$entry" "${chosen_tests[@]:-python}"
}

# This entry also has the newest libraries, such as Catch2 3.
newest_gcc_suite() {
  local prefix=$toolchains/$entry
  conda_environment "$entry" gxx catch2 nlohmann_json zlib
  ln -sfn /usr/include/protozero "$prefix/include/protozero" # conda-forge has none.
  CXX=$prefix/bin/g++ PKG_CONFIG_LIBDIR=$prefix/lib/pkgconfig:$prefix/share/pkgconfig \
    cpp_suite -Dformats=enabled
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
  apt_install g++-aarch64-linux-gnu qemu-user
  export QEMU_LD_PREFIX=/usr/aarch64-linux-gnu
  cpp_suite --cross-file tools/aarch64.ini

  # The emulator lists the code that it runs, with the name of each function.
  local folder=$build/matrix/$entry
  ninja -C "$folder" tests/binary_test
  qemu-aarch64 -d in_asm -D "$folder/executed.txt" "$folder/tests/binary_test" '*golden*'
  grep -qw crc32cx "$folder/executed.txt" || die "the CRC instructions were not used"
  ! grep -q crc32c_portable "$folder/executed.txt" || die "the table-driven checksum was used"
  say "the golden files were checked with Arm's CRC instructions"
}

# A subshell, so that an entry's variables do not reach the next.
matrix_entry() (
  say "matrix: $entry"
  case $entry in
  gcc12) apt_install g++-12 && CXX=g++-12 cpp_suite -Dformats=enabled ;;
  gcc-newest) newest_gcc_suite ;;
  clang*-libc++) clang_suite "${entry//[^0-9]/}" libc++ ;;
  clang*) clang_suite "${entry#clang}" ;;
  aarch64) aarch64_suite ;;
  python*) python_suite ;;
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
