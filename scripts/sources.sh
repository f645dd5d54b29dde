# shellcheck shell=bash
# What Debian's binary packages lack, from Debian 13's source packages. Sourced after install.sh.

# prepare_source DIR PACKAGE FOLDER NAME: makes DIR, with that folder of the package as DIR/NAME.
prepare_source() {
  local dir=$1 package=$2 folder=$3 name=$4 work
  [[ ! -d $dir ]] || return 0
  echo "Fetching $package"
  mkdir -p "${dir%/*}"
  work=$(mktemp -d "${dir%/*}/fetch.XXXXXX")
  mkdir "$work/kept"
  fetch_source "$package" "$work/all"
  mv "$work/all/$folder" "$work/kept/$name"
  # The rename is atomic, and fails if another run was first.
  mv -T "$work/kept" "$dir" 2>/dev/null || [[ -d $dir ]]
  rm -rf "$work"
}

# Sets hiredis_dir and grpc_proto_dir.
# shellcheck disable=SC2154 # install.sh sets cache_dir.
prepare_sources() {
  # Debian 12's has no TLS.
  hiredis_dir=$cache_dir/hiredis-trixie
  prepare_source "$hiredis_dir" hiredis "" hiredis
  # Debian 13 has no package with the definitions of health checks and reflection.
  grpc_proto_dir=$cache_dir/grpc-proto-trixie
  prepare_source "$grpc_proto_dir" grpc src/proto/grpc grpc
}
