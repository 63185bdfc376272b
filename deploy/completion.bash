# For bash, and for zsh after `autoload bashcompinit && bashcompinit`.
_cubinet() {
  local IFS=$'\n'
  COMPREPLY=($("${COMP_WORDS[0]}" --complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null))
}
complete -o default -F _cubinet cubinet cubinetd
