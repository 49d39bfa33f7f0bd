#!/usr/bin/env bats
# inbox-recipes(7) as a whole, and the script that takes its displays out.

load recipes

# untested PAGE: the displays that no test here names. A session must be given to `follow`.
untested() {
    local kind name
    grep -hv '^ *#' "$ROOT"/tests/recipes/*.bats | sed -z 's/\\\n//g' >tests.txt
    grep -E '^ +follow ' tests.txt >followed.txt
    "$ROOT/tests/shipping/displays" "$1" | while read -r kind name; do
        if [[ $kind == session ]]; then
            grep -qF -e "'$name'" -e "'${name%/*}'" followed.txt || echo "$name"
        else
            grep -qF "display '$name'" tests.txt || echo "$name"
        fi
    done
}

@test "every display of the page is run by a test" {
    run -0 untested "$PAGE"
    assert_output ""
    printf '%s\n' '.Sh DEBOUNCE' '.Dl true' '.Ss New' '.Bd -literal' '$ true' .Ed |
        cat "$PAGE" - >longer.7
    run -0 untested longer.7
    assert_output $'DEBOUNCE/2\nNew/1'
}

@test "the list at the top names every recipe" {
    assert_equal "$(sed -n '/^\.Bl -bullet -compact/,/^\.El/s/^\.Sx //p' "$PAGE")" \
        "$(sed -n 's/^\.Sh //p' "$PAGE" | grep -vxE 'NAME|DESCRIPTION|FILES|SEE ALSO')"
}

@test "no line of the page wraps on a terminal of 80 columns" {
    mandoc -Tascii "$PAGE" | col -bx >rendered
    run -1 grep -E '.{81}' rendered
}

@test "a session that prints something else is caught, also after a command of several lines" {
    printf '%s\n' '.Sh A' '.Bd -literal' "\$ printf 'a" "    b\\en'" a c .Ed >wrong.7
    "$ROOT/tests/shipping/displays" wrong.7 A >session
    run -1 "$ROOT/tests/shipping/run-examples" - <session
    assert_output --partial $'should print:\na\nc\nbut printed:\na\n    b'
    run -1 "$ROOT/tests/shipping/displays" wrong.7 B
}
