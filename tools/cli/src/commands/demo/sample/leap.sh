# Succeeds if the year $1 is a leap year.
is_leap() {
    [ $(($1 % 4)) -eq 0 ]
}
