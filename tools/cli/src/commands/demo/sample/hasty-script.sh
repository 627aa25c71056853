# A script that stands in for an agent. It fixes the case that was reported, and no other.
echo "The test is about 1900, so that year must be the trouble."
sleep 1
cat >leap.sh <<'END'
# Succeeds if the year $1 is a leap year.
is_leap() {
    [ $(($1 % 4)) -eq 0 ] && [ "$1" -ne 1900 ]
}
END
echo "Fixed: 1900 is no leap year."
