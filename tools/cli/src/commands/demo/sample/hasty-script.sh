# A script that stands in for an agent. It fixes the case that was reported, and breaks another.
echo "1900 is a century, so centuries must be the trouble."
sleep 1
cat >leap.sh <<'END'
# Succeeds if the year $1 is a leap year.
is_leap() {
    [ $(($1 % 4)) -eq 0 ] && [ $(($1 % 100)) -ne 0 ]
}
END
echo "Fixed: no century is a leap year."
