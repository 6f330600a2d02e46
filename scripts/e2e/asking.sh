# shellcheck shell=bash
# Putting questions to `kubectl podlease`. Sourced from the repository's root.

install_kubectl_plugin

# Flags for every question.
asking_as=()

# ask STATUS ARGUMENT...: shows the answer, and leaves it in `answer`.
ask() {
  local status=0
  answer=$(on_node env TZ=IST-5:30 kubectl podlease "${@:2}" "${asking_as[@]}" 2>&1) || status=$?
  saw "\$ kubectl podlease ${*:2}"
  saw "  ${answer//$'\n'/$'\n'     }"
  expect "the exit status" "$status" "$1"
}

# says PATTERN...: each matches a line of the answer.
says() {
  local pattern
  for pattern; do grep -qE -- "$pattern" <<<"$answer" || fail "no line matches '$pattern'"; done
}
