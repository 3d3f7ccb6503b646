#!/bin/sh
# Keeps the nightly's records on the branch `history`, which is checked out as `runs`.
#   fetch       check it out, or begin it
#   pack FILE   put the runs that it lacks into an archive
#   unpack DIR  add the runs in the archives below a folder
#   keep        push the new records
set -eu

case $1 in
fetch)
  known=$(git ls-remote --heads origin history) # A failure here must not pass for an empty history.
  if [ -n "$known" ]; then
    git fetch -q --depth 1 origin history
    git worktree add -q -B history runs FETCH_HEAD
  else
    git worktree add -q --detach runs
    git -C runs switch -q --orphan history
  fi
  ;;
pack)
  git -C runs ls-files -z --others -- '*/*' | tar -C runs -cf "$2" --null -T -
  ;;
unpack)
  find "$2" -name '*.tar' -print0 | xargs -0 -r -n 1 tar -C runs -xf
  ;;
keep)
  cd runs
  # Notebooks and logs are not scrubbed of paths, and stay in the night's artifacts.
  git ls-files -z --others -- '*/record.json' '*/check.json' | xargs -0 -r git add
  if ! git diff --cached --quiet; then
    git -c user.name=nightly -c user.email=nightly@example.invalid commit -qm "Keep the records of $(date -u +%F)"
    git push -q origin history
  fi
  ;;
esac
