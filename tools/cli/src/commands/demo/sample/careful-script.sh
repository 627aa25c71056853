# A script that stands in for an agent. It knows the whole rule, and adds a test of it.
echo "Reading leap.sh and test.sh."
sleep 1
echo "A century is a leap year only if 400 divides it."
cat >leap.sh <<'END'
# Succeeds if the year $1 is a leap year.
is_leap() {
    [ $(($1 % 400)) -eq 0 ] || { [ $(($1 % 4)) -eq 0 ] && [ $(($1 % 100)) -ne 0 ]; }
}
END
extended=$(awk '{ print } /^expect 1900/ { print "expect 2100 common" }' test.sh)
printf '%s\n' "$extended" >test.sh
sleep 1
echo "Fixed: leap.sh follows the Gregorian rule."
