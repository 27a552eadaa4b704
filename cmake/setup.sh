# shellcheck shell=bash
# Finds or installs what a build needs, on Debian and Ubuntu. Sourced by ./run and .ci/run, from the
# repository's root. Nothing here touches the network unless something is missing.

toolchain=$PWD/.toolchain
# Last on the path, so that a tool of the machine's own wins.
PATH=$PATH:/usr/local/cuda/bin:$toolchain/cuda/bin:$toolchain/python/bin

say() { echo "gantry: $*" >&2; }
fail() { say "$*"; exit 1; }
has() { command -v "$1" > /dev/null; }
has_header() { has g++ && echo "#if !__has_include(<$1>)"$'\n#error\n#endif' | g++ -E -xc++ - &> /dev/null; }

# need PACKAGE=COMMAND|PACKAGE=HEADER...: installs each package whose command or header is missing.
need() {
  local entry missing=()
  for entry; do
    case ${entry#*=} in
      */*) has_header "${entry#*=}" ;;
      *) has "${entry#*=}" ;;
    esac || missing+=("${entry%=*}")
  done
  ((${#missing[@]} == 0)) || apt_install "${missing[@]}"
}

apt_install() {
  local sudo=()
  has apt-get || fail "install your system's equivalents of these Debian packages: $*"
  ((EUID == 0)) || sudo=(sudo)
  say "missing: $*; installing with apt-get"
  "${sudo[@]}" apt-get update -qq >&2 || say "apt-get update failed; trying the package lists at hand"
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@" >&2 ||
    fail "could not install them; as root, run: apt-get install $*"
}

need_pip() {
  python3 -c 'import ensurepip' &> /dev/null || apt_install python3-venv
  [[ -x $toolchain/python/bin/pip ]] || python3 -m venv "$toolchain/python"
}

pip_install() {
  need_pip
  say "installing $* into $toolchain/python"
  "$toolchain/python/bin/pip" install --quiet --disable-pip-version-check "$@" >&2
}

need_cmake() {
  PATH=$toolchain/cmake:$PATH
  need cmake=cmake
  local version
  version=$(cmake --version | sed -n '1s/[^0-9]*//p')
  printf '3.25\n%s\n' "$version" | sort --version-sort --check=quiet && return
  say "CMake $version is older than 3.25"
  pip_install cmake
  mkdir -p "$toolchain/cmake"
  ln -sf "$toolchain"/python/bin/{cmake,ctest} "$toolchain/cmake"
  hash -r
}

# conda-forge's build where there is a client for it, and otherwise NVIDIA's wheels.
need_nvcc() {
  has "${CUDACXX:-nvcc}" && return
  say "missing: nvcc; installing CUDA 13.0 into $toolchain/cuda"
  local client
  for client in micromamba mamba conda; do
    has $client || continue
    $client create --quiet --yes --prefix "$toolchain/cuda" --override-channels --channel conda-forge \
      cuda-version=13.0 cuda-nvcc-impl cuda-cudart-static cuda-nvtx-dev >&2
    return
  done
  pip_install 'cuda-toolkit[nvcc,nvvm,crt,cudart,cccl,nvtx]==13.0.*'
  ln -sfn "$toolchain"/python/lib/python*/site-packages/nvidia/cu13 "$toolchain/cuda"
  # The wheels lack two names that nvcc and CMake look for.
  ln -sfn lib "$toolchain/cuda/lib64"
  ln -sf libcudart.so.13 "$toolchain/cuda/lib/libcudart.so"
}

# need_mpi BUILD: a build folder that was configured without MPI is made to look again.
need_mpi() {
  need g++=g++
  if ! has mpiexec || ! echo '#include <mpi.h>' | mpicxx -E -xc++ /dev/stdin &> /dev/null; then
    apt_install openmpi-bin libopenmpi-dev
  fi
  [[ -d $1/tests/distributed ]] || rm -f "$1/build.ninja"
}

# Sets `peer_options` to CMake's options for the newest CCCL and RMM, which it fetches at most once a week.
want_peers() {
  local peers=$toolchain/peers major
  major=$("${CUDACXX:-nvcc}" --version | sed -n 's/.*release \([0-9]*\).*/\1/p')
  if [[ -z $(find "$peers" -maxdepth 0 -mtime -7 2> /dev/null) ]]; then
    say "fetching the newest CCCL and RMM into $peers"
    rm -rf "$peers.new"
    if (need_pip && "$toolchain/python/bin/pip" install --quiet --disable-pip-version-check --retries 1 --no-deps \
      --target "$peers.new" nvidia-cuda-cccl "librmm-cu$major" rapids-logger); then
      rm -rf "$peers"
      mv "$peers.new" "$peers"
    else
      say "could not fetch them; using the peers at hand"
    fi
  fi
  local cccl=("$peers"/nvidia/*/include/cccl)
  # shellcheck disable=SC2034  # For ./run.
  [[ ! -d ${cccl[0]} ]] || peer_options=("-DGANTRY_CCCL_INCLUDE=${cccl[0]}" "-DGANTRY_RMM_WHEELS=$peers")
}

# fetch_torch RELEASE FOLDER: the headers and libraries of c10, from PyPI's wheel for any one Python.
fetch_torch() {
  say "fetching PyTorch $1 into $2"
  rm -rf "$2.new"
  "$toolchain/python/bin/pip" download --quiet --disable-pip-version-check --no-cache-dir --no-deps \
    --only-binary :all: --python-version 3.12 --dest "$2.new" "torch==$1.*" &&
    unzip -q -d "$2.new" "$2.new"/*.whl torch/version.py 'torch/lib/libc10*' 'torch/include/c10/*' \
      'torch/include/torch/headeronly/*' &&
    mv "$2.new/torch" "$2"
  rm -rf "$2.new"
}

# Sets `torch_folders` to a CMake list with a folder for each release that the Python package supports.
want_torch() {
  need unzip=unzip
  need_pip
  local release folder folders=()
  while read -r release; do
    folders+=("$toolchain/torch/$release")
    [[ -d ${folders[-1]} ]] || fetch_torch "$release" "${folders[-1]}" &
  done < <(grep '^RELEASES' python/gantry/_build.py | grep -Eo '[0-9]+\.[0-9]+')
  wait
  for folder in "${folders[@]}"; do [[ -d $folder ]] || fail "could not fetch PyTorch ${folder##*/}"; done
  # shellcheck disable=SC2034  # For .ci/torch.
  torch_folders=$(IFS=';' && echo "${folders[*]}")
}

need_build_tools() {
  need g++=g++ ninja-build=ninja libboost-dev=boost/test/unit_test.hpp \
    libbenchmark-dev=benchmark/benchmark.h libcli11-dev=CLI/CLI.hpp libfmt-dev=fmt/format.h \
    nlohmann-json3-dev=nlohmann/json.hpp
  need_cmake
  need_nvcc
}
