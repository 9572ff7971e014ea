# shellcheck shell=bash
# The set-up steps that tools/run, tools/test and .ci/ share. Each does nothing when its work is
# done, and writes only to standard error.

root=$(realpath -- "${BASH_SOURCE[0]%/*}/../..")
build=$root/build
venv=$build/venv

say() {
  printf 'troupe: %s\n' "$*" >&2
}

as_root() {
  if ((EUID == 0)); then
    "$@"
  elif command -v sudo >/dev/null; then
    sudo "$@"
  else
    say "there is no sudo here; run this as root, then try again: $*"
    return 1
  fi
}

# install_packages LIST...: installs the missing Debian packages of files with one name a line.
install_packages() {
  local wanted missing
  wanted=$(sed -e 's/[[:space:]]*#.*//' -e '/^$/d' -- "$@" | sort -u)
  if ! command -v dpkg-query >/dev/null; then
    say "this system has no apt, so it must already have the likes of: ${wanted//$'\n'/ }"
    return
  fi
  mapfile -t missing < <(comm -23 <(echo "$wanted") <(installed_packages | sort -u))
  if ((${#missing[@]} == 0)); then
    return
  fi
  say "installing ${missing[*]}"
  # One unreachable source fails the update, though the others may have all that is needed.
  as_root apt-get update -qq </dev/null >&2 || true
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
    -o DPkg::Lock::Timeout=300 "${missing[@]}" </dev/null >&2
}

installed_packages() {
  dpkg-query --show --showformat='${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p'
}

# Puts etcd beside the binary, since installing its package would start a system service. Only a
# cluster with several controllers needs it.
install_etcd() {
  if [[ -x $build/etcd ]] || command -v etcd >/dev/null; then
    return
  fi
  if ! command -v apt-get >/dev/null; then
    say "this system has no apt; for several controllers, put etcd 3.4 or later on PATH"
    return 1
  fi
  unpack_programs etcd-server etcd
}

# For the tests of the metrics, and likewise without its service.
install_prometheus() {
  if [[ ! -x $build/prometheus || ! -x $build/promtool ]] && ! command -v promtool >/dev/null; then
    unpack_programs prometheus prometheus promtool
  fi
}

# unpack_programs PACKAGE PROGRAM...: takes these from a Debian package into the build folder.
unpack_programs() {
  local -r package=$1 unpacked=$build/$1.unpacked
  local program
  shift
  say "unpacking $* into $build"
  rm -rf -- "$unpacked"
  mkdir -p -- "$unpacked"
  if ! unpack_package "$package" "$unpacked" 2>/dev/null; then
    as_root apt-get update -qq </dev/null >&2 || true
    unpack_package "$package" "$unpacked" || return
  fi
  for program; do
    mv -- "$unpacked/usr/bin/$program" "$build/$program"
  done
  rm -rf -- "$unpacked"
}

# unpack_package NAME FOLDER
unpack_package() {
  (cd -- "$2" && apt-get download -qq "$1" </dev/null >&2 && dpkg -x "$1"_*.deb .)
}

# install_from_conda NAME: puts the packages of conda/NAME.specs into build/NAME.
install_from_conda() {
  local -r specs=$root/tools/setup/conda/$1.specs prefix=$build/$1
  if cmp -s -- "$specs" "$prefix/installed.specs"; then
    return
  fi
  say "installing $1 from conda-forge into $prefix"
  rm -rf -- "$prefix"
  if ! create_conda_prefix "$specs" "$prefix" </dev/null >&2; then
    rm -rf -- "$prefix"
    return 1
  fi
  cp -- "$specs" "$prefix/installed.specs"
}

# create_conda_prefix SPECS FOLDER
create_conda_prefix() {
  local -r conda=$root/tools/setup/conda client=$build/conda-client
  if command -v micromamba >/dev/null; then
    micromamba create --yes --quiet --override-channels --channel conda-forge \
      --prefix "$2" --file "$1"
  else
    install_packages "$conda/client.packages" &&
      venv=$client install_requirements "$conda/requirements.txt" &&
      "$client/bin/python" "$conda/install.py" "$1" "$2"
  fi
}

# A process can hold only one libstdc++, and conda-forge's ONNX Runtime needs a newer one than many
# systems have. The programs look in `newer` first, which is filled only on such a system.
install_onnxruntime() {
  install_from_conda onnxruntime || return
  local -r prefix=$build/onnxruntime
  local system brought
  system=$(realpath -- "$(g++ -print-file-name=libstdc++.so.6)")
  brought=$(realpath -- "$prefix/lib/libstdc++.so.6")
  if printf '%s\n' "${brought##*/}" "${system##*/}" | sort --version-sort --check=quiet; then
    rm -rf -- "$prefix/newer"
  elif [[ ! -d $prefix/newer ]]; then
    mkdir -- "$prefix/newer"
    ln -s -- ../lib/{libstdc++.so.6,libgcc_s.so.1} "$prefix/newer"
  fi
}

# install_requirements FILE: installs pinned Python packages into the virtual environment.
install_requirements() {
  local installed=$venv/${1//\//_}
  if [[ -x $venv/bin/python ]] && cmp -s -- "$1" "$installed"; then
    return
  fi
  say "installing the Python packages of ${1#"$root"/}"
  # An environment does not survive a move, and pip's first line tells where it was made.
  if [[ ! -x $venv/bin/python ]] || ! grep -qsF -- "$venv/" "$venv/bin/pip"; then
    python3 -m venv --clear "$venv" >&2 || return
  fi
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --requirement "$1" >&2 &&
    cp -- "$1" "$installed"
}

# The programs, Python packages and models that the tests use.
install_for_tests() {
  install_packages "$root"/tools/setup/{serve,test}.packages
  install_etcd
  install_prometheus
  install_onnxruntime
  install_from_conda uv
  install_from_conda llama.cpp
  install_requirements "$root/test/requirements.txt"
  "$venv/bin/python" "$root/test/support/download_models.py" >&2
  "$venv/bin/python" "$root/test/e2e/mlflow_models.py" >&2
  "$venv/bin/python" "$root/test/e2e/encoder_models.py" >&2
  "$venv/bin/python" "$root/test/e2e/vision_models.py" >&2
}

# Prints the first line of the first of these files that exists.
first_line_of() {
  local file
  for file; do
    if [[ -r $file ]]; then
      head -n 1 -- "$file"
      return
    fi
  done
}

# Prints how many compilers this machine or container can run at once.
parallel_jobs() {
  if [[ -n ${CMAKE_BUILD_PARALLEL_LEVEL:-} ]]; then
    echo "$CMAKE_BUILD_PARALLEL_LEVEL"
    return
  fi
  # The files that include CAF or Beast take about this much to compile.
  local -r job_kib=$((1536 * 1024))
  local cores memory_kib quota period limit
  cores=$(env -u OMP_NUM_THREADS -u OMP_THREAD_LIMIT nproc)
  read -r quota period <<<"$(first_line_of /sys/fs/cgroup/{cpu.max,cpu/cpu.cfs_quota_us})"
  period=${period:-$(first_line_of /sys/fs/cgroup/cpu/cpu.cfs_period_us)}
  if [[ $quota =~ ^[0-9]+$ ]] && ((quota < cores * period)); then
    cores=$(((quota + period - 1) / period))
  fi
  memory_kib=$(sed -n 's/^MemAvailable: *\([0-9]*\).*/\1/p' /proc/meminfo)
  limit=$(first_line_of /sys/fs/cgroup/{memory.max,memory/memory.limit_in_bytes})
  if [[ $limit =~ ^[0-9]+$ ]] && ((limit / 1024 < memory_kib)); then
    memory_kib=$((limit / 1024))
  fi
  local jobs=$((memory_kib / job_kib < cores ? memory_kib / job_kib : cores))
  echo $((jobs > 0 ? jobs : 1))
}

is_configured() {
  [[ -f $build/build.ninja ]] &&
    grep -qxF -- "CMAKE_HOME_DIRECTORY:INTERNAL=$root" "$build/CMakeCache.txt"
}

# Serving needs no test library, so the tests join the build only when first asked for.
configure() {
  if ! is_configured; then
    cmake --fresh --log-level=WARNING -S "$root" -B "$build" -G Ninja \
      -DCMAKE_UNITY_BUILD=ON -DTROUPE_TESTS=OFF >&2
  fi
}

configure_with_tests() {
  configure
  if ! grep -qx 'TROUPE_TESTS:BOOL=ON' "$build/CMakeCache.txt"; then
    cmake --log-level=WARNING -S "$root" -B "$build" -DTROUPE_TESTS=ON >&2
  fi
}

# build_targets TARGET...
build_targets() {
  ninja -C "$build" -j "$(parallel_jobs)" "$@" </dev/null >&2
}

# build_sanitized address|thread TARGET...: builds in a folder of that name below the usual one,
# whose programs and sources it shares. The emulated GPUs have sanitizers in the usual build.
build_sanitized() {
  local -r kind=$1 folder=$build/$1
  local shared
  shift
  install_packages "$root/tools/setup/sanitize.packages"
  install_for_tests
  configure_with_tests
  build_targets test_models
  mkdir -p -- "$folder"
  for shared in etcd llama.cpp onnxruntime uv venv; do
    ln -sfn -- "../$shared" "$folder/$shared"
  done
  if [[ ! -f $folder/build.ninja ]]; then
    cmake --log-level=ERROR -S "$root" -B "$folder" -G Ninja -DCMAKE_UNITY_BUILD=ON \
      -DCMAKE_CXX_COMPILER=clang++-22 -DTROUPE_SANITIZE="$kind" \
      -DCMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit=ON \
      -DFETCHCONTENT_SOURCE_DIR_XGRAMMAR="$build/_deps/xgrammar-src" >&2
  fi
  build=$folder build_targets "$@"
}

# exclusively COMMAND...: keeps two scripts that start together from building over each other.
exclusively() {
  mkdir -p -- "$build"
  (
    if ! flock --nonblock 9; then
      say "waiting for another build in $build"
      flock 9
    fi
    "$@" 9>&-
  ) 9>"$build/.lock"
}
