# `./dev wheel`, which sources this file. It works in build/wheel, and leaves its results in dist/.

wheel_pythons=(3.10 3.11 3.12 3.13 3.14 3.14t 3.15)
wheel_platform=manylinux_2_28_x86_64
wheel_work=$build/wheel

# use_wheel_python VERSION puts that CPython first on the path, with the tools that make a wheel.
use_wheel_python() {
  local name=wheel-python$1 package=python=$1
  [[ $1 != *t ]] || package=python-freethreading=${1%t}
  export PIP_ROOT_USER_ACTION=ignore PYTHON_GIL=1 PYTHONPATH=
  conda_environment "$name" "$package" pip
  pip_install "$toolchains/$name" wheel
  export PATH=$toolchains/$name/bin:$PATH
  use_pinned_pybind11
}

# The wheel uses the system's libstdc++, so that a process has one record of the exceptions in
# flight, one set of error categories and one operator new, whichever module throws or allocates. It
# is linked against GCC 7's, the newest that the platform promises. Only what that lacks is linked
# statically, from the compiler's own.
use_wheel_toolchain() {
  local prefix=$toolchains/wheel-gcc runtime=$toolchains/wheel-runtime
  conda_environment wheel-gcc gxx=12 sysroot_linux-64=2.28 nlohmann_json zlib
  conda_environment wheel-runtime --no-deps libstdcxx-ng=7
  mkdir -p "$runtime/link"
  echo "INPUT(\"$runtime/lib/libstdc++.so.6\" -l:libstdc++.a)" >"$runtime/link/libstdc++.so"
  echo '{ global: PyInit_*; local: *; };' >"$runtime/link/exports"
  [[ -d /usr/include/protozero ]] || die "protozero is missing: install libprotozero-dev"
  ln -sfn /usr/include/protozero "$prefix/include/protozero" # conda-forge has none.
  # This leaves libz.a. Meson's prefer_static would also link what CPython itself was linked with.
  rm -f "$prefix/lib/libz.so"

  # ccache compiles once what does not depend on Python.
  CXX=$(command -v ccache >/dev/null && echo "ccache " || true)$prefix/bin/g++
  # At -O2, this g++ warns falsely of the bounds of an array in pybind11.
  CXXFLAGS="-isystem $prefix/include -ffile-prefix-map=$build=. -Wno-array-bounds"
  CXXFLAGS+=" -Wno-stringop-overread"
  # conda-forge's own specs would add an RPATH.
  LDFLAGS="-specs=builtin.specs -L$runtime/link -Wl,--version-script=$runtime/link/exports -s"
  export CXX CXXFLAGS LDFLAGS PKG_CONFIG_LIBDIR=$prefix/lib/pkgconfig:$prefix/share/pkgconfig
  unset CPPFLAGS PKG_CONFIG_PATH
}

# copy_notices FOLDER gives it the licence of each library that is compiled into the wheel.
copy_notices() {
  local prefix=$toolchains/wheel-gcc name unpacked
  mkdir -p "$1"
  for name in nlohmann_json zlib; do
    unpacked=$(sed -n 's/.*"extracted_package_dir": "\(.*\)".*/\1/p' "$prefix/conda-meta/$name"-*)
    [[ -d $unpacked ]] || die "micromamba's cache has lost the licence of $name; remove $prefix"
    cp "$unpacked"/info/licenses/LICENSE* "$1/$name.txt"
  done
  cp "$prefix/share/licenses/libstdc++/RUNTIME.LIBRARY.EXCEPTION" "$1/libstdc++.txt"
  cp /usr/share/doc/libprotozero-dev/copyright "$1/protozero.txt"
  cp "$(python -m pybind11 --pkgconfigdir)"/../../../pybind11-*/licenses/LICENSE "$1/pybind11.txt"
}

# build_sdist VERSION makes it in $wheel_work, with that CPython.
build_sdist() (
  use_wheel_python "$1"
  python -m build --no-isolation --sdist --outdir "$wheel_work" \
    "-Cbuild-dir=$wheel_work/sdist"
)

# build_wheel VERSION SDIST DESTINATION. Every version is built at the same path, for ccache.
build_wheel() (
  say "wheel: CPython $1"
  use_wheel_python "$1"
  rm -rf "$wheel_work/source"
  mkdir "$wheel_work/source"
  cd "$wheel_work/source"
  tar -xf "$2" --strip-components=1
  copy_notices notices

  local options
  read -ra options <<<"-Dformats=enabled --wrap-mode=nodownload ${STATEKIT_SETUP_ARGS:-}"
  python -m build --no-isolation --wheel --outdir plain -Cbuild-dir=out \
    "${options[@]/#/-Csetup-args=}"
  python -m wheel unpack --dest unpacked plain/*.whl
  local metadata=(unpacked/*/*.dist-info)
  mkdir -p "${metadata[0]}/licenses"
  mv notices "${metadata[0]}/licenses/bundled"
  python -m wheel pack unpacked/*
  auditwheel repair --plat $wheel_platform --only-plat --wheel-dir repaired ./*.whl

  python -m pip install -q --no-deps --no-compile --no-index --target installed repaired/*.whl
  PYTHONPATH=installed python tests/consumers/project/every_format.py tests/formats/data
  mv repaired/*.whl "$3"
)

dev_wheel() {
  local version
  for version; do
    [[ " ${wheel_pythons[*]} " == *" $version "* ]] ||
      die "expected one of ${wheel_pythons[*]}, found $version"
  done
  (($#)) || set -- "${wheel_pythons[@]}"
  [[ $(uname -sm) == 'Linux x86_64' ]] || die "expected Linux x86_64, found $(uname -sm)"
  git diff --quiet HEAD || say "changes that are not committed are left out"
  apt_install pkg-config libprotozero-dev ccache
  use_wheel_toolchain
  rm -rf "$wheel_work"
  mkdir -p dist "$wheel_work"
  build_sdist "$1"
  local sdist=("$wheel_work"/*.tar.gz)
  for version; do build_wheel "$version" "${sdist[0]}" "$PWD/dist"; done
  mv "${sdist[0]}" dist
  say "wheel: dist/ has the sdist, and wheels for CPython $*"
}
