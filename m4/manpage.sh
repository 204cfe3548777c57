#!/bin/sh
# Prints a man page, made from the command's own help.
# usage: manpage.sh MEMSPY PAGE, where PAGE is memspy or memspy-COMMAND
set -eu

command=${2#memspy}
text=$(LC_ALL=C "$1" help ${command:+"${command#-}"})

# The help's paragraphs are its usage, its summary, its details, and lists under headings.
printf '%s\n' "$text" | awk -v page="$2" -v version="$("$1" --version)" '
function escape(text) {
    gsub(/\\/, "\\e", text)
    gsub(/-/, "\\-", text)
    while (sub(/`/, "\\fB", text))
        sub(/`/, "\\fR", text)
    return "\\&" text
}
function heading(name) {
    if (name != last)
        print ".SH " (last = name)
}
function verbatim(name, text) {
    heading(name)
    sub(/^[^\n]*\n  /, "", text)
    gsub(/\n  /, "\n", text)
    print ".nf\n" escape(text) "\n.fi"
}
function list(name, i, term, meaning) {
    heading(name)
    for (i = 2; i <= NF; i++) {
        term = meaning = substr($i, 3)
        sub(/  .*/, "", term)
        meaning = substr(meaning, length(term) + 1)
        sub(/^ +/, "", meaning)
        if (name == "COMMANDS")
            term = "`memspy-" term "`(1)"
        else if (!gsub(/--?[a-z][a-z-]*/, "`&`", term))
            term = "`" term "`"
        print ".TP\n" escape(term) "\n" escape(meaning)
    }
}
BEGIN { RS = ""; FS = "\n" }
NR == 1 { usage = $0; next }
NR == 2 {
    printf ".TH %s 1 \"\" \"%s\"\n", toupper(page), version
    heading("NAME")
    print page " \\- " $0
    verbatim("SYNOPSIS", usage)
    next
}
$1 == "Examples:" { verbatim("EXAMPLES", $0); next }
$1 ~ /Options:$/ { list("OPTIONS"); next }
$1 ~ /:$/ { list(toupper(substr($1, 1, length($1) - 1))); next }
{ heading("DESCRIPTION"); print escape($0) }
END {
    heading("SEE ALSO")
    print escape((page == "memspy" ? "The" : "`memspy`(1), and the") " manual in share/doc/memspy.")
}'
